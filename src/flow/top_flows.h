/* The addresses of a worker's largest connections, which its table knows only by signature. */
#pragma once

#include "flow/table.h"

#define HG_TOP_FLOW_SETS 1024
#define HG_TOP_FLOW_WAYS 4

struct hg_top_flows {
    struct {
        uint64_t signatures[HG_TOP_FLOW_WAYS];
        uint32_t packets[HG_TOP_FLOW_WAYS], seconds[HG_TOP_FLOW_WAYS];
    } sets[HG_TOP_FLOW_SETS];
    /* The control thread reads these as they change, and trusts one only if its signature is in the table. */
    struct hg_kept_tuple tuples[HG_TOP_FLOW_SETS * HG_TOP_FLOW_WAYS];
};

/*
 * Records the connection if it can replace a smaller one or one that is gone. The worker calls it when the
 * connection is established, and at each checkpoint.
 */
void hg_top_flows_offer(struct hg_top_flows *top_flows, const struct hg_flows *flows,
                        const struct hg_flow *flow, const struct hg_tuple *tuple);
