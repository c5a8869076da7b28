/* Validates frames of the control EtherType, and builds their headers. Any thread may call these. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <string.h>

#include <headgate/wire.h>

#include "base/prefix.h"

/* The type of a control frame of this version that is whole and well formed; else 0. */
enum hg_wire_type hg_control_frame_type(const uint8_t *frame, size_t length);

/* Fills in the header of a control frame. length is that of the whole frame, with its Ethernet header. */
static inline void hg_write_control_header(struct hg_wire_control *control, const uint8_t *destination,
                                           const uint8_t *source, uint16_t wrapping_ethertype,
                                           enum hg_wire_type type, size_t length)
{
    memcpy(control->ethernet.destination, destination, HG_MAC);
    memcpy(control->ethernet.source, source, HG_MAC);
    control->ethernet.type = htobe16(wrapping_ethertype + 1);
    control->version = HG_WIRE_VERSION;
    control->type = (uint8_t)type;
    control->length = htobe16(length - sizeof control->ethernet);
}
