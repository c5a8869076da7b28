/* One transmit queue of a port, with a backlog for what it does not take at once. One lcore owns it. */
#pragma once

#include "queue/admission.h"

#define HG_BACKLOG_SLOTS (2 * (HG_DEEPEST_QUEUE + HG_MOST_ADMITTED * HG_MOST_PIECES))
#define HG_URGENT_SLOTS 64

/* What to count once the port has taken a buffer. The driver may have freed the buffer by then. */
struct hg_tx_record {
    uint16_t bytes;
    uint8_t sensor;
    uint8_t frames; /* 1, or 0 for a piece that is not the last */
};

struct hg_txq {
    uint16_t port, queue;
    struct hg_admission admission;
    unsigned first, end;     /* of the backlog; all between them counts in admission.load */
    uint64_t refusing_since; /* 0 while the port takes something of what it is offered */

    unsigned urgent_count;
    uint64_t urgent_since;
    struct rte_mbuf *urgent[HG_URGENT_SLOTS];

    struct rte_mbuf *backlog[HG_BACKLOG_SLOTS];
    struct hg_tx_record records[HG_BACKLOG_SLOTS];
    uint8_t costs[HG_BACKLOG_SLOTS];
};

/* Takes up to a burst of frames for sensors behind the port, and sends, queues, parks or drops each. */
void hg_txq_send(struct hg_txq *txq, struct hg_tx *tx, struct rte_mbuf *frames[], unsigned count);

/* Takes a control frame, which goes before the backlog and is in no count. There must be a slot free. */
void hg_txq_send_urgent(struct hg_txq *txq, struct rte_mbuf *frame, uint64_t now);

static inline bool hg_txq_is_empty(const struct hg_txq *txq)
{
    return !txq->end && !txq->urgent_count;
}

/* Offers the port what waits. Returns how many buffers it took, or refused for good. */
unsigned hg_txq_flush(struct hg_txq *txq, struct hg_tx *tx);
