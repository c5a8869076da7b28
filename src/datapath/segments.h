/* Finds, for the sequencer, what each frame of a burst says about its place in its connection. */
#pragma once

#include "buffer/pools.h"
#include "flow/signature.h"
#include "packet/parse.h"

enum { HG_DNS_PORT = 53 };

/* In host order. A DNS query stands as one byte, which its answer acknowledges. */
struct hg_segment {
    uint32_t sequence, end; /* end is the sequence number that follows it */
    uint32_t acknowledged;
    uint8_t flags;
    uint8_t side; /* 0 or 1 */
};

/* By a frame's place in its burst. */
struct hg_segments {
    uint64_t hashes[HG_BURST]; /* of the connection, and the same for both directions */
    struct hg_segment all[HG_BURST];
} __rte_cache_aligned;

/* Returns a bit for each frame that is a TCP segment or a DNS message, and fills in those. count is not 0. */
uint64_t hg_read_segments(const struct hg_secret *secret, const struct hg_parser *parser,
                          struct rte_mbuf *const frames[], unsigned count, struct hg_segments *segments);
