/*
 * Nothing tells a real SYN from one of a flood until it is answered, and a sensor that misses the handshake
 * ignores the connection. So opening packets that a full queue has no place for wait here, as copies.
 */
#pragma once

#include "queue/tx.h"

#define HG_MOST_PARKED 3 /* of one connection: SYN, SYN-ACK and the first packet after them */

/* Release it with free. Its pages are touched only under overload. */
struct hg_parking *hg_parking_create(void);

bool hg_parking_in_use(const struct hg_parking *parking);

/* How many frames wait for this one's connection. */
unsigned hg_parking_count(const struct hg_parking *parking, const struct rte_mbuf *frame);

/* Takes the frame, and pushes out another connection's if need be. What does not fit is shed. */
void hg_park(struct hg_tx *tx, struct rte_mbuf *frame);

/* Returns how many frames waited for this one's connection. They are in parked, in order and tagged. */
unsigned hg_unpark(struct hg_tx *tx, const struct rte_mbuf *frame, struct rte_mbuf *parked[HG_MOST_PARKED]);

/* Called about every millisecond, sheds what has waited too long. */
void hg_parking_expire(struct hg_tx *tx);
