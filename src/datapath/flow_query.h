/*
 * Questions about connections, for the control thread. They are answered from the workers' tables without a
 * lock and without stopping them, so an answer may be a moment old.
 */
#pragma once

#include "datapath/dataplane.h"
#include "flow/listing.h"
#include "record/losses.h"

struct hg_flow_info {
    struct hg_kept_tuple ends;
    bool tracked; /* it has an entry; if not, only shunted is set below */
    uint32_t packets, idle_seconds;
    uint8_t sensors[HG_MAX_GROUPS];
    uint8_t shunted, dropped; /* a bit for each group */
};

/* What the worker that owns this connection knows of it. */
struct hg_flow_info hg_query_flow(const struct hg_dataplane *dataplane, const struct hg_kept_tuple *ends);

#define HG_MOST_FLOW_LOSSES 16

/* Fills in what the lcores remember of this connection's losses, and returns the number of sensors. */
unsigned hg_query_losses(const struct hg_dataplane *dataplane, const struct hg_kept_tuple *ends,
                         struct hg_loss losses[HG_MOST_FLOW_LOSSES]);

/* The connections with the most packets, the largest first. Sets *count. Release the array with free. */
struct hg_flow_info *hg_query_top_flows(const struct hg_dataplane *dataplane, size_t *count);

/* Does hg_flows_list_open for every worker. It is slow. Any thread may call it. */
void hg_query_open_flows(const struct hg_dataplane *dataplane, hg_flow_visitor *visit, void *context);
