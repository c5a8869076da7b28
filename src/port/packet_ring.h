/* Reads a kernel interface, through a packet socket and its ring in shared memory. */
#pragma once

#include <stdatomic.h>

#include "buffer/pools.h"

/* What outlasts the rings of one RX queue. */
struct hg_packet_reader {
    struct hg_pools pools;
    atomic_uint mtu; /* the control thread keeps it up to date */
    uint64_t bytes;
    uint64_t lost; /* long frames for which the kernel or the pool had no room */
};

/*
 * Opens a ring on an interface. It takes no frame until it gets a filter. With cuts_udp, the kernel is asked
 * to describe each frame that it has joined. Returns NULL with errno on error.
 */
struct hg_packet_ring *hg_packet_ring_open(int interface, unsigned frames, bool cuts_udp);

int hg_packet_ring_socket(const struct hg_packet_ring *ring);

/*
 * Returns up to room frames as they were on the wire, each in one buffer and stamped. A frame that is too
 * long for a jumbo buffer is cut to that, which leaves it longer than HG_MAX_FRAME. One thread may read a
 * ring.
 */
unsigned hg_packet_ring_read(struct hg_packet_ring *ring, struct hg_packet_reader *reader,
                             struct rte_mbuf *frames[], unsigned room);

/* How many frames found the ring full since the last call. Any one thread may call it. */
unsigned hg_packet_ring_take_drops(struct hg_packet_ring *ring);

/*
 * Whether hg_packet_ring_take_drops has seen the kernel drop a frame for which there was room. Under cuts_udp
 * it drops the joined frames that it cannot describe, such as SCTP, and many versions then drop all that
 * follow.
 */
bool hg_packet_ring_dropped_with_room(const struct hg_packet_ring *ring);

/* Nobody may read the ring any more. */
void hg_packet_ring_close(struct hg_packet_ring *ring);
