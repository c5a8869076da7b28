/*
 * Restores the order of a connection whose two directions were read from different inputs. A TCP segment
 * waits until the data that it acknowledges has passed, and a DNS answer until its query has. Frames of one
 * direction stay in order, nothing is dropped, and no connection waits for another. One lcore uses a
 * sequencer.
 */
#pragma once

#include "buffer/pools.h"
#include "flow/signature.h"
#include "packet/parse.h"

/* The most frames that wait at once. A jumbo buffer counts as several. */
#define HG_MOST_WAITING 4096

/* Part of an lcore's block of counters. */
struct hg_order_stats {
    uint64_t waited;  /* frames that were read ahead of what they answer, or may have been */
    uint64_t gave_up; /* those that went on without it, for want of time or room */
};

struct hg_sequencer *hg_sequencer_create(const struct hg_secret *secret, struct hg_order_stats *stats);

/* Frees the sequencer, but no frame. It may be NULL. */
void hg_sequencer_destroy(struct hg_sequencer *sequencer);

/* Takes up to a burst of frames that were read at this time. Call it only while less than a burst is ready.
 */
void hg_sequencer_add(struct hg_sequencer *sequencer, const struct hg_parser *parser,
                      struct rte_mbuf *const burst[], unsigned count, uint64_t now);

/* Makes ready the frames that were added before this time and still wait. */
void hg_sequencer_expire(struct hg_sequencer *sequencer, uint64_t time);

/* How many frames may go on. */
unsigned hg_sequencer_ready(const struct hg_sequencer *sequencer);

/* Gives back up to a burst of the frames that are ready, in their order. Returns their number. */
unsigned hg_sequencer_take(struct hg_sequencer *sequencer, struct rte_mbuf *frames[HG_BURST]);
