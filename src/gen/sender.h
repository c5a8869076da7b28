/* The work of headgate-gen: sends a source's frames out of one port, at a pace. */
#pragma once

#include <stdbool.h>

#include "gen/source.h"

struct hg_sender_options {
    char *port;
    uint64_t rate;            /* per second; 0 for as fast as the port takes them */
    bool in_bits;             /* the rate counts bits, not packets */
    bool lossy;               /* drop what a full port refuses, rather than wait */
    uint64_t count, duration; /* packets and nanoseconds; UINT64_MAX for no limit */
    uint64_t linger;          /* nanoseconds for which the port stays up afterwards */
};

/* After the EAL has started. Prints what the port accepted, also after a failure. */
int hg_sender_run(const struct hg_sender_options *options, struct hg_source *source, struct hg_error *error);
