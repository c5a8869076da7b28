#include "queue/txq.h"

#include <rte_ethdev.h>

#include "base/text.h"

/* A port that takes nothing for this long has no link, or refuses that one frame and always will. */
#define TX_TIMEOUT HG_SECOND
#define URGENT_TX_TIMEOUT (20 * HG_MILLISECOND)

void hg_txq_send_urgent(struct hg_txq *txq, struct rte_mbuf *frame, uint64_t now)
{
    if (!txq->urgent_count)
        txq->urgent_since = now;
    txq->urgent[txq->urgent_count++] = frame;
}

static void flush_urgent(struct hg_txq *txq, uint64_t now)
{
    unsigned gone = rte_eth_tx_burst(txq->port, txq->queue, txq->urgent, (uint16_t)txq->urgent_count);
    if (gone)
        txq->urgent_since = now;
    else if (txq->urgent[0]->ol_flags & HG_TX_REFUSED || now - txq->urgent_since > URGENT_TX_TIMEOUT)
        rte_pktmbuf_free(txq->urgent[gone++]);
    txq->urgent_count -= gone;
    memmove(txq->urgent, txq->urgent + gone, txq->urgent_count * sizeof(struct rte_mbuf *));
}

/* Offers the backlog to the port, and counts what it takes. Returns the index of the first buffer left. */
static unsigned transmit(struct hg_txq *txq, struct hg_tx *tx)
{
    if (unlikely(txq->urgent_count))
        flush_urgent(txq, tx->now);
    unsigned at = txq->first, offered = RTE_MIN(txq->end - at, 4u * HG_BURST);
    unsigned end =
        at + (offered ? rte_eth_tx_burst(txq->port, txq->queue, txq->backlog + at, (uint16_t)offered) : 0);
    struct hg_sensor_stats *stats = tx->sensor_stats;
#pragma GCC unroll 4
    for (; at < end; at++) {
        struct hg_tx_record record = txq->records[at];
        stats[record.sensor].delivered += record.frames;
        stats[record.sensor].bytes += record.bytes;
    }
    return end;
}

/* Drops the frame at this index, with all its pieces. Returns the index after it. */
static unsigned drop_frame_at(struct hg_txq *txq, struct hg_tx *tx, unsigned at)
{
    tx->sensor_stats[txq->records[at].sensor].dropped[HG_GROUP_DROP_SEND_FAILED]++;
    if (tx->recorder) /* The frame is wrapped by now, and no longer shows its connection. */
        hg_skip_record(tx->recorder);
    do
        rte_pktmbuf_free(txq->backlog[at]);
    while (!txq->records[at++].frames);
    return at;
}

static void move_to_front(struct hg_txq *txq)
{
    unsigned count = txq->end - txq->first;
    memmove(txq->backlog, txq->backlog + txq->first, count * sizeof(struct rte_mbuf *));
    memmove(txq->records, txq->records + txq->first, count * sizeof txq->records[0]);
    memmove(txq->costs, txq->costs + txq->first, count);
    txq->first = 0;
    txq->end = count;
}

/*
 * Sends what the port takes, and updates the queue's load. Buffers from first_new on are not in the load yet.
 * They are added only if the port leaves them, which saves the work in the usual case.
 */
static unsigned flush_backlog(struct hg_txq *txq, struct hg_tx *tx, unsigned first_new)
{
    unsigned first = txq->first, left = transmit(txq, tx), taken = left - first;
    if (unlikely(left != txq->end) && txq->backlog[left]->ol_flags & HG_TX_REFUSED) {
        left = drop_frame_at(txq, tx, left);
        taken = left - first;
    }
    if (likely(taken || left == txq->end))
        txq->refusing_since = 0;
    else if (!txq->refusing_since)
        txq->refusing_since = tx->now;
    else if (tx->now - txq->refusing_since > TX_TIMEOUT)
        left = drop_frame_at(txq, tx, left);
    if (likely(left == txq->end)) {
        txq->first = txq->end = txq->admission.load = 0;
        return taken;
    }

    for (unsigned at = first; at < RTE_MIN(left, first_new); at++)
        txq->admission.load -= txq->costs[at];
    for (unsigned at = RTE_MAX(left, first_new); at < txq->end; at++) {
        txq->costs[at] = (uint8_t)hg_buffer_cost(txq->backlog[at]);
        txq->admission.load += txq->costs[at];
    }
    txq->first = left;
    if (left >= txq->end - left)
        move_to_front(txq);
    return taken;
}

unsigned hg_txq_flush(struct hg_txq *txq, struct hg_tx *tx)
{
    return flush_backlog(txq, tx, txq->end);
}

/* Adds whatever the sensor's kind makes of the frame. Returns the new end of the backlog. */
static __rte_noinline unsigned append_encapsulated(struct hg_txq *txq, struct hg_tx *tx,
                                                   struct rte_mbuf *frame, unsigned end)
{
    struct hg_tx_record record = {.bytes = frame->data_len, .sensor = hg_tag_sensor(frame), .frames = 1};
    const struct hg_encap *encap = &tx->encaps[record.sensor];
    unsigned count = encap->encapsulate(tx, encap, frame, txq->backlog + end);
    if (!count)
        hg_tx_drop(tx, frame, HG_GROUP_DROP_NO_BUFFER);
    for (unsigned i = 0; i < count; i++)
        txq->records[end + i] = i + 1 < count ? (struct hg_tx_record){.sensor = record.sensor} : record;
    return end + count;
}

void hg_txq_send(struct hg_txq *txq, struct hg_tx *tx, struct rte_mbuf *frames[], unsigned count)
{
    struct rte_mbuf *admitted[HG_MOST_ADMITTED];
    if (!hg_admission_is_open(&txq->admission, tx, count)) {
        count = hg_admit(&txq->admission, tx, frames, count, admitted);
        frames = admitted;
    }
    hg_tx_capture(tx, frames, count);

    const struct hg_encap *encaps = tx->encaps;
    unsigned first_new = txq->end;
    size_t end = first_new;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        uint8_t sensor = hg_tag_sensor(frame);
        uint16_t length = frame->data_len;
        const struct hg_encap *encap = &encaps[sensor];
        if (unlikely(length > encap->longest_wrapped)) {
            end = append_encapsulated(txq, tx, frame, (unsigned)end);
            continue;
        }
        hg_wrap(frame, &encap->wrapper);
        txq->backlog[end] = frame;
        txq->records[end++] = (struct hg_tx_record){.bytes = length, .sensor = sensor, .frames = 1};
    }
    txq->end = (unsigned)end;
    flush_backlog(txq, tx, first_new);
}
