/* The addresses of a worker's largest connections, which its table knows only by signature. */
#pragma once

#include "flow/table.h"

#define HG_LARGEST_SETS 1024
#define HG_LARGEST_WAYS 4

struct hg_largest {
    struct {
        uint64_t signatures[HG_LARGEST_WAYS];
        uint32_t packets[HG_LARGEST_WAYS], seconds[HG_LARGEST_WAYS];
    } sets[HG_LARGEST_SETS];
    /* The control thread reads these as they change, and trusts one only if its signature is in the table. */
    struct hg_kept_tuple tuples[HG_LARGEST_SETS * HG_LARGEST_WAYS];
};

/* Called at a connection's milestones. It takes the place of a smaller one, or of one that is gone. */
void hg_largest_offer(struct hg_largest *largest, const struct hg_flows *flows, const struct hg_flow *flow,
                      const struct hg_tuple *tuple);
