/* What the control socket sends after its reply to "capture": these messages, in the host's byte order. */
#pragma once

#include <stdint.h>

#define HG_MAX_LIVE_CAPTURES 4
#define HG_MAX_FILTER_INSTRUCTIONS 1024
#define HG_MAX_FATE 1024

/* The frame's fate follows as text, and then its bytes. A message without a fate only updates skipped. */
struct hg_captured {
    uint64_t time;    /* of arrival, in nanoseconds since 1970 */
    uint64_t skipped; /* frames so far that matched, but for which the client was too slow */
    uint32_t length, wire_length;
    uint32_t fate_length, reserved;
};
