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

/* Opens a ring, which takes no frame until hg_packet_filter lets it. Returns NULL with errno on error. */
struct hg_packet_ring *hg_packet_ring_open(int interface, unsigned frames);

/* Makes a ring that nobody reads yet cut joined UDP; see hg_descriptions_open. Returns 0, or -1 with errno.
 */
int hg_packet_ring_cut_udp(struct hg_packet_ring *ring, int interface);

int hg_packet_ring_socket(const struct hg_packet_ring *ring);

/*
 * Returns up to room frames as they were on the wire, each in one buffer and stamped. A frame that is too
 * long for a jumbo buffer is cut to that, which leaves it longer than HG_MAX_FRAME. One thread may read a
 * ring.
 */
unsigned hg_packet_ring_read(struct hg_packet_ring *ring, struct hg_packet_reader *reader,
                             struct rte_mbuf *frames[], unsigned room);

/* Whether all its frames have been read. Only its reader may call it. */
bool hg_packet_ring_is_empty(const struct hg_packet_ring *ring);

/* Whether more than a sixteenth of the ring is free. Only its reader may call it. */
bool hg_packet_ring_has_room(const struct hg_packet_ring *ring);

/* How many frames found the ring full since the last call. Any one thread may call it. */
unsigned hg_packet_ring_take_drops(const struct hg_packet_ring *ring);

/* Nobody may read the ring any more. */
void hg_packet_ring_close(struct hg_packet_ring *ring);
