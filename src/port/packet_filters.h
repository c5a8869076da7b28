/* The classic BPF programs by which the kernel chooses the frames of a packet socket. */
#pragma once

#include "packet/tunnel_ports.h"
#include "port/interface.h"

/* Makes the socket take these frames, in place of what it took before. Returns 0, or -1 with errno. */
int hg_packet_filter(int socket, enum hg_interface_reading reading);

/*
 * Spreads an interface's frames over its bound sockets as a NIC's symmetric RSS would: by their addresses
 * alone, so that both directions and all fragments stay together. GRE, and UDP on a standard or an added port
 * of a tunnel, go to the first. A plan may ask for a division by sender instead. Returns 0, or -1 with errno.
 */
int hg_packet_fanout(const int sockets[], unsigned count, const struct hg_interface_plan *plan,
                     const struct hg_tunnel_ports *added);

/* Replaces the program of the group that this socket has joined. Returns 0, or -1 with errno. */
int hg_packet_fanout_update(int socket, const struct hg_interface_plan *plan,
                            const struct hg_tunnel_ports *added);
