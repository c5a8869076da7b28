/*
 * The two ends of the rings between lcores. Each use of such a ring waits for cache lines that the other CPU
 * wrote last, which can take as long as classifying half a burst. So a busy lcore puts in and takes out
 * several bursts at once. Only the lcore itself may call these functions.
 */
#pragma once

#include <rte_ring.h>

#include "datapath/batches.h"
#include "datapath/fetch.h"
#include "datapath/heavy_pairs.h"

/*
 * A ring that is fuller than the mark makes its producers stop taking input, and the rest of it holds what
 * they had already taken. A frame that still finds it full is dropped and counted.
 */
#define HG_LCORE_RING_SLOTS 16384
#define HG_LCORE_RING_WATERMARK 2048

/* The most frames that an lcore keeps for the others, beside one more burst, or takes from a ring at once. */
#define HG_LCORE_RING_BATCH 512u

/* Rings that were over the mark when this lcore last added to them. */
struct hg_congested_rings {
    unsigned count;
    const struct rte_ring *rings[RTE_MAX_LCORE];
};

/* The frames that wait to go into other lcores' rings of one kind. All zero is a good start. */
struct hg_outgoing {
    unsigned total, used_count;
    uint64_t since; /* when the first of them came */
    uint8_t used[RTE_MAX_LCORE];
    struct hg_congested_rings congested;
    struct hg_outgoing_batch {
        unsigned count;
        struct rte_mbuf *frames[HG_LCORE_RING_BATCH + HG_BURST];
    } by_lcore[RTE_MAX_LCORE];
};

/* The same for frames that are not classified yet, of which those of heavy pairs may be dropped. */
struct hg_handover {
    struct hg_outgoing outgoing;
    uint64_t count; /* of all frames so far */
    bool was_crowded[RTE_MAX_LCORE];
    struct hg_heavy_pairs heavy_pairs[RTE_MAX_LCORE];
};

/* The frames that an lcore has taken out of its ring, and not yet worked on. */
struct hg_incoming {
    unsigned first, end;
    struct rte_mbuf *frames[HG_LCORE_RING_BATCH];
};

struct hg_lcore;

/* Takes frames that another lcore owns, for its inbox. What it drops is counted. The context is the lcore. */
hg_batch_fn hg_hand_over;

/* The same for its ring of strays. */
hg_batch_fn hg_hand_over_strays;

/* Takes up to a burst of tagged frames for the outbox of the lcore with this index. */
void hg_send_to_outbox(struct hg_lcore *lcore, unsigned index, struct rte_mbuf *frames[], unsigned count);

/*
 * Enqueues what those three have kept, unless more_waiting is set and it has waited only a few microseconds.
 * Call it in every turn of the loop.
 */
void hg_flush_outgoing(struct hg_lcore *lcore, bool more_waiting);

/* Forgets rings that have fallen to the watermark, and returns whether one is still above it. */
bool hg_still_congested(struct hg_congested_rings *congested);

/*
 * Points *frames at the ring's next burst and returns its size, which may be 0. It fetches the burst for
 * the uses given, which are of enum hg_frame_use.
 */
unsigned hg_take_incoming(struct hg_incoming *incoming, struct rte_ring *ring, unsigned uses,
                          struct rte_mbuf ***frames);
