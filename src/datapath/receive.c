#include "datapath/receive.h"

#include <rte_ethdev.h>

#include "base/text.h"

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

unsigned hg_receive(struct hg_receiver *receiver, struct hg_input_queue *input, uint64_t now,
                    struct rte_mbuf *frames[HG_BURST], unsigned *count)
{
    const struct hg_port *port = input->port;
    *count = 0;
    /* The jumbo buffers are few, and the later stages may hold them all before a ring is full. */
    if (unlikely(now < receiver->long_frames_until) &&
        rte_mempool_avail_count(port->pools.jumbo) < MIN_FREE_JUMBOS)
        return 0;
    unsigned taken = rte_eth_rx_burst(port->id, input->queue, frames, HG_BURST), kept = taken;
    if (!taken)
        return 0;

    if (receiver->stamps)
        hg_stamp_burst(port->clock, frames, taken);

    unsigned segments = 0;
#pragma GCC unroll 4
    for (unsigned i = 0; i < taken; i++) {
        rte_prefetch0(hg_bytes(frames[i]));
        segments |= frames[i]->nb_segs;
    }
    if (unlikely(segments > 1 || port->receives_in_jumbos))
        kept = linearize_burst(receiver, input, now, frames, kept);
    if (receiver->unwrapper)
        kept = unwrap(receiver, input, now, frames, kept);
    *input->received += kept;
    *count = kept;
    return taken;
}

void hg_receiver_expire(struct hg_receiver *receiver, uint64_t time)
{
    if (receiver->unwrapper)
        *receiver->queues[0].received += hg_unwrapper_expire(receiver->unwrapper, time);
}
