/*
 * The classify stage takes frames and tags them with their sensors. It runs one pass after another over a
 * whole burst, so that the cache misses of each overlap; passes.h lists them. Once a worker runs, only its
 * own lcore may call these functions.
 */
#pragma once

#include "balance/load.h"
#include "datapath/batches.h"
#include "datapath/burst.h"
#include "datapath/joiner.h"
#include "datapath/lcore_stats.h"
#include "datapath/steering.h"
#include "flow/dedup.h"
#include "flow/recent_verdicts.h"
#include "flow/top_flows.h"

/* A buffer's private data. Only fragments and the frames of a capture use it. */
struct hg_mbuf_priv {
    union {
        struct hg_datagram datagram;
        struct hg_joiner_piece piece; /* once the fragment is dispatched */
    };
    uint8_t levels; /* of fragmentation that are still to be matched, from the innermost out */
    bool has_flow, has_verdicts, dedup_checked;
    uint16_t link_type; /* of a capture's frame, as a LINKTYPE_ number */
    uint64_t time;      /* of a capture's frame, by a clock that never runs backwards */
};

static inline struct hg_mbuf_priv *hg_priv_of(struct rte_mbuf *frame)
{
    return rte_mbuf_to_priv(frame);
}

#define HG_RELEASED_SLOTS (2 * HG_HELD_FRAGMENTS)

/* Takes frames that are tagged with their sensors. */
typedef void hg_emit_fn(void *context, struct rte_mbuf *frames[], unsigned count);

/* A worker's settings, which do not change after hg_worker_init. */
struct hg_worker_conf {
    unsigned index; /* among the forwarding lcores */
    struct hg_secret secret;
    struct hg_pools pools;
    const struct hg_steering *steering; /* NULL if this one worker owns everything */
    struct hg_flow_options flows; /* with no capacity on an lcore that only passes frames to their owners */
    bool recorded;                /* frames come from a capture; hg_mbuf_priv has time and link type */
    struct hg_lcore_stats *stats;
    struct hg_recorder *recorder; /* may be NULL if no snapshot has a recording */
    hg_emit_fn *emit;
    hg_batch_fn *hand_over; /* the next hop is the owner's index */
    void *context;
};

struct hg_worker {
    struct hg_worker_conf conf;
    const struct hg_snapshot *snapshot;
    uint64_t now;
    uint32_t shunt_generation; /* of the shunts on request, when this worker last looked */

    /* The snapshot's epoch as last seen, and one that every connection has caught up with. See respread.c. */
    uint32_t epoch, settled_epoch;
    uint64_t epoch_began_at;

    struct hg_flows flows;
    struct hg_burst burst;

    bool expects_tunnels;
    unsigned nic_hash_agreements;
    bool nic_hash_is_wrong;
    struct hg_dedup dedup;
    struct hg_load load;
    struct hg_recent_verdicts recent_verdicts; /* under the top-level rules */

    unsigned released_first, released_end;
    struct rte_mbuf *released[HG_RELEASED_SLOTS];
    struct hg_datagrams datagrams;
    struct hg_joiner joiner;
    struct hg_top_flows top_flows;
    struct hg_batches handover_batches;
};

/* Allocates the worker's tables. *worker must be all zero. Returns 0 or -1. */
int hg_worker_init(struct hg_worker *worker, const struct hg_worker_conf *conf, struct hg_error *error);

/* Frees the tables, even after a failed hg_worker_init. */
void hg_worker_free(struct hg_worker *worker);

/*
 * Takes ownership of up to a burst of frames, and emits, hands over, holds or drops each. first_visit is true
 * if no lcore has parsed them yet, so that their private data is still unset.
 */
void hg_classify(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit);

/* Sets the time, and lets go of the fragments that have waited until then. */
void hg_worker_advance(struct hg_worker *worker, uint64_t now);

static inline bool hg_worker_holds_fragments(const struct hg_worker *worker)
{
    return hg_datagrams_holding(&worker->datagrams) || hg_joiner_holding(&worker->joiner);
}

/* Lets go of every fragment that waits. */
void hg_worker_release_all(struct hg_worker *worker);

/* How many slots to sweep each millisecond. A million connections then take two seconds. */
static inline uint32_t hg_worker_sweep_pace(const struct hg_worker *worker)
{
    return RTE_MIN(64 + worker->conf.stats->flows.active / 256, 1024u);
}

/* Sweeps some slots of the connection table. */
void hg_worker_sweep(struct hg_worker *worker, uint32_t slots);

static inline void hg_worker_drop(struct hg_worker *worker, struct rte_mbuf *frame, enum hg_input_drop reason)
{
    worker->conf.stats->dropped[reason]++;
    if (worker->conf.recorder)
        hg_record_input_drop(worker->conf.recorder, frame, reason, worker->now);
    rte_pktmbuf_free(frame);
}
