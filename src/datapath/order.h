/*
 * Reads the queues of several inputs as one, in the order of the wire. If one clock stamps them all, they are
 * merged by time. The sequencer then corrects what stamps cannot show: the kernel, for one, stamps a frame
 * only when its NIC's interrupt is served. Only the lcore that owns an order may call these functions.
 */
#pragma once

#include "base/text.h"
#include "datapath/queue_reader.h"
#include "datapath/sequencer.h"
#include "datapath/strays.h"

/* How long a frame waits for what it answers. That is how far one leg may lag behind the other. */
#define HG_ORDER_WAIT (7 * HG_MILLISECOND)

struct hg_order_conf {
    unsigned queue_count;
    bool by_time; /* every frame has a stamp, by one clock */
    hg_read_fn *read;
    void *context;
    struct hg_strays *strays; /* NULL if this lcore reads all the queues of the inputs */
    struct hg_secret secret;
    struct hg_order_stats *stats;
};

struct hg_order *hg_order_create(const struct hg_order_conf *conf);

/* Frees the order, but no frame. It may be NULL. */
void hg_order_destroy(struct hg_order *order);

/*
 * Gives up to a burst of frames, in arrays that last until the next call. The count is 0 if it has read
 * every queue and has no frame that may go on, or after many bursts of which none could.
 */
struct hg_ordered_burst hg_order_receive(struct hg_order *order, const struct hg_parser *parser,
                                         uint64_t now);

/* The same for a stop: it reads no input and lets nothing wait. The count is 0 once it holds no frame. */
struct hg_ordered_burst hg_order_drain(struct hg_order *order, const struct hg_parser *parser);
