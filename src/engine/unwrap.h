/* The agent's side of the wire: takes the wrappers off, joins pieces, and passes probes on. One lcore's. */
#pragma once

#include <rte_ring.h>

#include <headgate/ledger.h>
#include <headgate/wire.h>

#include "buffer/pools.h"

#define HG_MAX_DAEMONS 64
#define HG_JOINS 256

/* A daemon that sends here. The control thread reads mac and arrived as they change. */
struct hg_origin {
    uint64_t mac; /* its six bytes */
    uint64_t arrived, heard_at;
    uint32_t session;
};

/* The frame that one stream of pieces is at. */
struct hg_join {
    struct rte_mbuf *whole; /* NULL once it is complete or given up */
    uint64_t deadline;
    uint32_t stream; /* with its daemon; 0 in an unused join */
    uint16_t frame, total;
};

struct hg_unwrapper {
    struct hg_pools pools;
    struct rte_ring *probes; /* to the control thread */
    uint16_t ethertype;
    uint64_t now, *dropped; /* by enum hg_input_drop */
    uint64_t took_jumbo_at;
    unsigned origin_count, joining;
    struct hg_origin origins[HG_MAX_DAEMONS];
    struct hg_join joins[HG_JOINS];
};

/* Leaves the original frames in frames, and returns their number. mac is the port's own. */
unsigned hg_unwrap(struct hg_unwrapper *unwrapper, const uint8_t mac[6], struct rte_mbuf *frames[],
                   unsigned count);

/* Gives up on frames whose next piece is overdue at this time. */
void hg_unwrapper_expire(struct hg_unwrapper *unwrapper, uint64_t time);

/* How many frames have come from this daemon. Any thread. */
uint64_t hg_unwrapper_arrived(const struct hg_unwrapper *unwrapper, const uint8_t mac[6]);
