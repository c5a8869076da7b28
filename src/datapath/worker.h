/*
 * The classify stage: frames in, frames tagged with their sensor out. A burst makes four passes, so that
 * each one's cache misses overlap: sort.c, track.c, judge.c and dispatch.c.
 */
#pragma once

#include "balance/load.h"
#include "datapath/batches.h"
#include "datapath/lcore_stats.h"
#include "datapath/steering.h"
#include "flow/dedup.h"
#include "flow/top_flows.h"

/* A buffer's private data. Only fragments and the frames of a capture use it. */
struct hg_mbuf_priv {
    struct hg_datagram datagram;
    uint8_t levels; /* of fragmentation that are still to be matched, from the innermost out */
    bool described, has_verdicts, compared;
    uint32_t wire_length;
    uint64_t time;
};

static inline struct hg_mbuf_priv *hg_priv_of(struct rte_mbuf *frame)
{
    return rte_mbuf_to_priv(frame);
}

/* Beside enum hg_trait. A plain frame has none of either. */
enum hg_ctx_trait {
    HG_PARSED = 1 << 5,   /* it has a struct hg_packet */
    HG_FRAGMENT = 1 << 6, /* its flow and its verdicts are in its note */
    HG_LATER = 1 << 7,    /* and it is not the first */
    /* What rules see of it is not its connection, so the connection's verdict is not its own. */
    HG_UNCACHED = HG_FOREIGN | HG_ICMP_ERROR | HG_FRAGMENT,
};

/* A frame on its way through the passes. */
struct hg_packet_ctx {
    struct rte_mbuf *frame;
    struct hg_tuple flow;
    uint64_t signature;
    struct hg_flow *entry; /* its home line, until it is tracked */
    uint32_t age, verdict;
    uint8_t sensors[HG_MAX_GROUPS];
    uint8_t direction, traits;
    uint8_t packet;  /* its place in packets, if HG_PARSED */
    uint8_t shunted; /* a bit for each group */
} __rte_cache_aligned;

/* The items whose verdict under one rule set is not known yet. */
struct hg_verdict_misses {
    unsigned count;
    struct hg_packet_ctx *contexts[HG_BURST];
};

#define HG_RELEASED_SLOTS (2 * HG_HELD_FRAGMENTS)

/* Takes frames that are tagged with their sensors. */
typedef void hg_emit_fn(void *context, struct rte_mbuf *frames[], unsigned count);

/* Where a worker stands. None of it changes. */
struct hg_worker_conf {
    unsigned index; /* among the forwarding lcores */
    int socket;
    struct hg_secret secret;
    struct hg_pools pools;
    const struct hg_steering *steering; /* NULL if this one worker owns everything */
    struct hg_flow_options flows; /* with no capacity on an lcore that only passes frames to their owners */
    uint64_t dedup_window;        /* in nanoseconds; 0 for off */
    bool recorded;                /* the frames come from a capture, with time and length in their notes */
    struct hg_lcore_stats *stats;
    hg_emit_fn *emit;
    hg_batch_fn *hand_over; /* the lane is the owner's index */
    void *context;
};

struct hg_worker {
    struct hg_worker_conf conf;
    const struct hg_snapshot *snapshot;
    uint64_t now;

    struct hg_packet_ctx contexts[HG_BURST];
    struct hg_verdict_misses verdict_misses;
    struct hg_flows flows;
    struct hg_dedup dedup; /* without sets if duplicates are kept */
    struct hg_packet packets[HG_BURST];
    struct hg_load load;

    unsigned released_first, released_end;
    struct rte_mbuf *released[HG_RELEASED_SLOTS];
    struct hg_datagrams datagrams;
    struct hg_top_flows top_flows;
    struct hg_batches handed;
};

/* worker must be all zero. Returns 0 or -1. */
int hg_worker_init(struct hg_worker *worker, const struct hg_worker_conf *conf, struct hg_error *error);
void hg_worker_free(struct hg_worker *worker);

/* Takes up to a burst. They are fresh if no worker has seen them yet. */
void hg_classify(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh);

/* Sets the time, and lets go of the fragments that have waited until then. */
void hg_worker_advance(struct hg_worker *worker, uint64_t now);

/* Lets go of every fragment that waits. */
void hg_worker_release_all(struct hg_worker *worker);

/* Sweeps some slots of the connection table. */
void hg_worker_sweep(struct hg_worker *worker, uint32_t slots);

static inline void hg_worker_drop(struct hg_worker *worker, struct rte_mbuf *frame, enum hg_input_drop reason)
{
    worker->conf.stats->dropped[reason]++;
    rte_pktmbuf_free(frame);
}
