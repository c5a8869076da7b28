/*
 * A Unix socket whose peer may send descriptors. Whoever closes such a descriptor last can be kept waiting
 * for as long as the peer likes, so these functions never do that on the caller's thread.
 */
#pragma once

#include <sys/types.h>

/*
 * Works like recv with MSG_DONTWAIT and MSG_TRUNC, but fails with EPROTO at a message that carries
 * descriptors, and leaves that message unread.
 */
ssize_t hg_untrusted_receive(int socket, void *bytes, size_t size);

/* Ends the connection, or the listening, at once. The descriptor is closed in the background. */
void hg_untrusted_close(int socket);
