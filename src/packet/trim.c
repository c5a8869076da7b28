#include "packet/trim.h"

#include "packet/link.h"
#include "packet/wireless.h"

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

/*
 * Finds the Ethernet frame in what a tunnel carries, or makes one by writing a header over the end of the
 * wrapper. Returns where it starts, or 0 if the payload cannot become one frame.
 */
static uint32_t make_carried_frame(uint8_t *frame, const struct hg_packet *packet)
{
    struct hg_cursor cursor = {frame + packet->carried_start, frame + packet->carried_end, NULL,
                               HG_UNKNOWN_LENGTH, packet->carried_type};
    uint8_t header[HG_ETHERNET_SIZE] = {0};
    while (cursor.type != HG_TYPE_ETHERNET && !cursor.macs) {
        if (cursor.type == HG_TYPE_WIRELESS && !hg_wireless_as_ethernet(cursor, header))
            return 0;
        if (!hg_skip_tag_or_labels(&cursor, NULL))
            break;
    }
    uint32_t start = (uint32_t)(cursor.at - frame);
    if (cursor.type == HG_TYPE_ETHERNET)
        return start;
    if (cursor.type >= HG_TYPE_NONE)
        return 0;
    if (!cursor.macs && packet->trusted_macs)
        memcpy(header, packet->trusted_macs, (size_t)2 * HG_MAC);
    hg_put_be16(header + 12, (uint16_t)cursor.type);
    memcpy(frame + start - sizeof header, header, sizeof header);
    return start - HG_ETHERNET_SIZE;
}

/*
 * Puts the capture's own cooked header in the place of the Ethernet header at start, for which the wrapper
 * leaves room. Returns where the result starts, or 0 if the Ethernet header is not whole.
 */
static uint32_t restore_cooked_header(enum hg_link link, uint8_t *frame, uint32_t start, uint32_t end)
{
    enum { COOKED_LLC = 4 };
    if (!start || start + HG_ETHERNET_SIZE > end)
        return 0;
    struct hg_link_layout layout = hg_link_layout(link);
    uint16_t type = hg_be16(frame + start + 12);
    start = start + HG_ETHERNET_SIZE - layout.size;
    memmove(frame + start, frame, layout.size);
    hg_put_be16(frame + start + layout.type_at, type < HG_TYPE_LEAST ? COOKED_LLC : type);
    return start;
}

struct hg_trimmed hg_trim_frame(const struct hg_trim *trim, enum hg_link link, uint8_t *frame,
                                uint32_t length, const struct hg_packet *packet)
{
    uint32_t start = 0, end = length;
    if (trim->decap && hg_can_decap(link) && packet->carried_end) {
        start = packet->carried_type == HG_TYPE_ETHERNET ? packet->carried_start
                                                         : make_carried_frame(frame, packet);
        if (link != HG_LINK_ETHERNET)
            start = restore_cooked_header(link, frame, start, packet->carried_end);
        end = start ? packet->carried_end : length;
    }
    bool unwrapped = start != 0;
    if (trim->strip_vlan)
        start += strip_tags(link, frame + start, end - start);
    uint32_t left = end - start;
    return (struct hg_trimmed){
        .start = start,
        .length = trim->snaplen && trim->snaplen < left ? trim->snaplen : left,
        .removed = length - left,
        .unwrapped = unwrapped,
    };
}
