#include "record/message_queue.h"

#include "base/memory.h"

/* A message never wraps around. The bytes that are left at the end are covered by padding. */
struct header {
    uint32_t size; /* with this header */
    uint32_t is_padding;
};

struct hg_message_queue *hg_message_queues_create(unsigned count, uint32_t size)
{
    struct hg_message_queue *queues = hg_zeroed(count * sizeof *queues);
    for (unsigned i = 0; i < count; i++) {
        queues[i].bytes = hg_zeroed(size);
        queues[i].size = size;
    }
    return queues;
}

void hg_message_queues_free(struct hg_message_queue *queues, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        hg_release_zeroed(queues[i].bytes, queues[i].size);
    hg_release_zeroed(queues, count * sizeof *queues);
}

void hg_message_queues_populate(struct hg_message_queue *queues, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        hg_populate(queues[i].bytes, queues[i].size);
}

uint64_t hg_message_queues_skipped(const struct hg_message_queue *queues, unsigned count)
{
    uint64_t skipped = 0;
    for (unsigned i = 0; i < count; i++)
        skipped += queues[i].skipped;
    return skipped;
}

static struct header *header_at(const struct hg_message_queue *queue, uint64_t position)
{
    return (struct header *)(queue->bytes + (position & (queue->size - 1)));
}

void *hg_message_reserve(struct hg_message_queue *queue, uint32_t length)
{
    uint64_t start = atomic_load_explicit(&queue->written, memory_order_relaxed);
    uint32_t size = RTE_ALIGN_CEIL((uint32_t)sizeof(struct header) + length, sizeof(struct header));
    uint32_t to_end = queue->size - (start & (queue->size - 1)), padding = size > to_end ? to_end : 0;
    uint64_t end = start + padding + size;
    if (end - queue->read_seen > queue->size)
        queue->read_seen = atomic_load_explicit(&queue->read, memory_order_acquire);
    if (end - queue->read_seen > queue->size) {
        queue->skipped++;
        return NULL;
    }
    if (padding)
        *header_at(queue, start) = (struct header){padding, 1};
    struct header *header = header_at(queue, start + padding);
    *header = (struct header){size, 0};
    queue->reserved = end;
    return header + 1;
}

void hg_message_send(struct hg_message_queue *queue)
{
    atomic_store_explicit(&queue->written, queue->reserved, memory_order_release);
}

void *hg_message_peek(struct hg_message_queue *queue)
{
    if (queue->read == atomic_load_explicit(&queue->written, memory_order_acquire))
        return NULL;
    /* Padding is always sent together with the message after it. */
    if (header_at(queue, queue->read)->is_padding)
        hg_message_release(queue);
    return header_at(queue, queue->read) + 1;
}

void hg_message_release(struct hg_message_queue *queue)
{
    uint64_t read = atomic_load_explicit(&queue->read, memory_order_relaxed);
    atomic_store_explicit(&queue->read, read + header_at(queue, read)->size, memory_order_release);
}
