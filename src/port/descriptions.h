/*
 * Learns the size of the UDP datagrams that the kernel has joined into a frame. From Linux 6.2 on, the kernel
 * tells that to a socket with PACKET_VNET_HDR. But it drops the joined frames that it cannot describe, such
 * as SCTP, and a ring then often takes no frame again. So the descriptions come through a socket of their
 * own, which has no ring. A frame whose description is missing only stays joined.
 */
#pragma once

#include <stdint.h>

struct hg_descriptions;

/*
 * Call it after the interface's rings have joined their group. The kernel serves the newest socket first, so
 * a description is then there before its frame. Returns NULL with errno on error.
 */
struct hg_descriptions *hg_descriptions_open(int interface, int queue_bytes);

/*
 * Returns the payload of each datagram that is joined in this frame, or 0. The frame is as the kernel gave
 * it, without its outer tag. Only the ring's reader may call it.
 */
unsigned hg_datagram_size(struct hg_descriptions *descriptions, const uint8_t *frame, uint32_t length);

/* The reader calls it after so many frames, so that descriptions that it never asks for do not pile up. */
void hg_descriptions_keep_up(struct hg_descriptions *descriptions, unsigned frames);

/* It may be NULL. */
void hg_descriptions_close(struct hg_descriptions *descriptions);
