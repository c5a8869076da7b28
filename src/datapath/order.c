#include "datapath/order.h"

#include <stdlib.h>

#include "buffer/arrival.h"

/* A queue that gives fewer has been read to its end. Some drivers never give more than 32 at a time. */
#define SHORT_READ 16

/* A queue that has given this many bursts has given all that it held when they began, however busy it is. */
#define BURSTS_IN_A_QUEUE 256

/* A burst that has been passed over this often goes on, since its clock must have been set back. */
#define MOST_TURNS_PASSED_OVER 1024

/* Bounds the time of one call, when all that is read has to wait or is not for the sensors. */
#define MOST_TURNS 128

/* Waiting and merging leave parts of bursts, and a part costs the later passes nearly as much as a whole. */
#define TURNS_TO_FILL 3

struct queue {
    uint64_t read_through; /* all that had arrived at this time has been read */
    uint64_t busy_since;
    unsigned busy_bursts;

    /* For merging. The reads of all queues are numbered together. */
    uint64_t burst_read, ended_read; /* the read that gave the burst, and the last that reached the end */
    unsigned first, end, turns_passed_over;
    struct rte_mbuf *burst[HG_BURST];
    uint64_t times[HG_BURST];
};

struct hg_order {
    struct hg_order_conf conf;
    struct hg_sequencer *sequencer;
    uint64_t reads;
    unsigned next_queue;
    struct queue queues[];
};

struct hg_order *hg_order_create(const struct hg_order_conf *conf)
{
    struct hg_order *order = hg_need(calloc(1, sizeof *order + conf->queue_count * sizeof(struct queue)));
    order->conf = *conf;
    order->sequencer = hg_sequencer_create(&conf->secret, conf->stats);
    return order;
}

void hg_order_destroy(struct hg_order *order)
{
    if (order)
        hg_sequencer_destroy(order->sequencer);
    free(order);
}

static struct hg_burst_read read_queue(struct hg_order *order, unsigned number, uint64_t now,
                                       struct rte_mbuf *frames[HG_BURST])
{
    struct queue *queue = &order->queues[number];
    struct hg_burst_read read = order->conf.read(order->conf.context, number, frames);
    queue->burst_read = ++order->reads;
    if (read.taken < SHORT_READ) {
        queue->ended_read = order->reads;
        queue->read_through = queue->busy_since = now;
        queue->busy_bursts = 0;
    } else if (++queue->busy_bursts == BURSTS_IN_A_QUEUE) {
        queue->read_through = queue->busy_since;
        queue->busy_since = now;
        queue->busy_bursts = 0;
    }
    return read;
}

/* Reads the queues in turn until one gives something. */
static struct hg_burst_read read_any(struct hg_order *order, uint64_t now, struct rte_mbuf *frames[HG_BURST])
{
    struct hg_burst_read read = {0};
    for (unsigned i = 0; i < order->conf.queue_count && !read.taken; i++) {
        read = read_queue(order, order->next_queue, now, frames);
        if (++order->next_queue == order->conf.queue_count)
            order->next_queue = 0;
    }
    return read;
}

static unsigned refill_bursts(struct hg_order *order, uint64_t now)
{
    unsigned taken = 0;
    for (unsigned number = 0; number < order->conf.queue_count; number++) {
        struct queue *queue = &order->queues[number];
        if (queue->first == queue->end) {
            struct hg_burst_read read = read_queue(order, number, now, queue->burst);
            taken += read.taken;
            queue->first = queue->turns_passed_over = 0;
            queue->end = read.count;
            for (unsigned i = 0; i < read.count; i++)
                queue->times[i] = hg_arrived_at(queue->burst[i]);
        } else if (++queue->turns_passed_over == MOST_TURNS_PASSED_OVER) {
            memset(queue->times, 0, sizeof queue->times);
        }
    }
    return taken;
}

/*
 * The queue whose next frame is the earliest, or NULL if a queue without a burst may hold an earlier one. It
 * cannot if it was found at its end after that frame was read.
 */
static inline struct queue *earliest_queue(struct hg_order *order, bool stopping)
{
    struct queue *earliest = NULL;
    uint64_t time = UINT64_MAX, all_ended = UINT64_MAX;
    for (struct queue *queue = order->queues; queue < order->queues + order->conf.queue_count; queue++) {
        if (queue->first == queue->end) {
            all_ended = RTE_MIN(all_ended, queue->ended_read);
        } else if (queue->times[queue->first] < time) {
            time = queue->times[queue->first];
            earliest = queue;
        }
    }
    return earliest && (stopping || earliest->burst_read < all_ended) ? earliest : NULL;
}

/* Merges for as long as both have frames. Which is the earlier is a matter of chance, so it does not branch
 * on that. */
static unsigned merge_two(struct queue *one, struct queue *other, struct rte_mbuf *frames[HG_BURST])
{
    size_t count = 0, i = one->first, j = other->first;
    for (; count < HG_BURST && i < one->end && j < other->end; count++) {
        size_t from_other = other->times[j] < one->times[i];
        struct rte_mbuf *const heads[] = {one->burst[i], other->burst[j]};
        frames[count] = heads[from_other];
        i += 1 - from_other;
        j += from_other;
    }
    one->first = (unsigned)i;
    other->first = (unsigned)j;
    return (unsigned)count;
}

static unsigned merge(struct hg_order *order, bool stopping, struct rte_mbuf *frames[HG_BURST])
{
    unsigned count =
        order->conf.queue_count == 2 ? merge_two(&order->queues[0], &order->queues[1], frames) : 0;
    for (struct queue *queue; count < HG_BURST && (queue = earliest_queue(order, stopping));)
        frames[count++] = queue->burst[queue->first++];
    return count;
}

/* Waiting counts only as far as every queue has been read, so that an lcore's own delays end no wait. */
static void expire(struct hg_order *order)
{
    uint64_t through = UINT64_MAX;
    for (unsigned i = 0; i < order->conf.queue_count; i++)
        through = RTE_MIN(through, order->queues[i].read_through);
    hg_sequencer_expire(order->sequencer, through > HG_ORDER_WAIT ? through - HG_ORDER_WAIT : 0);
}

unsigned hg_order_receive(struct hg_order *order, const struct hg_parser *parser, uint64_t now,
                          struct rte_mbuf *frames[HG_BURST])
{
    for (unsigned turn = 0; turn < MOST_TURNS; turn++) {
        unsigned ready = hg_sequencer_ready(order->sequencer);
        if (ready >= HG_BURST || (ready && turn >= TURNS_TO_FILL))
            break;
        struct hg_burst_read read;
        if (order->conf.by_time) {
            read.taken = refill_bursts(order, now);
            read.count = merge(order, false, frames);
        } else {
            read = read_any(order, now, frames);
        }
        hg_sequencer_add(order->sequencer, parser, frames, read.count, now);
        expire(order);
        if (!read.taken && !read.count)
            break;
    }
    return hg_sequencer_take(order->sequencer, frames);
}

unsigned hg_order_drain(struct hg_order *order, const struct hg_parser *parser,
                        struct rte_mbuf *frames[HG_BURST])
{
    unsigned count;
    while (!(count = hg_sequencer_take(order->sequencer, frames)) && (count = merge(order, true, frames)))
        hg_sequencer_add(order->sequencer, parser, frames, count, 0);
    if (count)
        return count;
    hg_sequencer_expire(order->sequencer, UINT64_MAX);
    return hg_sequencer_take(order->sequencer, frames);
}
