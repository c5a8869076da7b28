/* The work of headgate-count: the least that a reader of shared rings has to do. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/list.h"

struct hg_counter_options {
    struct hg_strings rings;
    const char *capture; /* NULL for none */
    uint64_t burn;       /* nanoseconds a packet */
    uint64_t pause;      /* nanoseconds of sleep whenever the rings are empty; 0 to poll */
};

/* In a secondary process. Reads until it is stopped (0) or fails (-1), and prints its totals either way. */
int hg_counter_run(const struct hg_counter_options *options, struct hg_error *error);
