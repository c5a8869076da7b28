/* The daemon's side of the wire: wraps a frame for an agent, whole or in pieces, on a TX lcore. */
#pragma once

#include <headgate/wire.h>

#include "buffer/pools.h"

/* An Ethernet header, padded in front to 16 bytes so that one store writes it. */
struct hg_wrapper {
    uint8_t padding[2];
    struct hg_wire_ethernet ethernet;
};

/* Puts the wrapper before the frame. Its padding lands in the buffer's headroom. */
static inline void hg_wrap(struct rte_mbuf *frame, const struct hg_wrapper *wrapper)
{
    uint8_t *start = hg_bytes(frame);
    hg_buffer_prepend(frame, sizeof wrapper->ethernet);
    memcpy(start - sizeof *wrapper, wrapper, sizeof *wrapper);
}

/* Tells the agent which pieces belong together. See struct hg_wire_piece. */
struct hg_piece_label {
    uint16_t stream, frame;
};

/*
 * Cuts a frame that is too long for the MTU, and wraps each piece. Returns the number of pieces, or 0, with
 * the frame untouched, if there are no buffers.
 */
unsigned hg_wrap_in_pieces(struct rte_mbuf *frame, const struct hg_wrapper *wrapper, unsigned mtu,
                           struct hg_piece_label label, const struct hg_pools *pools,
                           struct rte_mbuf *pieces[HG_MOST_PIECES]);
