/* The receive stage: whole frames, as they were on the mirrored wire, from one lcore's input queues. */
#pragma once

#include "datapath/order.h"
#include "port/port.h"
#include "wire/unwrap.h"

struct hg_input_queue {
    const struct hg_port *port;
    uint16_t queue;
    uint64_t *received; /* its port's, in the lcore's block of counters */
};

struct hg_receiver {
    struct hg_unwrapper *unwrapper; /* in an agent */
    uint64_t *dropped;              /* by enum hg_input_drop, in the lcore's block of counters */
    uint64_t long_frames_until;     /* until then, check the jumbo pool before each burst */
    bool stamps;                    /* the snapshot needs arrival times */
    bool only_passes_on;            /* the lcore may hand frames over without reading their bytes */
    unsigned queue_count, next_queue;
    struct hg_input_queue *queues;

    struct hg_order *order;   /* NULL if the queues are all of one input */
    struct hg_strays *strays; /* NULL unless other lcores order the same inputs */
    bool by_time;             /* the order merges them by their stamps */
    uint64_t now;             /* of the order's reads */
};

/*
 * Reads one burst, and returns how many buffers the port gave. It leaves *count whole frames in frames, and
 * counts those that it drops. Only the lcore that owns the receiver may call it.
 */
unsigned hg_receive(struct hg_receiver *receiver, struct hg_input_queue *input, uint64_t now,
                    struct rte_mbuf *frames[HG_BURST], unsigned *count);

/* Gives the receiver an order, once it has the queues of several inputs. Call it before the lcore starts. */
void hg_receiver_keep_order(struct hg_receiver *receiver, const struct hg_secret *secret,
                            struct hg_order_stats *stats);

/* As hg_order_receive, for all the queues of a receiver that has an order. */
struct hg_ordered_burst hg_receive_in_order(struct hg_receiver *receiver, const struct hg_parser *parser,
                                            uint64_t now);

/* Drops and counts the frames whose pieces are overdue at this time. Only the owning lcore may call it. */
void hg_receiver_expire(struct hg_receiver *receiver, uint64_t time);

static inline bool hg_receiver_reads_interfaces(const struct hg_receiver *receiver)
{
    return receiver->queue_count && receiver->queues[0].port->interface;
}

/* Returns whether every queue is that of a kernel interface, and has room for more frames. */
bool hg_receiver_can_wait(const struct hg_receiver *receiver);
