#include "queue/feed_queue.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "buffer/arrival.h"
#include "queue/feed_memory.h"

/* Admission counts slots, so a feed's bytes are divided into this many. */
#define SLOTS HG_DEEPEST_QUEUE
#define BATCH_SIZE 64u

/*
 * A wake-up costs the lcore a system call. A reader therefore gets a few in a row, and then one in each
 * interval, unless a quarter of its queue has been filled since the last.
 */
#define WAKE_UP_INTERVAL HG_MILLISECOND
#define WAKE_UPS_IN_A_ROW 8

/* The CPU's own prefetching stops at each page, which is too often for long frames. */
#define PREFETCH_DISTANCE 4096u
#define MAX_SHORT_FRAME 256u

static_assert(HG_MAX_FRAME <= HG_FEED_MAX_FRAME, "every frame must fit a record");

struct hg_feed_queue *hg_feed_queue_create(uint32_t size, struct hg_error *error)
{
    int memory;
    struct hg_feed_header *header = hg_feed_memory_create(size, &memory, error);
    if (!header)
        return NULL;
    uint32_t places = rte_align32pow2(hg_feed_max_records(size) + 1);
    struct hg_feed_queue *queue =
        hg_need(aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_CACHE_LINE_ROUNDUP(sizeof *queue)));
    *queue = (struct hg_feed_queue){.header = header,
                                    .memory = memory,
                                    .size = size,
                                    .offsets = hg_need(malloc(places * sizeof *queue->offsets)),
                                    .offsets_mask = places - 1};
    /* Unlike calloc, this also makes the pages, for which the lcore would otherwise wait. */
    explicit_bzero(queue->offsets, places * sizeof *queue->offsets);
    return queue;
}

void hg_feed_queue_destroy(struct hg_feed_queue *queue)
{
    munmap(queue->header, hg_feed_memory_size(queue->size));
    close(queue->memory);
    free(queue->offsets);
    free(queue);
}

static uint32_t offset_of(const struct hg_feed_queue *queue, uint64_t record)
{
    return queue->offsets[record & queue->offsets_mask];
}

static uint32_t bytes_in_use(const struct hg_feed_queue *queue)
{
    uint32_t oldest = offset_of(queue, queue->read), next = offset_of(queue, queue->written);
    return next >= oldest ? next - oldest : queue->size - oldest + next;
}

static void follow_cursor(struct hg_feed_queue *queue, const struct hg_feed_reader *reader)
{
    uint64_t read = atomic_load_explicit(&reader->cursor->read, memory_order_acquire);
    if (read > queue->read && read <= queue->published)
        atomic_store_explicit(&queue->read, read, memory_order_release);
}

void hg_feed_queue_reclaim(struct hg_feed_queue *queue)
{
    const struct hg_feed_reader *reader = queue->reader;
    if (reader)
        follow_cursor(queue, reader);
}

