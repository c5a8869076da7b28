/* Gets tagged frames to the lcore that serves their sensor, and there into its ring or its port. */
#include "datapath/lcore.h"

static void send_to_next_hop(void *context, unsigned next_hop, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    if (next_hop < HG_PORT_DESTINATIONS) {
        hg_send_to_slot(lcore, next_hop, frames, count);
    } else if (next_hop < HG_DESTINATIONS) {
        hg_txq_send(lcore->txq_of_port[next_hop - HG_PORT_DESTINATIONS], &lcore->tx, frames, count);
    } else {
        hg_send_to_outbox(lcore, next_hop - HG_DESTINATIONS, frames, count);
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
