/*
 * Decides what enters a queue. Up to three quarters full, everything does. From there on, the fuller it is,
 * the younger a connection must be, so the longest ones lose their packets first.
 */
#pragma once

#include "queue/parking.h"

struct hg_admission {
    unsigned load;   /* slots in use, which the queue's owner keeps up to date */
    unsigned credit; /* opening packets that may still enter a crowded queue */
};

#define HG_MOST_ADMITTED (HG_BURST * (1 + HG_MOST_PARKED))

/* Returns whether a burst of this size can enter unchecked. If not, it must go through hg_admit. */
static inline bool hg_admission_is_open(struct hg_admission *admission, const struct hg_tx *tx,
                                        unsigned count)
{
    if (unlikely(admission->load + count * HG_JUMBO_COST > tx->depth / 2))
        return false;
    admission->credit = tx->depth / 8;
    return !hg_parking_in_use(tx->parking);
}

/*
 * Fills admitted with the frames that may enter, and any that were parked for their connections, and returns
 * their number. It parks or drops the others. Only the lcore that owns the queue may call it.
 */
unsigned hg_admit(struct hg_admission *admission, struct hg_tx *tx, struct rte_mbuf *const frames[],
                  unsigned count, struct rte_mbuf *admitted[HG_MOST_ADMITTED]);
