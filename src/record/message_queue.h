/* A bounded queue of messages of any length, from one lcore to one other thread. Neither ever waits. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include <rte_common.h>

struct hg_message_queue {
    uint8_t *bytes;
    uint32_t size;

    /* The producer's. Positions count bytes since the start. */
    _Atomic uint64_t written __rte_cache_aligned;
    uint64_t reserved, read_seen;
    uint64_t skipped __rte_cache_aligned; /* messages that it did not send; any thread may read this */

    _Atomic uint64_t read __rte_cache_aligned;
};

/* Returns count empty queues. size is a power of two. Their memory is made as it is first used. */
struct hg_message_queue *hg_message_queues_create(unsigned count, uint32_t size);

/* Frees queues that neither side uses any more. */
void hg_message_queues_free(struct hg_message_queue *queues, unsigned count);

/* Makes all their memory now, so that no lcore waits for a page. It is slow, and any thread may call it. */
void hg_message_queues_populate(struct hg_message_queue *queues, unsigned count);

/* Returns how many messages these queues have skipped. Any thread may call it. */
uint64_t hg_message_queues_skipped(const struct hg_message_queue *queues, unsigned count);

/* For the producer: returns room to fill and then send, or counts the message as skipped and returns NULL. */
void *hg_message_reserve(struct hg_message_queue *queue, uint32_t length);
void hg_message_send(struct hg_message_queue *queue);

/* For the consumer: returns the oldest message, or NULL. It stays in the queue until it is released. */
void *hg_message_peek(struct hg_message_queue *queue);
void hg_message_release(struct hg_message_queue *queue);
