/*
 * All traffic between two hosts is one worker's. If that is more than it can take, its inbox would stay full,
 * and its producers would stop reading for everybody. So a producer that finds an inbox crowded for long
 * drops frames of the pairs that fill it. Only the producer's lcore may use this state.
 */
#pragma once

#include "datapath/worker.h"

/* Pairs are counted in sets of two entries. */
#define HG_PAIR_SETS 256

/* A pair is heavy if it has more than this part of the frames for a crowded inbox. */
#define HG_HEAVY_PART 16

struct hg_pair_count {
    uint32_t pair;   /* its signature */
    uint32_t frames; /* never too high, so a light pair cannot pass for a heavy one */
};

/* What one producer knows of one inbox. All zero is a good start. */
struct hg_heavy_pairs {
    uint32_t counted;       /* frames since the inbox became crowded, or since the last marking */
    uint64_t handed_before; /* the producer's total at that time */
    uint64_t heavy_until;   /* when the marks lapse */
    unsigned heavy_count;
    uint32_t heavy[HG_HEAVY_PART]; /* the signatures of the marked pairs */
    struct hg_pair_count counts[HG_PAIR_SETS][2];
};

/* An inbox that holds more frames than this is crowded. */
#define HG_CROWDED_INBOX 512

/*
 * Call it with the frames for a crowded inbox that holds depth frames. handed is how many the producer has
 * had for all inboxes before these. It drops and counts some, and returns how many are left in frames.
 */
unsigned hg_shed_heavy_pairs(struct hg_heavy_pairs *pairs, struct hg_worker *producer, unsigned depth,
                             uint64_t handed, struct rte_mbuf *frames[], unsigned count);

/* Call it instead when the inbox is not crowded. */
static inline void hg_inbox_has_room(struct hg_heavy_pairs *pairs)
{
    pairs->counted = 0;
}
