/*
 * A ring whose reader only borrows the buffers. Each goes in with a second reference, so the reader's free
 * is a decrement that never touches the pool, and a list of what is out says what a dead reader held.
 * One lcore at a time owns the lending side.
 */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include <rte_ring.h>

#include "queue/admission.h"

#define HG_RING_SLOTS 8192

/* A reader holds no more frames than this while it works. */
#define HG_MOST_BORROWED 512

struct hg_shared_ring {
    struct rte_ring *ring;
    struct hg_admission admission;
    /* Positions in lent, in rising order. The frames from published to sent are not in the rte_ring yet. */
    uint64_t oldest_lent, published, sent;
    uint64_t uncounted_frames, uncounted_bytes;
    uint8_t sensor;
    unsigned straggler_count;
    uint64_t reclaimed; /* buffers taken back from dead readers */

    uint64_t checked_by[RTE_MAX_LCORE]; /* that lcore has nothing in lent before this position */

    /* The lcores write neither of these two. */
    _Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t release_before;
    _Atomic uint64_t position;

    /* A reader that is a thread of this process sleeps on this; see hg_shared_ring_sleep. */
    _Alignas(RTE_CACHE_LINE_SIZE) atomic_bool reader_sleeps;
    sem_t wake_up;

    _Alignas(RTE_CACHE_LINE_SIZE) struct rte_mbuf *lent[HG_RING_SLOTS];
    /* For each place in lent: the lcore that lent it, or that it has come back ahead of its turn. */
    uint16_t marks[HG_RING_SLOTS];
    /* Frames that are still out although the reader has gone far past them. */
    struct {
        struct rte_mbuf *frame;
        uint64_t position;
    } stragglers[HG_RING_SLOTS];
};

/* Returns the rte_ring of this name, making it if need be, or NULL on error. For the control thread. */
struct rte_ring *hg_ring_find_or_create(const char *name, int socket, struct hg_error *error);

/* Returns the lending state for the rte_ring of this name, or NULL on error. For the control thread. */
struct hg_shared_ring *hg_shared_ring_create(const char *name, int socket, struct hg_error *error);

/*
 * Takes up to a burst of frames for the ring's sensor. Each enqueue costs cache misses, so while
 * tx->more_waiting is set it gathers several bursts. The owning lcore must then call
 * hg_shared_ring_flush within a millisecond. With tx->shares_queues it leaves every enqueue to that call.
 */
void hg_shared_ring_send(struct hg_shared_ring *ring, struct hg_tx *tx, struct rte_mbuf *frames[],
                         unsigned count);

/* Sleeps for so many nanoseconds, or until a burst of traffic has begun to fill the ring. For its reader. */
void hg_shared_ring_sleep(struct hg_shared_ring *ring, uint64_t duration);

/*
 * Frees the returned buffers that this lcore lent, and whose bytes are therefore in its cache. Lcores that
 * take turns at a ring call it before they send.
 */
void hg_shared_ring_take_back_own(struct hg_shared_ring *ring, const struct hg_tx *tx);

/* Enqueues the gathered frames and counts them as delivered. Only the owning lcore may call it. */
void hg_shared_ring_flush(struct hg_shared_ring *ring, struct hg_tx *tx);

/*
 * Frees the buffers that the reader has returned, and those that hg_shared_ring_release_before has released.
 * The owning lcore calls it about every millisecond.
 */
void hg_shared_ring_reclaim(struct hg_shared_ring *ring);

/* Throws the unread frames away. Only the control thread, and only while the ring has no reader. */
void hg_shared_ring_empty(struct hg_shared_ring *ring);

/* How many frames readers have taken out so far. Any thread may call it. */
uint64_t hg_shared_ring_position(struct hg_shared_ring *ring);

/*
 * Lets the owning lcore reuse every buffer that was dequeued before this position. Only one thread may call
 * it, and it must know that no living process still holds one.
 */
void hg_shared_ring_release_before(struct hg_shared_ring *ring, uint64_t position);

/* Returns how many frames wait in the ring. For the control thread. */
uint32_t hg_shared_ring_unread(struct hg_shared_ring *ring);

/* How many buffers are out, unread or in a reader's hands. Any thread. */
static inline uint64_t hg_shared_ring_lent(const struct hg_shared_ring *ring)
{
    uint64_t oldest_lent = __atomic_load_n(&ring->oldest_lent, __ATOMIC_ACQUIRE);
    return ring->sent - oldest_lent + ring->straggler_count;
}
