/*
 * A ring whose reader only borrows the buffers. Each goes in with a second reference, so the reader's free
 * is a decrement that never touches the pool, and a list of what is out says what a dead reader held.
 * One lcore owns the lending side.
 */
#pragma once

#include <stdatomic.h>

#include <rte_ring.h>

#include "queue/admission.h"

#define HG_RING_SLOTS 8192

struct hg_shared_ring {
    struct rte_ring *ring;
    struct hg_admission admission;
    uint64_t settled, published,
        sent; /* positions in lent: from published on, they are not in the ring yet */
    uint64_t uncounted_frames, uncounted_bytes;
    uint8_t sensor;
    unsigned straggler_count;
    uint64_t reclaimed;

    /* The control thread's. */
    _Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t forfeit;
    uint64_t position;

    _Alignas(RTE_CACHE_LINE_SIZE) struct rte_mbuf *lent[HG_RING_SLOTS];
    /* Frames that are still out although the reader has gone far past them. */
    struct {
        struct rte_mbuf *frame;
        uint64_t position;
    } stragglers[HG_RING_SLOTS];
};

/* Finds or makes the rte_ring. Returns NULL on error. */
struct rte_ring *hg_ring_find_or_create(const char *name, int socket, struct hg_error *error);

/* Returns NULL on error. */
struct hg_shared_ring *hg_shared_ring_create(const char *name, int socket, struct hg_error *error);

/*
 * Takes up to a burst of frames for the ring's sensor. Each touch of the ring costs cache misses, so a
 * hurried sender gathers several bursts, and must call hg_shared_ring_flush within a millisecond.
 */
void hg_shared_ring_send(struct hg_shared_ring *ring, struct hg_tx *tx, struct rte_mbuf *frames[],
                         unsigned count);
void hg_shared_ring_flush(struct hg_shared_ring *ring, struct hg_tx *tx);

/* Takes back all that has been returned or is forfeit. The owner calls it about every millisecond. */
void hg_shared_ring_reclaim(struct hg_shared_ring *ring);

/* Throws the unread frames away. Only the control thread, and only while the ring has no reader. */
void hg_shared_ring_empty(struct hg_shared_ring *ring);

/* How many frames readers have taken out so far. For the control thread. */
uint64_t hg_shared_ring_position(struct hg_shared_ring *ring);

/* Promises that no living process holds a frame taken before this position, so its buffer may be reused. */
void hg_shared_ring_release_before(struct hg_shared_ring *ring, uint64_t position);

/* For the control thread. */
uint32_t hg_shared_ring_unread(struct hg_shared_ring *ring);

/* How many buffers are out, unread or in a reader's hands. Any thread. */
static inline uint64_t hg_shared_ring_lent(const struct hg_shared_ring *ring)
{
    uint64_t settled = __atomic_load_n(&ring->settled, __ATOMIC_ACQUIRE);
    return ring->sent - settled + ring->straggler_count;
}
