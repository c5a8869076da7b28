#include "queue/shared_ring.h"

#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "buffer/rings.h"

/*
 * A frame that is further behind the reader than this is set aside as a straggler, so that the buffers after
 * it can still be freed.
 */
#define STRAGGLER_DISTANCE HG_MOST_BORROWED
#define BATCH_SIZE 64u

/* More buffers than this would overflow the lcore's cache of the pool, and come back cold. */
#define WAKING_FRAMES (HG_POOL_CACHE - HG_BURST - 1u)

/* Marks a frame that came back out of order. The low bits hold its cost, which still counts in the load. */
#define RETURNED 0x8000

static_assert(HG_DEEPEST_QUEUE < HG_RING_SLOTS, "all that is admitted must fit the ring");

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
    sem_init(&ring->wake_up, 0, 0);
    return ring;
}

/*
 * Extends the consumer's 32-bit head to 64 bits, given an earlier position. It reads the head because a
 * reader that is killed before it moves the tail has still taken those frames.
 */
static uint64_t consumer_position(const struct hg_shared_ring *ring, uint64_t earlier)
{
    int32_t more = (int32_t)(__atomic_load_n(&ring->ring->cons.head, __ATOMIC_ACQUIRE) - (uint32_t)earlier);
    /* Two readers on one ring can move it backwards. */
    return earlier + (uint64_t)RTE_MAX(more, 0);
}

/*
 * Takes the buffer out of the queue's load if the reader has freed it, and returns whether it did. With
 * force, it also takes back a buffer that a dead reader still held.
 */
static inline bool take_back(struct hg_shared_ring *ring, struct rte_mbuf *frame, bool force)
{
    if (unlikely(rte_mbuf_refcnt_read(frame) != 1)) {
        if (!force)
            return false;
        rte_mbuf_refcnt_set(frame, 1);
        ring->reclaimed++;
    }
    ring->admission.load -= hg_buffer_cost(frame);
    return true;
}

static void free_returned(struct rte_mbuf *frames[], unsigned count)
{
    /* The fence orders the reader's last access to the buffers before their reuse. */
    atomic_thread_fence(memory_order_acquire);
    rte_pktmbuf_free_bulk(frames, count);
}

/* The reader has touched both cache lines of the mbuf, and the driver will write to both. */
static inline void prefetch_returned(const struct rte_mbuf *frame)
{
    hg_prefetch_for_writing(frame);
    hg_prefetch_for_writing(&frame->next);
}

/* Moves past the frame at this position if it came back ahead of its turn, and returns whether it did. */
static inline bool skip_returned(struct hg_shared_ring *ring, uint64_t position)
{
    unsigned mark = ring->marks[position % HG_RING_SLOTS];
    if (mark & RETURNED)
        ring->admission.load -= mark - RETURNED;
    return mark & RETURNED;
}

/* Takes back up to a batch, in the order of lending. Returns whether there may be more. */
static bool take_back_batch(struct hg_shared_ring *ring, uint64_t release_before)
{
    struct rte_mbuf *returned[BATCH_SIZE];
    uint64_t taken = RTE_MIN(consumer_position(ring, ring->oldest_lent), ring->published),
             at = ring->oldest_lent;
    uint64_t end = RTE_MIN(taken, at + BATCH_SIZE);
    for (uint64_t ahead = at; ahead < end; ahead++)
        if (!(ring->marks[ahead % HG_RING_SLOTS] & RETURNED))
            prefetch_returned(ring->lent[ahead % HG_RING_SLOTS]);

    unsigned count = 0;
    for (; at < end; at++) {
        if (skip_returned(ring, at))
            continue;
        struct rte_mbuf *frame = ring->lent[at % HG_RING_SLOTS];
        if (take_back(ring, frame, at < release_before)) {
            returned[count++] = frame;
        } else if (taken - at > STRAGGLER_DISTANCE) {
            ring->stragglers[ring->straggler_count].frame = frame;
            ring->stragglers[ring->straggler_count++].position = at;
        } else {
            break;
        }
    }
    bool more = at - ring->oldest_lent == BATCH_SIZE;
    ring->oldest_lent = at;
    free_returned(returned, count);
    return more;
}

/* Takes back up to a batch of what this lcore lent before the position. Returns whether there may be more. */
static bool take_back_own_batch(struct hg_shared_ring *ring, uint16_t lender, uint64_t end)
{
    uint64_t positions[BATCH_SIZE], at = RTE_MAX(ring->checked_by[lender], ring->oldest_lent);
    struct rte_mbuf *frames[BATCH_SIZE];
    unsigned found = 0, count = 0;
    for (; at < end && found < BATCH_SIZE; at++) {
        if (ring->marks[at % HG_RING_SLOTS] != lender)
            continue;
        positions[found] = at;
        prefetch_returned(frames[found++] = ring->lent[at % HG_RING_SLOTS]);
    }
    for (; count < found && rte_mbuf_refcnt_read(frames[count]) == 1; count++)
        ring->marks[positions[count] % HG_RING_SLOTS] = (uint16_t)(RETURNED + hg_buffer_cost(frames[count]));
    ring->checked_by[lender] = count < found ? positions[count] : at;
    free_returned(frames, count);
    return count == BATCH_SIZE;
}

