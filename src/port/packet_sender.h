/* Sends frames out of a kernel interface, through a packet socket. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_mbuf.h>

struct hg_packet_sender {
    int socket;              /* the control thread binds it to the interface */
    atomic_bool has_carrier; /* the control thread keeps it up to date */
};

/*
 * Opens the socket. Frames that bypass the qdisc are not shown to the interface's readers, so headgate never
 * reads its own. Returns 0, or -1 with errno.
 */
int hg_packet_sender_open(struct hg_packet_sender *sender, bool uses_qdisc);

/*
 * Returns how many of the frames it sent, without waiting. The caller still owns them all. If the next one
 * can never be sent, it gets the flag HG_TX_REFUSED. Only one thread may use a sender.
 */
unsigned hg_packet_sender_send(const struct hg_packet_sender *sender, struct rte_mbuf *const frames[],
                               unsigned count);
