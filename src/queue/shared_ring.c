#include "queue/shared_ring.h"

#include <assert.h>
#include <stdlib.h>

#include "buffer/rings.h"

/* More than a reader holds while it works. A frame this far behind must not hold up the ones after it. */
#define STRAGGLING 512
#define SETTLED_AT_ONCE 64u

static_assert(HG_DEEPEST_QUEUE < HG_RING_SLOTS, "what the gate admits must fit the ring");

struct rte_ring *hg_ring_find_or_create(const char *name, int socket, struct hg_error *error)
{
    struct rte_ring *ring = rte_ring_lookup(name);
    return ring ? ring : hg_ring_create(name, HG_RING_SLOTS, socket, RING_F_SP_ENQ | RING_F_SC_DEQ, error);
}

struct hg_shared_ring *hg_shared_ring_create(const char *name, int socket, struct hg_error *error)
{
    struct rte_ring *shared = hg_ring_find_or_create(name, socket, error);
    if (!shared)
        return NULL;
    struct hg_shared_ring *ring = hg_need(aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof *ring));
    memset(ring, 0, offsetof(struct hg_shared_ring, lent));
    ring->ring = shared;

    return ring;
}

/* The head, not the tail: a reader that is killed between moving the two has taken those frames. */
static uint64_t taken_since(const struct hg_shared_ring *ring, uint64_t earlier)
{
    int32_t more = (int32_t)(__atomic_load_n(&ring->ring->cons.head, __ATOMIC_ACQUIRE) - (uint32_t)earlier);
    /* Two readers on one ring can move it backwards. */
    return earlier + (uint64_t)RTE_MAX(more, 0);
}

/* Whether the buffer is ours alone again. If so, its places in the queue are free. */
static inline bool take_back(struct hg_shared_ring *ring, struct rte_mbuf *frame, bool forfeit)
{
    if (unlikely(rte_mbuf_refcnt_read(frame) != 1)) {
        if (!forfeit)
            return false;
        rte_mbuf_refcnt_set(frame, 1);
        ring->reclaimed++;
    }
    ring->admission.load -= hg_buffer_cost(frame);
    return true;
}

static void free_returned(struct rte_mbuf *frames[], unsigned count)
{
    /* The reader's last look at them comes before their next use. */
    atomic_thread_fence(memory_order_acquire);
    rte_pktmbuf_free_bulk(frames, count);
}

/* Takes back up to a batch, in the order of lending. Returns whether there may be more. */
static bool settle(struct hg_shared_ring *ring, uint64_t forfeit)
{
    struct rte_mbuf *returned[SETTLED_AT_ONCE];
    uint64_t taken = RTE_MIN(taken_since(ring, ring->settled), ring->published), at = ring->settled;
    uint64_t end = RTE_MIN(taken, at + SETTLED_AT_ONCE);
    /* The reader has touched both lines of each, and the driver will write both. */
    for (uint64_t ahead = at; ahead < end; ahead++) {
        const struct rte_mbuf *frame = ring->lent[ahead % HG_RING_SLOTS];
        hg_prefetch_for_writing(frame);
        hg_prefetch_for_writing(&frame->next);
    }

    unsigned count = 0;
    for (; at < end; at++) {
        struct rte_mbuf *frame = ring->lent[at % HG_RING_SLOTS];
        if (take_back(ring, frame, at < forfeit)) {
            returned[count++] = frame;
        } else if (taken - at > STRAGGLING) {
            ring->stragglers[ring->straggler_count].frame = frame;
            ring->stragglers[ring->straggler_count++].position = at;
        } else {
            break;
        }
    }
    bool more = at - ring->settled == SETTLED_AT_ONCE;
    ring->settled = at;
    free_returned(returned, count);
    return more;
}

void hg_shared_ring_reclaim(struct hg_shared_ring *ring)
{
    uint64_t forfeit = atomic_load_explicit(&ring->forfeit, memory_order_acquire);
    while (ring->settled != ring->published && settle(ring, forfeit))
        continue;
    for (unsigned i = ring->straggler_count; i-- > 0;) {
        if (take_back(ring, ring->stragglers[i].frame, ring->stragglers[i].position < forfeit)) {
            free_returned(&ring->stragglers[i].frame, 1);
            ring->stragglers[i] = ring->stragglers[--ring->straggler_count];
        }
    }
}

void hg_shared_ring_flush(struct hg_shared_ring *ring, struct hg_tx *tx)
{
    while (ring->published != ring->sent) {
        unsigned first = ring->published % HG_RING_SLOTS;
        unsigned count = (unsigned)RTE_MIN(ring->sent - ring->published, (uint64_t)HG_RING_SLOTS - first);
        /* Only a reader that died in the middle of a dequeue leaves the ring fuller than the gate knows. */
        if (!rte_ring_sp_enqueue_bulk(ring->ring, (void *const *)&ring->lent[first], count, NULL))
            return;
        ring->published += count;
    }
    tx->sensor_stats[ring->sensor].delivered += ring->uncounted_frames;
    tx->sensor_stats[ring->sensor].bytes += ring->uncounted_bytes;
    ring->uncounted_frames = ring->uncounted_bytes = 0;
}

void hg_shared_ring_send(struct hg_shared_ring *ring, struct hg_tx *tx, struct rte_mbuf *frames[],
                         unsigned count)
{
    struct rte_mbuf *admitted[HG_MOST_ADMITTED];
    ring->sensor = hg_tag_sensor(frames[0]);

    /* Not at once: a look at a buffer that the reader still works on takes the cache line from it. */
    if (ring->admission.load >= RTE_MIN(3 * SETTLED_AT_ONCE, tx->depth / 2))
        while (settle(ring, 0) && ring->admission.load > tx->depth / 2)
            continue;
    if (!hg_admission_is_open(&ring->admission, tx, count)) {
        count = hg_admit(&ring->admission, tx, frames, count, admitted);
        frames = admitted;
    }

    uint64_t bytes = 0, sent = ring->sent;
    unsigned cost = 0;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        rte_mbuf_refcnt_set(frame, 2);
        bytes += frame->data_len;
        cost += hg_buffer_cost(frame);
        ring->lent[sent++ % HG_RING_SLOTS] = frame;
    }
    ring->sent = sent;
    ring->admission.load += cost;
    ring->uncounted_frames += count;
    ring->uncounted_bytes += bytes;
    if (!tx->more_waiting || sent - ring->published >= SETTLED_AT_ONCE)
        hg_shared_ring_flush(ring, tx);
}

uint64_t hg_shared_ring_position(struct hg_shared_ring *ring)
{
    ring->position = taken_since(ring, ring->position);
    return ring->position;
}

void hg_shared_ring_release_before(struct hg_shared_ring *ring, uint64_t position)
{
    if (position > atomic_load_explicit(&ring->forfeit, memory_order_relaxed))
        atomic_store_explicit(&ring->forfeit, position, memory_order_release);
}

uint32_t hg_shared_ring_unread(struct hg_shared_ring *ring)
{
    uint32_t taken = (uint32_t)hg_shared_ring_position(ring);
    return __atomic_load_n(&ring->ring->prod.tail, __ATOMIC_ACQUIRE) - taken;
}

void hg_shared_ring_empty(struct hg_shared_ring *ring)
{
    struct rte_mbuf *frames[HG_BURST];
    unsigned count;
    while ((count = rte_ring_sc_dequeue_burst(ring->ring, (void **)frames, HG_BURST, NULL)))
        rte_pktmbuf_free_bulk(frames, count);
}
