/*
 * After a stall, a kernel interface's ring holds more than a sensor's queue, and an lcore empties it faster
 * than any reader can follow. So the lcore pauses while a reader catches up. A reader that is simply too slow
 * ends the pauses, and its frames are shed as usual, so that it cannot hold up the other sensors.
 */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

#define HG_LONGEST_PAUSE (5 * HG_MILLISECOND)

/* How long pauses may follow each other. They begin again once no queue has been crowded for as long. */
#define HG_LONGEST_PACING (100 * HG_MILLISECOND)

/* All zero is a good start. One lcore uses it. */
struct hg_pacing {
    uint64_t pause_ends; /* 0 outside a pause */
    uint64_t pacing_ends, crowded_at;
    bool is_unlimited; /* the only sensor is a file, so waiting for the disk holds up nobody */
};

/* Whether a queue of this depth, in which so many frames wait, calls for a pause or for its continuation. */
static inline bool hg_pacing_is_crowded(const struct hg_pacing *pacing, unsigned waiting, unsigned depth)
{
    return waiting > depth / (pacing->pause_ends ? 8 : 4);
}

/* Returns whether to leave the inputs unread, given how many frames wait in the fullest of the queues. */
static inline bool hg_pacing_pauses(struct hg_pacing *pacing, unsigned waiting, unsigned depth, uint64_t now)
{
    const uint64_t pause_ends = pacing->pause_ends ? pacing->pause_ends : now + HG_LONGEST_PAUSE;
    const bool is_crowded = hg_pacing_is_crowded(pacing, waiting, depth);
    pacing->pause_ends = 0;
    if (!is_crowded)
        return false;
    if (pacing->is_unlimited) {
        pacing->pause_ends = now + HG_LONGEST_PAUSE;
        return true;
    }
    if (!pacing->crowded_at || now - pacing->crowded_at > HG_LONGEST_PACING)
        pacing->pacing_ends = now + HG_LONGEST_PACING;
    pacing->crowded_at = now;
    if (now >= pause_ends)
        pacing->pacing_ends = now;
    if (now >= pacing->pacing_ends)
        return false;
    pacing->pause_ends = pause_ends;
    return true;
}
