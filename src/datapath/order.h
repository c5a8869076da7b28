/*
 * Reads the queues of several inputs as one, in the order of the wire. If one clock stamps them all, they are
 * merged by time. The sequencer then corrects what stamps cannot show: the kernel, for one, stamps a frame
 * only when its NIC's interrupt is served. Only the lcore that owns an order may call these functions.
 */
#pragma once

#include "base/text.h"
#include "datapath/sequencer.h"

/* How long a frame waits for what it answers. That is how far one leg may lag behind the other. */
#define HG_ORDER_WAIT (7 * HG_MILLISECOND)

struct hg_burst_read {
    unsigned taken; /* buffers that the port gave */
    unsigned count; /* frames that were left of them */
};

/* Reads one burst from the queue with this number. */
typedef struct hg_burst_read hg_read_fn(void *context, unsigned queue, struct rte_mbuf *frames[HG_BURST]);

struct hg_order_conf {
    unsigned queue_count;
    bool by_time; /* every frame has a stamp, by one clock */
    hg_read_fn *read;
    void *context;
    struct hg_secret secret;
    struct hg_order_stats *stats;
};

struct hg_order *hg_order_create(const struct hg_order_conf *conf);

/* Frees the order, but no frame. It may be NULL. */
void hg_order_destroy(struct hg_order *order);

/* Returns up to a burst of frames. It returns 0 only if it has none that may go on, and has read every queue.
 */
unsigned hg_order_receive(struct hg_order *order, const struct hg_parser *parser, uint64_t now,
                          struct rte_mbuf *frames[HG_BURST]);

/* The same for a stop: it reads nothing and lets nothing wait. It returns 0 once it holds no frame. */
unsigned hg_order_drain(struct hg_order *order, const struct hg_parser *parser,
                        struct rte_mbuf *frames[HG_BURST]);
