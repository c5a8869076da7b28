/*
 * The address space for what the passes keep beside each connection's entry. It is reserved before a worker
 * needs it, where a failure can still refuse a start or a reload. It takes no memory until a pass uses it.
 */
#pragma once

#include "datapath/snapshot.h"

/* A connection's HG_SIDE_RESPREAD. */
struct hg_respread_mark {
    uint32_t epoch : 24; /* up to which the connection has been dealt with */
    uint32_t away : 8;   /* a bit for each column */
};

/* A connection's HG_SIDE_RECORDED. A reload may change what the bits mean, so they hold only until then. */
struct hg_recorded {
    uint32_t verdict_base; /* which each reload changes */
    uint32_t bits;
};

/*
 * Reserves every table that a worker can use under a snapshot with this configuration and policy. Any thread
 * may call it before such a snapshot is published, but only one at a time. Returns 0 or -1.
 */
int hg_reserve_side_tables(struct hg_flows *flows, const struct hg_snapshot *snapshot,
                           struct hg_error *error);
