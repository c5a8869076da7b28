/*
 * A real SYN looks like one of a flood until it is answered, and a sensor that misses the handshake ignores
 * the connection. The same goes for QUIC's first packet and a DNS query. So opening packets that a crowded
 * queue refuses wait here, as copies. Each lcore has its own parking table, and only that lcore may use it.
 */
#pragma once

#include "queue/tx.h"

#define HG_MOST_PARKED 3 /* of one connection: SYN, SYN-ACK and a repetition of either */

/* Returns an empty table, whose pages are touched only under overload. */
struct hg_parking *hg_parking_create(void);

void hg_parking_free(struct hg_parking *parking);

/* Returns whether any frame is parked. */
bool hg_parking_in_use(const struct hg_parking *parking);

enum hg_parked {
    HG_NOTHING_PARKED,
    HG_SYN_PARKED,
    HG_OPENING_PARKED, /* all that comes before the packet that establishes the connection */
};

/* Starts to fetch what the functions below will read for this frame. */
void hg_parking_prefetch(const struct hg_parking *parking, const struct rte_mbuf *frame);

/* What waits for this frame's connection. */
enum hg_parked hg_parking_state(const struct hg_parking *parking, const struct rte_mbuf *frame);

/* Copies the frame, evicting another connection if need be. A fourth is shed. The caller frees the frame. */
void hg_park(struct hg_tx *tx, const struct rte_mbuf *frame);

/* Returns how many frames waited for this one's connection. They are in parked, in order and tagged. */
unsigned hg_unpark(struct hg_tx *tx, const struct rte_mbuf *frame, struct rte_mbuf *parked[HG_MOST_PARKED]);

/* Sheds frames that have waited too long. Call it about every millisecond. */
void hg_parking_expire(struct hg_tx *tx);