void hg_shared_ring_take_back_own(struct hg_shared_ring *ring, const struct hg_tx *tx)
{
    uint64_t oldest = ring->oldest_lent, taken = RTE_MIN(consumer_position(ring, oldest), ring->published);
    while (take_back_own_batch(ring, tx->stream, taken))
        continue;
    while (oldest < taken && skip_returned(ring, oldest))
        oldest++;
    ring->oldest_lent = oldest;
}

void hg_shared_ring_reclaim(struct hg_shared_ring *ring)
{
    uint64_t release_before = atomic_load_explicit(&ring->release_before, memory_order_acquire);
    while (ring->oldest_lent != ring->published && take_back_batch(ring, release_before))
        continue;
    for (unsigned i = ring->straggler_count; i-- > 0;) {
        if (take_back(ring, ring->stragglers[i].frame, ring->stragglers[i].position < release_before)) {
            free_returned(&ring->stragglers[i].frame, 1);
            ring->stragglers[i] = ring->stragglers[--ring->straggler_count];
        }
    }
}

void hg_shared_ring_sleep(struct hg_shared_ring *ring, uint64_t duration)
{
    uint64_t end = hg_monotonic_now() + duration;
    ring->reader_sleeps = true;
    sem_clockwait(
        &ring->wake_up, CLOCK_MONOTONIC,
        &(struct timespec){.tv_sec = (time_t)(end / HG_SECOND), .tv_nsec = (long)(end % HG_SECOND)});
    ring->reader_sleeps = false;
}

/* Waking costs a system call, so a few frames wait for the end of the sleep instead. */
static void wake_reader_if_needed(struct hg_shared_ring *ring, const struct hg_tx *tx)
{
    if (unlikely(atomic_load_explicit(&ring->reader_sleeps, memory_order_relaxed)) &&
        rte_ring_count(ring->ring) > RTE_MIN(tx->depth / 8, WAKING_FRAMES) &&
        atomic_exchange(&ring->reader_sleeps, false))
        sem_post(&ring->wake_up);
}

void hg_shared_ring_flush(struct hg_shared_ring *ring, struct hg_tx *tx)
{
    while (ring->published != ring->sent) {
        unsigned first = ring->published % HG_RING_SLOTS;
        unsigned count = (unsigned)RTE_MIN(ring->sent - ring->published, (uint64_t)HG_RING_SLOTS - first);
        /* This fails only if a reader died in the middle of a dequeue, and so never freed its slots. */
        if (!rte_ring_sp_enqueue_bulk(ring->ring, (void *const *)&ring->lent[first], count, NULL))
            return;
        ring->published += count;
    }
    tx->sensor_stats[ring->sensor].delivered += ring->uncounted_frames;
    tx->sensor_stats[ring->sensor].bytes += ring->uncounted_bytes;
    ring->uncounted_frames = ring->uncounted_bytes = 0;
    wake_reader_if_needed(ring, tx);
}

void hg_shared_ring_send(struct hg_shared_ring *ring, struct hg_tx *tx, struct rte_mbuf *frames[],
                         unsigned count)
{
    struct rte_mbuf *admitted[HG_MOST_ADMITTED];
    ring->sensor = hg_tag_sensor(frames[0]);

    /* Let some buffers gather first, since checking one that the reader still uses steals its cache line. */
    if (ring->admission.load >= (tx->shares_queues ? tx->depth / 2 : RTE_MIN(3 * BATCH_SIZE, tx->depth / 2)))
        while (take_back_batch(ring, 0) && ring->admission.load > tx->depth / 2)
            continue;
    if (!hg_admission_is_open(&ring->admission, tx, count)) {
        count = hg_admit(&ring->admission, tx, frames, count, admitted);
        frames = admitted;
    }
    hg_tx_capture(tx, frames, count);

    uint64_t bytes = 0, sent = ring->sent;
    uint16_t lender = tx->stream;
    unsigned cost = 0;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        rte_mbuf_refcnt_set(frame, 2);
        bytes += frame->data_len;
        cost += hg_buffer_cost(frame);
        ring->marks[sent % HG_RING_SLOTS] = lender;
        ring->lent[sent++ % HG_RING_SLOTS] = frame;
    }
    ring->sent = sent;
    ring->admission.load += cost;
    ring->uncounted_frames += count;
    ring->uncounted_bytes += bytes;
    if (!tx->shares_queues && (!tx->more_waiting || sent - ring->published >= BATCH_SIZE))
        hg_shared_ring_flush(ring, tx);
}

uint64_t hg_shared_ring_position(struct hg_shared_ring *ring)
{
    /* If two threads race, the older position may be stored last. It serves as well for the next call. */
    uint64_t position = consumer_position(ring, ring->position);
    ring->position = position;
    return position;
}

void hg_shared_ring_release_before(struct hg_shared_ring *ring, uint64_t position)
{
    if (position > atomic_load_explicit(&ring->release_before, memory_order_relaxed))
        atomic_store_explicit(&ring->release_before, position, memory_order_release);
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
