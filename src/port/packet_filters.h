/* The classic BPF programs by which the kernel chooses the frames of a packet socket. */
#pragma once

#include "port/interface.h"

/* Makes the socket take these frames, in place of what it took before. Returns 0, or -1 with errno. */
int hg_packet_filter(int socket, enum hg_interface_reading reading);

/*
 * Spreads an interface's TCP over its bound sockets as a NIC's symmetric RSS would: by the addresses alone,
 * so that both directions and all fragments stay together. Everything else goes to the first. A plan may ask
 * for a division by sender instead. Returns 0, or -1 with errno.
 */
int hg_packet_fanout(const int sockets[], unsigned count, const struct hg_interface_plan *plan);
