#include <sched.h>

#include "datapath/lcore.h"

/* Looking for returned buffers takes cache lines from the reader, which is not worth it for a few frames. */
#define FEWEST_FOR_TAKING_BACK 16

static void send_now(struct hg_lcore *lcore, unsigned slot, struct rte_mbuf *frames[], unsigned count)
{
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    if (snapshot->rings[slot])
        hg_shared_ring_send(snapshot->rings[slot], &lcore->tx, frames, count);
    else if (snapshot->feeds[slot])
        hg_feed_queue_send(snapshot->feeds[slot], &lcore->tx, frames, count);
    else /* The feed was closed while these frames were on their way. */
        for (unsigned i = 0; i < count; i++)
            hg_tx_drop(&lcore->tx, frames[i], HG_GROUP_DROP_SEND_FAILED);
}

static void publish(struct hg_lcore *lcore, unsigned slot, bool reclaim)
{
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    if (snapshot->rings[slot]) {
        hg_shared_ring_flush(snapshot->rings[slot], &lcore->tx);
        if (reclaim)
            hg_shared_ring_reclaim(snapshot->rings[slot]);
    } else if (snapshot->feeds[slot]) {
        hg_feed_queue_flush(snapshot->feeds[slot], &lcore->tx);
        if (reclaim)
            hg_feed_queue_reclaim(snapshot->feeds[slot]);
    }
}

static void send_gathered(struct hg_lcore *lcore, unsigned slot, bool reclaim)
{
    enum { SPINS_BEFORE_YIELD = 256 };
    struct hg_gathered *gathered = &lcore->gathered;
    rte_spinlock_t *lock = &gathered->locks[slot].lock;
    /* The holder may have been preempted, even by this very thread. */
    for (unsigned spins = 0; rte_spinlock_is_locked(lock) || !rte_spinlock_trylock(lock); spins++)
        if (spins < SPINS_BEFORE_YIELD)
            rte_pause();
        else
            sched_yield();
    unsigned count = gathered->counts[slot];
    struct hg_shared_ring *ring = lcore->worker.snapshot->rings[slot];
    if (ring && count >= FEWEST_FOR_TAKING_BACK)
        hg_shared_ring_take_back_own(ring, &lcore->tx);
    for (unsigned sent = 0; sent < count; sent += HG_BURST)
        send_now(lcore, slot, gathered->frames[slot] + sent, RTE_MIN(count - sent, (unsigned)HG_BURST));
    publish(lcore, slot, reclaim);
    rte_spinlock_unlock(lock);
    gathered->total -= count;
    gathered->counts[slot] = 0;
}

void hg_send_to_slot(struct hg_lcore *lcore, unsigned slot, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_gathered *gathered = &lcore->gathered;
    if (!gathered->locks) {
        send_now(lcore, slot, frames, count);
        return;
    }
    memcpy(gathered->frames[slot] + gathered->counts[slot], frames, count * sizeof(struct rte_mbuf *));
    gathered->counts[slot] += (uint16_t)count;
    gathered->total += count;
    /* What comes at once must be a small part of the queue, or it would crowd that by itself. */
    unsigned enough = RTE_MIN(RTE_MAX(lcore->tx.depth / 8, (unsigned)HG_BURST), HG_MOST_GATHERED_EACH);
    unsigned has = gathered->counts[slot];
    bool must = !lcore->tx.more_waiting || has >= enough || gathered->total > HG_MOST_GATHERED;
    /* It tries a little early, so that it seldom has to wait for another lcore. */
    if (must || (has >= enough * 3 / 4 && !rte_spinlock_is_locked(&gathered->locks[slot].lock)))
        send_gathered(lcore, slot, false);
}

void hg_service_sensor_rings(struct hg_lcore *lcore, bool reclaim)
{
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    const struct hg_gathered *gathered = &lcore->gathered;
    for (unsigned slot = 0; slot < snapshot->slots; slot++) {
        if (!gathered->locks) {
            if (lcore->next_hop_of[slot] == slot)
                publish(lcore, slot, reclaim);
            continue;
        }
        bool reclaims_it = reclaim && slot % lcore->dataplane->roles.lcores == lcore->index;
        if (gathered->counts[slot] || reclaims_it)
            send_gathered(lcore, slot, reclaims_it);
    }
}
