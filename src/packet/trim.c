#include "packet/trim.h"

#include "packet/link.h"

/* Moves the link header forward over the tags that follow it, and returns how far. */
static uint32_t strip_tags(enum hg_link link, uint8_t *frame, uint32_t length)
{
    struct hg_link_layout layout = hg_link_layout(link);
    if (layout.type_at < 0 || length < layout.size)
        return 0;
    uint32_t tags = 0;
    const uint8_t *type = frame + layout.type_at;
    while (hg_is_vlan(hg_be16(type)) && layout.size + tags + HG_VLAN_SIZE <= length) {
        tags += HG_VLAN_SIZE;
        type = frame + layout.size + tags - 2;
    }
    if (tags) {
        memcpy(frame + layout.type_at, type, 2);
        memmove(frame + tags, frame, layout.size);
    }
    return tags;
}

struct hg_trimmed hg_trim_frame(const struct hg_trim *trim, enum hg_link link, uint8_t *frame,
                                uint32_t length, const struct hg_packet *packet)
{
    uint32_t start = 0, end = length;
    /* On another link, an Ethernet frame could not take the place of the whole. */
    if (trim->decap && link == HG_LINK_ETHERNET && packet->carried_end) {
        start = packet->carried_start;
        end = packet->carried_end;
    }
    if (trim->strip_vlan)
        start += strip_tags(link, frame + start, end - start);
    uint32_t left = end - start;
    return (struct hg_trimmed){
        .start = start,
        .length = trim->snaplen && trim->snaplen < left ? trim->snaplen : left,
        .removed = length - left,
    };
}
