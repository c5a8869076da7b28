/* One frame of a capture. */
#pragma once

#include <stdint.h>

struct hg_record {
    const uint8_t *bytes;
    uint32_t length, wire_length;
    uint64_t time;      /* nanoseconds since 1970, as the capture has it */
    uint16_t link_type; /* a LINKTYPE_ number */
};