static void wake_if_asked(struct hg_feed_queue *queue, const struct hg_feed_reader *reader, uint64_t now)
{
    /* The reader asks and then counts the records, and this side does the reverse, so one sees the other. */
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t wake_at = atomic_load_explicit(&reader->cursor->wake_at, memory_order_relaxed);
    if (wake_at <= queue->woken_for || wake_at > queue->published)
        return;
    /* This fails only if the reader has gone, or has other wake-ups to read. */
    send(reader->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    queue->woken_for = queue->published;
    queue->bytes_since_wake_up = 0;
    queue->next_wake_up =
        RTE_MIN(RTE_MAX(queue->next_wake_up, now), now + WAKE_UPS_IN_A_ROW * WAKE_UP_INTERVAL) +
        WAKE_UP_INTERVAL;
}

void hg_feed_queue_flush(struct hg_feed_queue *queue, const struct hg_tx *tx)
{
    uint64_t written = queue->written;
    if (written != queue->published) {
        atomic_store_explicit(&queue->published, written, memory_order_release);
        atomic_store_explicit(&queue->header->written, written, memory_order_release);
    }
    const struct hg_feed_reader *reader = queue->reader;
    bool may_wake = queue->next_wake_up < tx->now + WAKE_UPS_IN_A_ROW * WAKE_UP_INTERVAL ||
                    queue->bytes_since_wake_up >= queue->size / 4;
    if (reader && may_wake && written != queue->woken_for)
        wake_if_asked(queue, reader, tx->now);
}

/* Returns frames, or admitted with those that admission lets in. It updates count. */
static struct rte_mbuf **admit(struct hg_feed_queue *queue, struct hg_tx *tx, struct rte_mbuf *frames[],
                               unsigned *count, struct rte_mbuf *admitted[HG_MOST_ADMITTED])
{
    /* A feed holds no buffers, so the depth that shares those out does not apply. */
    unsigned depth = tx->depth;
    tx->depth = SLOTS;
    queue->admission.load = (unsigned)((uint64_t)bytes_in_use(queue) * SLOTS / queue->size);
    if (!hg_admission_is_open(&queue->admission, tx, *count)) {
        *count = hg_admit(&queue->admission, tx, frames, *count, admitted);
        frames = admitted;
    }
    tx->depth = depth;
    return frames;
}

/* Drops the frames that do not fit, and sets them to NULL. */
static void write_records(struct hg_feed_queue *queue, struct hg_tx *tx, struct hg_sensor_stats *stats,
                          struct rte_mbuf *frames[], unsigned count)
{
    uint8_t *records = (uint8_t *)(queue->header + 1);
    uint32_t *offsets = queue->offsets, mask = queue->offsets_mask, size = queue->size;
    uint64_t first = queue->written, written = first, bytes = 0;
    uint32_t offset = offset_of(queue, written), room_before = size - bytes_in_use(queue), room = room_before;
    for (unsigned i = 0; i < count; i++) {
        const struct rte_mbuf *frame = frames[i];
        uint32_t length = frame->data_len, record_size = hg_feed_record_size(length);
        /* Some room always stays free, since a full queue would look like an empty one. */
        if (unlikely(record_size >= room)) {
            hg_tx_drop(tx, frames[i], HG_GROUP_DROP_QUEUE_FULL);
            frames[i] = NULL;
            continue;
        }
        if (length > MAX_SHORT_FRAME && room > PREFETCH_DISTANCE + record_size)
            for (uint32_t at = 0; at < record_size; at += RTE_CACHE_LINE_SIZE)
                hg_prefetch_for_writing(records + offset + PREFETCH_DISTANCE + at);
        struct hg_feed_record *record = (struct hg_feed_record *)(records + offset);
        *record = (struct hg_feed_record){hg_arrived_at(frame), length, hg_original_length(frame)};
        memcpy(record + 1, hg_bytes(frame), length);
        offsets[++written & mask] = offset = hg_feed_next_offset(offset, length, size);
        room -= record_size;
        bytes += length;
    }
    atomic_store_explicit(&queue->written, written, memory_order_release);
    queue->bytes_since_wake_up += room_before - room;
    stats->delivered += written - first;
    stats->bytes += bytes;
}

void hg_feed_queue_send(struct hg_feed_queue *queue, struct hg_tx *tx, struct rte_mbuf *frames[],
                        unsigned count)
{
    struct rte_mbuf *admitted[HG_MOST_ADMITTED];
    struct hg_sensor_stats *stats = &tx->sensor_stats[hg_tag_sensor(frames[0])];
    /* Looking at the cursor steals a cache line from the reader, so it waits until room may run short. */
    if (bytes_in_use(queue) > queue->size / 4)
        hg_feed_queue_reclaim(queue);
    frames = admit(queue, tx, frames, &count, admitted);
    write_records(queue, tx, stats, frames, count);
    hg_tx_capture(tx, frames, count);
    rte_pktmbuf_free_bulk(frames, count);
    if (!tx->more_waiting || queue->written - queue->published >= BATCH_SIZE)
        hg_feed_queue_flush(queue, tx);
}

void hg_feed_queue_describe(const struct hg_feed_queue *queue, struct hg_feed_message *offer)
{
    offer->size = queue->size;
    offer->first_frame = queue->read;
    offer->first_offset = offset_of(queue, offer->first_frame);
}

void hg_feed_queue_release(struct hg_feed_queue *queue, const struct hg_feed_reader *reader)
{
    follow_cursor(queue, reader);
}
