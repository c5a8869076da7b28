/* The classic BPF programs by which the kernel chooses the frames of a packet socket. */
#pragma once

#include "port/interface.h"

/* Makes the socket take these frames, in place of what it took before. Returns 0, or -1 with errno. */
int hg_packet_filter(int socket, enum hg_interface_reading reading);

/* Gives the socket's queue this size. Without CAP_NET_ADMIN, it gets no more than net.core.rmem_max. */
void hg_packet_set_queue(int socket, int bytes);

/*
 * Makes the socket take so many bytes of each frame that may be joined UDP: one whose UDP checksum is left to
 * a NIC, or a long one that is not bare TCP. Returns 0, or -1 with errno.
 */
int hg_packet_filter_joined_udp(int socket, uint32_t bytes);

/* Whether TCP follows the frame's first IP header at once, with no tag before that. */
bool hg_is_bare_tcp(const uint8_t *frame, uint32_t length);

/*
 * Spreads an interface's TCP over its bound sockets as a NIC's symmetric RSS would: by the addresses alone,
 * so that both directions and all fragments stay together. Everything else goes to the first. A plan may ask
 * for a division by sender instead. Returns 0, or -1 with errno.
 */
int hg_packet_fanout(const int sockets[], unsigned count, const struct hg_interface_plan *plan);
