#include "datapath/receive.h"

#include <rte_ethdev.h>

#include "base/text.h"
#include "port/interface.h"

/* How long input may wait for jumbo buffers to come back. After that, long frames are dropped. */
#define JUMBO_WAIT (50 * HG_MILLISECOND)

#define MIN_FREE_JUMBOS 512

/*
 * Drops oversize frames, and copies each chained or needlessly jumbo frame into one buffer of the right size.
 */
static __rte_noinline unsigned linearize_burst(struct hg_receiver *receiver, struct hg_input_queue *input,
                                               uint64_t now, struct rte_mbuf *frames[], unsigned count)
{
    uint32_t longest = HG_MAX_FRAME + (receiver->unwrapper ? sizeof(struct hg_wire_ethernet) : 0);
    /* The jumbo pool has no cache, so the originals go back to it together. */
    struct rte_mbuf *copied[HG_BURST];
    unsigned kept = 0, copied_count = 0;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        if (frame->pkt_len > longest) {
            receiver->dropped[HG_DROP_OVERSIZE]++;
            rte_pktmbuf_free(frame);
            continue;
        }
        if (frame->nb_segs > 1 || (input->port->receives_in_jumbos && frame->pkt_len <= HG_BUFFER_ROOM)) {
            copied[copied_count++] = frame;
            frame = hg_buffer_refit(&input->port->pools, frame);
        }
        if (!frame) {
            receiver->dropped[HG_DROP_NO_BUFFER]++;
            continue;
        }
        if (hg_buffer_cost(frame) > 1)
            receiver->long_frames_until = now + JUMBO_WAIT;
        frames[kept++] = frame;
    }
    rte_pktmbuf_free_bulk(copied, copied_count);
    *input->received += count - kept;
    return kept;
}

static unsigned unwrap(struct hg_receiver *receiver, struct hg_input_queue *input, uint64_t now,
                       struct rte_mbuf *frames[], unsigned count)
{
    receiver->unwrapper->now = now;
    struct hg_unwrapped unwrapped = hg_unwrap(receiver->unwrapper, input->port->mac, frames, count);
    *input->received += unwrapped.dropped;
    if (receiver->unwrapper->took_jumbo_at == now)
        receiver->long_frames_until = now + JUMBO_WAIT;
    return unwrapped.kept;
}

/* The jumbo buffers are few, and the later stages may hold them all before a ring is full. */
static inline bool waits_for_jumbos(const struct hg_receiver *receiver, const struct hg_port *port,
                                    uint64_t now)
{
    return unlikely(now < receiver->long_frames_until) &&
           rte_mempool_avail_count(port->pools.jumbo) < MIN_FREE_JUMBOS;
}

static __rte_always_inline struct hg_burst_read read_burst(struct hg_receiver *receiver,
                                                           struct hg_input_queue *input, uint64_t now,
                                                           struct rte_mbuf *frames[HG_BURST])
{
    const struct hg_port *port = input->port;
    unsigned taken = rte_eth_rx_burst(port->id, input->queue, frames, HG_BURST), kept = taken;
    if (!taken)
        return (struct hg_burst_read){0};

    if (receiver->stamps || receiver->by_time)
        hg_stamp_burst(port->clock, frames, taken);

    /* An order reads the headers of all the frames next, which fetches them as well. */
    const bool prefetches = !receiver->only_passes_on && !receiver->order;
    unsigned segments = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < taken; i++) {
        if (prefetches)
            rte_prefetch0(hg_bytes(frames[i]));
        segments |= frames[i]->nb_segs;
    }
    if (unlikely(segments > 1 || port->receives_in_jumbos || port->interface))
        kept = linearize_burst(receiver, input, now, frames, kept);
    if (receiver->unwrapper)
        kept = unwrap(receiver, input, now, frames, kept);
    *input->received += kept;
    return (struct hg_burst_read){taken, kept};
}

unsigned hg_receive(struct hg_receiver *receiver, struct hg_input_queue *input, uint64_t now,
                    struct rte_mbuf *frames[HG_BURST], unsigned *count)
{
    struct hg_burst_read read = {0};
    if (!waits_for_jumbos(receiver, input->port, now))
        read = read_burst(receiver, input, now, frames);
    *count = read.count;
    return read.taken;
}

static struct hg_burst_read read_for_order(void *context, unsigned queue, struct rte_mbuf *frames[HG_BURST])
{
    struct hg_receiver *receiver = context;
    return read_burst(receiver, &receiver->queues[queue], receiver->now, frames);
}

void hg_receiver_keep_order(struct hg_receiver *receiver, const struct hg_secret *secret,
                            struct hg_order_stats *stats)
{
    const struct hg_port_clock *clock = receiver->queues[0].port->clock;
    receiver->by_time = clock != NULL;
    for (unsigned i = 1; i < receiver->queue_count; i++)
        receiver->by_time &= receiver->queues[i].port->clock == clock;
    receiver->order = hg_order_create(&(struct hg_order_conf){.queue_count = receiver->queue_count,
                                                              .by_time = receiver->by_time,
                                                              .read = read_for_order,
                                                              .context = receiver,
                                                              .strays = receiver->strays,
                                                              .secret = *secret,
                                                              .stats = stats});
}

struct hg_ordered_burst hg_receive_in_order(struct hg_receiver *receiver, const struct hg_parser *parser,
                                            uint64_t now)
{
    /* All queues wait together, since one that gave nothing would seem to have been read to its end. */
    for (unsigned i = 0; i < receiver->queue_count; i++)
        if (waits_for_jumbos(receiver, receiver->queues[i].port, now))
            return (struct hg_ordered_burst){0};
    receiver->now = now;
    return hg_order_receive(receiver->order, parser, now);
}

void hg_receiver_expire(struct hg_receiver *receiver, uint64_t time)
{
    if (receiver->unwrapper)
        *receiver->queues[0].received += hg_unwrapper_expire(receiver->unwrapper, time);
}

bool hg_receiver_can_wait(const struct hg_receiver *receiver)
{
    for (const struct hg_input_queue *input = receiver->queues;
         input < receiver->queues + receiver->queue_count; input++)
        if (!input->port->interface || !hg_interface_has_room(input->port->interface, input->queue))
            return false;
    return true;
}
