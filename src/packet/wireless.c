#include "packet/wireless.h"

#include "packet/link.h"

enum { BASIC_SIZE = 24, QOS_SIZE = 2, HT_CONTROL_SIZE = 4, MESH_CONTROL_SIZE = 6 };
enum { ADDRESS_1 = 4, ADDRESS_2 = 10, ADDRESS_3 = 16, SEQUENCE = 22, ADDRESS_4 = 24 };

/* The two bytes of the frame control field, and the first of the QoS field. */
enum { VERSION_AND_TYPE = 0x0f, DATA = 0x08, NO_BODY = 0x40, QOS = 0x80 };
enum { TO_DS = 0x01, FROM_DS = 0x02, PROTECTED = 0x40, ORDER = 0x80 };
enum { AGGREGATE = 0x80 };

struct data_frame {
    const uint8_t *destination, *source;
    uint32_t subframe_size; /* of the first, after its SNAP header; only if is_aggregate */
    bool is_aggregate;
};

/* Moves past SNAP, if it stands that many bytes on. */
static bool skip_to_snap(struct hg_cursor *cursor, uint32_t distance)
{
    struct hg_cursor trial = *cursor;
    if (!hg_skip(&trial, distance) || !hg_skip_snap(&trial))
        return false;
    *cursor = trial;
    return true;
}

static bool skip_first_subframe(struct hg_cursor *cursor, uint32_t padding, struct data_frame *frame)
{
    const uint8_t *subframe = cursor->at + padding;
    if (!skip_to_snap(cursor, padding + HG_ETHERNET_SIZE))
        return false;
    frame->destination = subframe;
    frame->source = subframe + HG_MAC;
    uint32_t size = HG_ETHERNET_SIZE + hg_be16(subframe + 12), passed = (uint32_t)(cursor->at - subframe);
    frame->subframe_size = size > passed ? size - passed : 0;
    frame->is_aggregate = true;
    return true;
}

static bool skip_data_header(struct hg_cursor *cursor, uint8_t kind, uint8_t flags, struct data_frame *frame)
{
    const uint8_t *header = cursor->at;
    if ((kind & (VERSION_AND_TYPE | NO_BODY)) != DATA || (flags & PROTECTED) || (header[SEQUENCE] & 0x0f))
        return false;
    bool four_addresses = (flags & TO_DS) && (flags & FROM_DS);
    uint32_t qos_at = BASIC_SIZE + (four_addresses ? HG_MAC : 0), size = qos_at;
    if (kind & QOS)
        size += QOS_SIZE + (flags & ORDER ? HT_CONTROL_SIZE : 0);
    if (!hg_skip(cursor, size))
        return false;
    cursor->macs = header + ADDRESS_1;
    *frame = (struct data_frame){
        .destination = header + (flags & TO_DS ? ADDRESS_3 : ADDRESS_1),
        .source = header + (four_addresses    ? ADDRESS_4
                            : flags & FROM_DS ? ADDRESS_3
                                              : ADDRESS_2),
    };

    /* Some drivers pad the header to whole words. */
    uint32_t padding = size % 4;
    if ((kind & QOS) && (header[qos_at] & AGGREGATE))
        return skip_first_subframe(cursor, 0, frame) || skip_first_subframe(cursor, padding, frame);
    if (skip_to_snap(cursor, 0) || skip_to_snap(cursor, padding))
        return true;
    /* In a mesh, a control field with up to two more addresses comes first. */
    return (kind & QOS) && hg_has(cursor, 1) && cursor->at[0] <= 2 &&
           skip_to_snap(cursor, MESH_CONTROL_SIZE + cursor->at[0] * HG_MAC);
}

/* Cisco's access points swap the bytes of the frame control field, so both orders are tried. */
static bool read_data_frame(struct hg_cursor *cursor, struct data_frame *frame)
{
    for (unsigned swapped = 0; swapped < 2 && hg_has(cursor, BASIC_SIZE); swapped++) {
        struct hg_cursor trial = *cursor;
        if (skip_data_header(&trial, cursor->at[swapped], cursor->at[!swapped], frame)) {
            *cursor = trial;
            return true;
        }
    }
    return false;
}

bool hg_skip_wireless(struct hg_cursor *cursor)
{
    struct data_frame frame;
    return read_data_frame(cursor, &frame);
}

/* Whether this many bytes after the first SNAP header leave room for a second subframe. */
static bool has_more_subframes(const struct data_frame *frame, uint32_t size)
{
    return frame->is_aggregate && size > frame->subframe_size + HG_ETHERNET_SIZE;
}

bool hg_wireless_may_hold_several(struct hg_cursor cursor)
{
    struct data_frame frame;
    return read_data_frame(&cursor, &frame) && has_more_subframes(&frame, hg_declared(&cursor));
}

bool hg_wireless_as_ethernet(struct hg_cursor cursor, uint8_t macs[2 * HG_MAC])
{
    struct data_frame frame;
    if (!read_data_frame(&cursor, &frame))
        return false;
    memcpy(macs, frame.destination, HG_MAC);
    memcpy(macs + HG_MAC, frame.source, HG_MAC);
    return !has_more_subframes(&frame, hg_readable(&cursor));
}
