/* Gets tagged frames to the lcore that serves their sensor, and there into its ring or its port. */
#include "datapath/lcore.h"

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

/* Returns how many frames went in, and sets *depth to how many the ring then holds. */
static unsigned enqueue_to_lcore(struct rte_ring *ring, struct hg_congested_rings *congested,
                                 struct rte_mbuf *frames[], unsigned count, unsigned *depth)
{
    unsigned room, pushed = rte_ring_enqueue_burst(ring, (void *const *)frames, count, &room);
    *depth = HG_LCORE_RING_SLOTS - room;
    if (unlikely(*depth > HG_LCORE_RING_WATERMARK))
        remember_congested(congested, ring);
    return pushed;
}

void hg_hand_over(void *context, unsigned owner, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    struct rte_ring *inbox = lcore->dataplane->inboxes[owner];
    unsigned kept = count, depth;
    if (unlikely(lcore->inbox_was_crowded[owner]))
        kept = hg_shed_heavy_pairs(&lcore->heavy_pairs[owner], &lcore->worker, rte_ring_count(inbox),
                                   lcore->handed_over, frames, count);
    else
        hg_inbox_has_room(&lcore->heavy_pairs[owner]);
    lcore->handed_over += count;
    if (!lcore->dataplane->roles.pipeline)
        lcore->stats.handed_over += kept;
    for (unsigned i = enqueue_to_lcore(inbox, &lcore->congested_inboxes, frames, kept, &depth); i < kept; i++)
        hg_worker_drop(&lcore->worker, frames[i], HG_DROP_QUEUE_FULL);
    /* Behind a single worker, every pair waits for the same one, and the input may as well hold the frames.
     */
    lcore->inbox_was_crowded[owner] = depth > HG_CROWDED_INBOX && lcore->dataplane->roles.workers > 1;
}

static void send_to_next_hop(void *context, unsigned next_hop, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    if (next_hop < HG_PORT_DESTINATIONS) {
        hg_send_to_slot(lcore, next_hop, frames, count);
    } else if (next_hop < HG_DESTINATIONS) {
        hg_txq_send(lcore->txq_of_port[next_hop - HG_PORT_DESTINATIONS], &lcore->tx, frames, count);
    } else {
        struct rte_ring *outbox = lcore->dataplane->outboxes[next_hop - HG_DESTINATIONS];
        unsigned depth, pushed = enqueue_to_lcore(outbox, &lcore->congested_outboxes, frames, count, &depth);
        for (unsigned i = pushed; i < count; i++)
            hg_tx_drop(&lcore->tx, frames[i], HG_GROUP_DROP_QUEUE_FULL);
    }
}

void hg_transmit(void *context, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    if (lcore->only_next_hop >= 0) {
        send_to_next_hop(lcore, (unsigned)lcore->only_next_hop, frames, count);
    } else if (snapshot->only_destination >= 0) {
        send_to_next_hop(lcore, lcore->next_hop_of[snapshot->only_destination], frames, count);
    } else {
        for (unsigned i = 0; i < count; i++)
            hg_batches_add(&lcore->batches,
                           lcore->next_hop_of[snapshot->destinations[hg_tag_sensor(frames[i])]], frames[i]);
        hg_batches_flush(&lcore->batches, send_to_next_hop, lcore);
    }
}

unsigned hg_flush_txqs(struct hg_lcore *lcore)
{
    unsigned moved = 0;
    for (unsigned i = 0; i < lcore->txq_count; i++) {
        struct hg_txq *txq = lcore->txqs[i];
        void *probe;
        while (lcore->urgent[i] && txq->urgent_count < HG_URGENT_SLOTS &&
               rte_ring_sc_dequeue(lcore->urgent[i], &probe) == 0)
            hg_txq_send_urgent(txq, probe, lcore->tx.now);
        if (!hg_txq_is_empty(txq))
            moved += hg_txq_flush(txq, &lcore->tx);
    }
    return moved;
}
