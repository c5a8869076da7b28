/* Reads one of the queues of an order, and keeps track of how far it has been read. */
#pragma once

#include "buffer/pools.h"

struct hg_burst_read {
    unsigned taken; /* buffers that the port gave */
    unsigned count; /* frames that were left of them */
};

/* Reads one burst from the queue with this number. */
typedef struct hg_burst_read hg_read_fn(void *context, unsigned queue, struct rte_mbuf *frames[HG_BURST]);

struct hg_queue_reader {
    hg_read_fn *read;
    void *context;
    unsigned number;

    bool is_busy;          /* the last read did not reach the queue's end */
    uint64_t read_through; /* all that had arrived at this time has been read */
    uint64_t busy_since;
    unsigned busy_bursts;
};

/* Reads one burst. now must not be later than the present. */
static inline struct hg_burst_read hg_queue_read(struct hg_queue_reader *queue, uint64_t now,
                                                 struct rte_mbuf *frames[HG_BURST])
{
    /* A queue that gives fewer has been read to its end. Some drivers never give more than 32 at a time. */
    enum { SHORT_READ = 16 };
    /* A queue that has given this many bursts has given all that it held when they began. */
    enum { BURSTS_IN_A_QUEUE = 256 };

    struct hg_burst_read read = queue->read(queue->context, queue->number, frames);
    queue->is_busy = read.taken >= SHORT_READ;
    if (!queue->is_busy || ++queue->busy_bursts == BURSTS_IN_A_QUEUE) {
        queue->read_through = queue->is_busy ? queue->busy_since : now;
        queue->busy_since = now;
        queue->busy_bursts = 0;
    }
    return read;
}
