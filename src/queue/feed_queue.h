/*
 * The primary's side of a feed: a queue of copied frames in shared memory, which one lcore writes. Of all
 * that memory it reads only the reader's cursor, and it follows that only between the oldest and the newest
 * record.
 */
#pragma once

#include <headgate/feed.h>

#include "queue/admission.h"

struct hg_feed_reader {
    const struct hg_feed_cursor *cursor;
    int socket; /* for waking it */
};

struct hg_feed_queue {
    struct hg_feed_header *header;
    int memory; /* the descriptor that readers map */
    uint32_t size;

    /* Where each unread record starts, and the next one will, by its number. No reader can see this. */
    uint32_t *offsets, offsets_mask;
    /* Numbers of records, in rising order. The reader does not know yet of those from published on. */
    _Atomic uint64_t read, published, written;
    struct hg_admission admission;

    const struct hg_feed_reader *_Atomic reader; /* NULL while there is none */
    uint64_t woken_for;                          /* how many records were published at the last wake-up */
    uint64_t next_wake_up, bytes_since_wake_up;

    uint64_t lost_before; /* what its sensor had lost before it got this queue; for the control thread */
};

/* Returns an empty queue for size bytes of records, or NULL on error. A large one takes long. */
struct hg_feed_queue *hg_feed_queue_create(uint32_t size, struct hg_error *error);

/* Frees a queue that no lcore uses any more. A reader that has mapped it can still read it to its end. */
void hg_feed_queue_destroy(struct hg_feed_queue *queue);

/*
 * Takes up to a burst of frames for the queue's sensor, and copies, parks or drops each. While
 * tx->more_waiting is set it gathers several bursts, so the owning lcore must then call hg_feed_queue_flush.
 */
void hg_feed_queue_send(struct hg_feed_queue *queue, struct hg_tx *tx, struct rte_mbuf *frames[],
                        unsigned count);

/* Publishes the gathered records, and wakes a reader that waits for them. For the owning lcore. */
void hg_feed_queue_flush(struct hg_feed_queue *queue, const struct hg_tx *tx);

/* Frees the room of the records that have been read. The owning lcore calls it about every millisecond. */
void hg_feed_queue_reclaim(struct hg_feed_queue *queue);

/* Fills in where a new reader starts. For the control thread, once the last reader has been released. */
void hg_feed_queue_describe(const struct hg_feed_queue *queue, struct hg_feed_message *offer);

/*
 * Takes the last position of a reader that has left, so that the next one goes on from there. The control
 * thread calls it after it has set the queue's reader to NULL, and the lcore has passed a quiescent state.
 */
void hg_feed_queue_release(struct hg_feed_queue *queue, const struct hg_feed_reader *reader);

/* Returns how many records wait. Any thread may call it. */
static inline uint64_t hg_feed_queue_unread(const struct hg_feed_queue *queue)
{
    uint64_t read = queue->read;
    return queue->written - read;
}
