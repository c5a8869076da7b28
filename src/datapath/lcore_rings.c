#include "datapath/lcore.h"

#define LONGEST_WAIT (20 * HG_MICROSECOND)

static_assert(RTE_MAX_LCORE <= UINT8_MAX + 1, "an lcore's index is one byte");

static void remember_congested(struct hg_congested_rings *congested, const struct rte_ring *ring)
{
    for (unsigned i = 0; i < congested->count; i++)
        if (congested->rings[i] == ring)
            return;
    congested->rings[congested->count++] = ring;
}

bool hg_still_congested(struct hg_congested_rings *congested)
{
    while (congested->count &&
           rte_ring_count(congested->rings[congested->count - 1]) <= HG_LCORE_RING_WATERMARK)
        congested->count--;
    return congested->count != 0;
}

/* Returns how many frames went in, and sets *depth to how many the ring held before. */
static unsigned enqueue(struct rte_ring *ring, struct hg_congested_rings *congested,
                        struct rte_mbuf *frames[], unsigned count, unsigned *depth)
{
    unsigned room, pushed = rte_ring_enqueue_burst(ring, (void *const *)frames, count, &room);
    *depth = HG_LCORE_RING_SLOTS - room - pushed;
    if (unlikely(*depth + pushed > HG_LCORE_RING_WATERMARK))
        remember_congested(congested, ring);
    return pushed;
}

static void enqueue_unclassified(struct hg_lcore *lcore, struct hg_handover *handover, struct rte_ring *ring,
                                 unsigned owner, struct rte_mbuf *frames[], unsigned count)
{
    unsigned kept = count, depth;
    if (unlikely(handover->was_crowded[owner]))
        kept = hg_shed_heavy_pairs(&handover->heavy_pairs[owner], &lcore->worker, rte_ring_count(ring),
                                   handover->count, frames, count);
    else
        hg_inbox_has_room(&handover->heavy_pairs[owner]);
    handover->count += count;
    if (!lcore->dataplane->roles.pipeline)
        lcore->stats.handed_over += kept;
    for (unsigned i = enqueue(ring, &handover->outgoing.congested, frames, kept, &depth); i < kept; i++)
        hg_worker_drop(&lcore->worker, frames[i], HG_DROP_QUEUE_FULL);
    /* Behind a single worker every pair waits for the same one, and the input may as well hold the frames. */
    handover->was_crowded[owner] = depth > HG_CROWDED_INBOX && lcore->dataplane->roles.workers > 1;
}

static void enqueue_to_inbox(void *context, unsigned owner, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    enqueue_unclassified(lcore, &lcore->to_inboxes, lcore->dataplane->inboxes[owner], owner, frames, count);
}

static void enqueue_strays(void *context, unsigned reader, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    enqueue_unclassified(lcore, &lcore->to_stray_rings, lcore->dataplane->stray_rings[reader], reader, frames,
                         count);
}

static void enqueue_to_outbox(void *context, unsigned index, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    struct rte_ring *outbox = lcore->dataplane->outboxes[index];
    unsigned depth;
    for (unsigned i = enqueue(outbox, &lcore->to_outboxes.congested, frames, count, &depth); i < count; i++)
        hg_tx_drop(&lcore->tx, frames[i], HG_GROUP_DROP_QUEUE_FULL);
}

static void flush(struct hg_lcore *lcore, struct hg_outgoing *outgoing, hg_batch_fn *send)
{
    for (unsigned i = 0; i < outgoing->used_count; i++) {
        struct hg_outgoing_batch *batch = &outgoing->by_lcore[outgoing->used[i]];
        send(lcore, outgoing->used[i], batch->frames, batch->count);
        batch->count = 0;
    }
    outgoing->total = outgoing->used_count = 0;
}

/* Returns whether it is time to flush. */
static bool keep(struct hg_lcore *lcore, struct hg_outgoing *outgoing, unsigned index,
                 struct rte_mbuf *const frames[], unsigned count)
{
    struct hg_outgoing_batch *batch = &outgoing->by_lcore[index];
    if (!outgoing->total)
        outgoing->since = lcore->worker.now;
    if (!batch->count && count)
        outgoing->used[outgoing->used_count++] = (uint8_t)index;
    memcpy(batch->frames + batch->count, frames, count * sizeof(struct rte_mbuf *));
    batch->count += count;
    outgoing->total += count;
    lcore->frames_sent_away += count;
    return outgoing->total >= lcore->outgoing_limit;
}

void hg_hand_over(void *context, unsigned owner, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    if (keep(lcore, &lcore->to_inboxes.outgoing, owner, frames, count))
        flush(lcore, &lcore->to_inboxes.outgoing, enqueue_to_inbox);
}

void hg_hand_over_strays(void *context, unsigned reader, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    if (keep(lcore, &lcore->to_stray_rings.outgoing, reader, frames, count))
        flush(lcore, &lcore->to_stray_rings.outgoing, enqueue_strays);
}

void hg_send_to_outbox(struct hg_lcore *lcore, unsigned index, struct rte_mbuf *frames[], unsigned count)
{
    if (keep(lcore, &lcore->to_outboxes, index, frames, count))
        flush(lcore, &lcore->to_outboxes, enqueue_to_outbox);
}

void hg_flush_outgoing(struct hg_lcore *lcore, bool more_waiting)
{
    uint64_t now = lcore->worker.now, longest = more_waiting ? LONGEST_WAIT : 0;
    if (now - lcore->to_stray_rings.outgoing.since >= longest)
        flush(lcore, &lcore->to_stray_rings.outgoing, enqueue_strays);
    if (now - lcore->to_inboxes.outgoing.since >= longest)
        flush(lcore, &lcore->to_inboxes.outgoing, enqueue_to_inbox);
    if (now - lcore->to_outboxes.since >= longest)
        flush(lcore, &lcore->to_outboxes, enqueue_to_outbox);
}

unsigned hg_take_incoming(struct hg_incoming *incoming, struct rte_ring *ring, unsigned uses,
                          struct rte_mbuf ***frames)
{
    if (incoming->first == incoming->end) {
        incoming->first = 0;
        incoming->end = rte_ring_sc_dequeue_burst(ring, (void **)incoming->frames, HG_LCORE_RING_BATCH, NULL);
    }
    unsigned left = incoming->end - incoming->first, count = RTE_MIN(left, (unsigned)HG_BURST);
    *frames = incoming->frames + incoming->first;
    incoming->first += count;
    if (count)
        hg_fetch_frames(*frames, count, RTE_MIN(left - count, (unsigned)HG_BURST), uses);
    return count;
}
