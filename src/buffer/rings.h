/* The rte_rings that carry buffers between lcores, threads and processes. */
#pragma once

#include <rte_ring.h>

#include "base/error.h"

/* As rte_ring_create, with a message for the user. Returns NULL on error. */
struct rte_ring *hg_ring_create(const char *name, unsigned slots, int socket, unsigned flags,
                                struct hg_error *error);
