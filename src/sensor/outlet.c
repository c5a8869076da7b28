#include "sensor/outlet.h"

#include <rte_ethdev.h>

#include "base/text.h"

/* A port that takes nothing for this long has no link, or refuses that one frame and always will. */
#define PATIENCE HG_SECOND
#define URGENT_PATIENCE (20 * HG_MILLISECOND)

void hg_outlet_send_urgent(struct hg_outlet *outlet, struct rte_mbuf *frame, uint64_t now)
{
    if (!outlet->urgent_count)
        outlet->urgent_since = now;
    outlet->urgent[outlet->urgent_count++] = frame;
}

static void flush_urgent(struct hg_outlet *outlet, uint64_t now)
{
    unsigned gone =
        rte_eth_tx_burst(outlet->port, outlet->queue, outlet->urgent, (uint16_t)outlet->urgent_count);
    if (gone)
        outlet->urgent_since = now;
    else if (now - outlet->urgent_since > URGENT_PATIENCE)
        rte_pktmbuf_free(outlet->urgent[gone++]);
    outlet->urgent_count -= gone;
    memmove(outlet->urgent, outlet->urgent + gone, outlet->urgent_count * sizeof(struct rte_mbuf *));
}

/* Offers the backlog to the port, and counts what it takes. Returns the place of the first that is left. */
static unsigned transmit(struct hg_outlet *outlet, struct hg_sender *sender)
{
    if (unlikely(outlet->urgent_count))
        flush_urgent(outlet, sender->now);
    unsigned at = outlet->first, offered = RTE_MIN(outlet->end - at, 4u * HG_BURST);
    unsigned end =
        at + (offered ? rte_eth_tx_burst(outlet->port, outlet->queue, outlet->backlog + at, (uint16_t)offered)
                      : 0);
#pragma GCC unroll 4
    for (; at < end; at++) {
        struct hg_receipt receipt = outlet->receipts[at];
        sender->tallies[receipt.sensor].delivered += receipt.frames;
        sender->tallies[receipt.sensor].bytes += receipt.bytes;
    }
    return end;
}

/* Gives up on the frame at this place, with all its pieces. Returns the place after it. */
static unsigned abandon(struct hg_outlet *outlet, struct hg_sender *sender, unsigned at)
{
    sender->tallies[outlet->receipts[at].sensor].dropped[HG_GROUP_DROP_SEND_FAILED]++;
    do
        rte_pktmbuf_free(outlet->backlog[at]);
    while (!outlet->receipts[at++].frames);
    return at;
}

static void move_to_front(struct hg_outlet *outlet)
{
    unsigned count = outlet->end - outlet->first;
    memmove(outlet->backlog, outlet->backlog + outlet->first, count * sizeof(struct rte_mbuf *));
    memmove(outlet->receipts, outlet->receipts + outlet->first, count * sizeof outlet->receipts[0]);
    memmove(outlet->costs, outlet->costs + outlet->first, count);
    outlet->first = 0;
    outlet->end = count;
}

/* The backlog before weighed is in the gate's load. The rest is new, and is weighed only if it stays. */
static unsigned drain(struct hg_outlet *outlet, struct hg_sender *sender, unsigned weighed)
{
    unsigned first = outlet->first, left = transmit(outlet, sender), taken = left - first;
    if (likely(taken || left == outlet->end))
        outlet->refusing_since = 0;
    else if (!outlet->refusing_since)
        outlet->refusing_since = sender->now;
    else if (sender->now - outlet->refusing_since > PATIENCE)
        left = abandon(outlet, sender, left);
    if (likely(left == outlet->end)) {
        outlet->first = outlet->end = outlet->gate.load = 0;
        return taken;
    }

    for (unsigned at = first; at < RTE_MIN(left, weighed); at++)
        outlet->gate.load -= outlet->costs[at];
    for (unsigned at = RTE_MAX(left, weighed); at < outlet->end; at++) {
        outlet->costs[at] = (uint8_t)hg_buffer_cost(outlet->backlog[at]);
        outlet->gate.load += outlet->costs[at];
    }
    outlet->first = left;
    if (left >= outlet->end - left)
        move_to_front(outlet);
    return taken;
}

unsigned hg_outlet_flush(struct hg_outlet *outlet, struct hg_sender *sender)
{
    return drain(outlet, sender, outlet->end);
}

/* Adds whatever the sensor's kind makes of the frame. Returns the new end of the backlog. */
static __rte_noinline unsigned append_framed(struct hg_outlet *outlet, struct hg_sender *sender,
                                             struct rte_mbuf *frame, unsigned end)
{
    struct hg_receipt receipt = {.bytes = frame->data_len, .sensor = hg_tag_sensor(frame), .frames = 1};
    const struct hg_framing *framing = &sender->framings[receipt.sensor];
    unsigned count = framing->frame(sender, framing, frame, outlet->backlog + end);
    if (!count)
        hg_sender_drop(sender, frame, HG_GROUP_DROP_NO_BUFFER);
    for (unsigned i = 0; i < count; i++)
        outlet->receipts[end + i] = i + 1 < count ? (struct hg_receipt){.sensor = receipt.sensor} : receipt;
    return end + count;
}

void hg_outlet_send(struct hg_outlet *outlet, struct hg_sender *sender, struct rte_mbuf *frames[],
                    unsigned count)
{
    struct rte_mbuf *admitted[HG_MOST_ADMITTED];
    if (!hg_gate_is_open(&outlet->gate, sender, count)) {
        count = hg_gate_admit(&outlet->gate, sender, frames, count, admitted);
        frames = admitted;
    }

    const struct hg_framing *framings = sender->framings;
    unsigned weighed = outlet->end;
    size_t end = weighed;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        uint8_t sensor = hg_tag_sensor(frame);
        uint16_t length = frame->data_len;
        const struct hg_framing *framing = &framings[sensor];
        if (unlikely(length > framing->longest_wrapped)) {
            end = append_framed(outlet, sender, frame, (unsigned)end);
            continue;
        }
        /* One store, which also covers two bytes of headroom. */
        uint8_t *start = hg_bytes(frame);
        hg_buffer_prepend(frame, sizeof(struct hg_wire_ethernet));
        memcpy(start - sizeof framing->wrapper, framing->wrapper, sizeof framing->wrapper);
        outlet->backlog[end] = frame;
        outlet->receipts[end++] = (struct hg_receipt){.bytes = length, .sensor = sensor, .frames = 1};
    }
    outlet->end = (unsigned)end;
    drain(outlet, sender, weighed);
}
