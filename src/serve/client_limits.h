/* The limits on clients, which the control socket and /metrics share. */
#pragma once

#include "base/text.h"

#define HG_MAX_CLIENTS 64
#define HG_MAX_REQUEST (64 << 10)
#define HG_LISTEN_BACKLOG 256

/* A client that stalls is cut off after the first time or, while others wait, after the second. */
#define HG_CLIENT_TIMEOUT (5 * HG_SECOND)
#define HG_BUSY_CLIENT_TIMEOUT (100 * HG_MILLISECOND)

/* Converts nanoseconds to a pointer to a timeval, which lasts until the end of the block. */
#define HG_TIMEVAL(time) (&(struct timeval){(time) / HG_SECOND, (time) % HG_SECOND / HG_MICROSECOND})
