/*
 * Restores the order of a connection whose two directions were read from different inputs. A TCP segment
 * waits until the data that it acknowledges has passed, and a DNS answer until its query has. Frames of one
 * direction stay in order, nothing is dropped, and no connection waits for another. One lcore uses a
 * sequencer.
 */
#pragma once

#include "datapath/segments.h"

/* The most frames that wait at once. A jumbo buffer counts as several. */
#define HG_MOST_WAITING 4096

/* Part of an lcore's block of counters. */
struct hg_order_stats {
    uint64_t waited;  /* frames that were read ahead of what they answer, or may have been */
    uint64_t gave_up; /* those that went on without it, for want of time or room */
};

/* A burst on its way into the sequencer, which may take it in several parts. */
struct hg_segmented_burst {
    struct hg_segments segments;
    struct rte_mbuf *frames[2 * HG_BURST]; /* the second half is for copies that go too far */
    unsigned first, end;                   /* the frames that are left */
    uint64_t ordered;                      /* a bit for each of them that has a segment */
    uint64_t waited;                       /* a bit for each frame that has been counted as waiting */
    uint64_t read_at;
};

/* Frames on their way out of the sequencer, in their order. */
struct hg_ordered_burst {
    struct rte_mbuf **frames;
    const uint8_t *const
        *ipv4_headers; /* as in hg_segments, so that the worker need not look for them again */
    unsigned count;
};

struct hg_sequencer *hg_sequencer_create(const struct hg_secret *secret, struct hg_order_stats *stats);

/* Frees the sequencer, but no frame. */
void hg_sequencer_destroy(struct hg_sequencer *sequencer);

/* Fills in the rest of a burst, into whose frames this many have just been read. */
void hg_sequencer_prepare(const struct hg_sequencer *sequencer, const struct hg_parser *parser,
                          struct hg_segmented_burst *burst, unsigned count, uint64_t now);

/*
 * Takes the frames that are left of a burst. With may_stop, it leaves them from the first one on that would
 * be its connection's first to wait. Call it only while less than a burst is ready.
 */
void hg_sequencer_add(struct hg_sequencer *sequencer, struct hg_segmented_burst *burst, bool may_stop);

/* Makes ready the frames that were read before this time and still wait. */
void hg_sequencer_expire(struct hg_sequencer *sequencer, uint64_t time);

/* How many frames may go on. */
unsigned hg_sequencer_ready(const struct hg_sequencer *sequencer);

/* Gives back up to a burst of the frames that are ready. Its arrays last until the next call. */
struct hg_ordered_burst hg_sequencer_take(struct hg_sequencer *sequencer);
