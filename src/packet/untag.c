#include "packet/untag.h"

uint32_t hg_copy_untagged(enum hg_link link, const uint8_t *frame, uint32_t length, enum hg_link copy_link,
                          uint8_t *copy)
{
    struct hg_cursor cursor = hg_open_frame(link, frame, length);
    hg_cross_link(&cursor, NULL);

    struct hg_link_layout layout = hg_link_layout(copy_link);
    memset(copy, 0, layout.size);
    if (copy_link == HG_LINK_ETHERNET && cursor.macs)
        memcpy(copy, cursor.macs, (size_t)2 * HG_MAC);
    else if (copy_link == link && length >= layout.size)
        memcpy(copy, frame, layout.size);
    if (layout.type_at >= 0 && cursor.type < HG_TYPE_NONE)
        hg_put_be16(copy + layout.type_at, (uint16_t)cursor.type);
    /* Systems differ in the numbers and the byte order of this field, and libpcap expects this host's. */
    if (copy_link == HG_LINK_LOOPBACK && hg_is_ip(cursor.type))
        memcpy(copy, &(uint32_t){cursor.type == HG_TYPE_IPV4 ? AF_INET : AF_INET6}, layout.size);
    memcpy(copy + layout.size, cursor.at, hg_readable(&cursor));
    return layout.size + hg_readable(&cursor);
}
