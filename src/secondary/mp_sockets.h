/*
 * The sockets by which DPDK's secondary processes talk to their primary. DPDK sends its broadcasts to every
 * socket in the runtime directory that has the right name, so a socket can be hidden from them by renaming
 * it. These functions know a socket by its first name, hidden or not. Any thread may call them.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/list.h"

enum hg_socket_state {
    HG_SOCKET_CLOSED, /* its owner and all forked children have left DPDK */
    HG_SOCKET_OPEN,
    HG_SOCKET_FULL, /* it is open, but whoever sends to it will block */
};

/* Lists the sockets, closed and hidden ones too. Returns -1 if the list may lack one. */
int hg_mp_socket_list(struct hg_strings *sockets);

/* Returns the pid in the socket's name, which is its owner's in the owner's PID namespace. */
pid_t hg_mp_socket_pid(const char *socket);

/* Looks at the socket without sending anything. In doubt, it is open. */
enum hg_socket_state hg_mp_socket_state(const char *name);

/* Hides the socket, or shows it again. The owner of a hidden one gets no replies either. */
void hg_mp_socket_hide(const char *socket, bool hidden);

/* Removes a closed socket, and the files in which dead secondaries kept their memory maps. */
void hg_mp_socket_remove(const char *socket);
