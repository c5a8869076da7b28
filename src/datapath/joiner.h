/* The fragments of wrappers that wait to be joined for --decap. Only the lcore that owns it may use it. */
#pragma once

#include <rte_mbuf.h>

#include "packet/trim.h"

#define HG_JOINER_DATAGRAMS 512
#define HG_JOINER_BUFFERS 512

/* In the private data of a fragment that waits. */
struct hg_joiner_piece {
    struct rte_mbuf *next; /* by offset */
    uint32_t start;        /* of the piece in its frame */
    uint16_t offset, length;
    bool is_last;
};

struct hg_joiner_datagram {
    uint64_t signature, deadline;
    struct rte_mbuf *pieces; /* NULL once they are joined or given up */
    struct hg_trim trim;     /* for pieces that are given up, since a reload may change their group */
};

struct hg_joiner {
    uint32_t oldest, next, cost; /* of datagrams, a FIFO in which finished ones stay as gaps */
    struct hg_joiner_datagram datagrams[HG_JOINER_DATAGRAMS];
};

static inline bool hg_joiner_holding(const struct hg_joiner *joiner)
{
    return joiner->cost != 0;
}
