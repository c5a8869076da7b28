/* Finds, for the sequencer, what each frame of a burst says about its place in its connection. */
#pragma once

#include "buffer/pools.h"
#include "flow/signature.h"
#include "packet/parse.h"

enum { HG_DNS_PORT = 53 };

/* A connection's tag has this bit set and all lower ones clear. Its other bits come from a keyed hash. */
#define HG_TAG_MARK 0x100u

/* The bit of a segment's kind that says which direction it has. */
#define HG_SEGMENT_SIDE 1u

/* A TCP segment, in host order. A DNS query stands as one byte, which its answer acknowledges. */
struct hg_segment {
    /*
     * By side. For its own, the sequence number that follows it; for the other, the one that it acknowledges.
     */
    uint32_t numbers[2];
    uint32_t tag;    /* the same for both directions */
    uint16_t length; /* how many sequence numbers it takes up */
    uint16_t kind;   /* HG_TCP_SYN, HG_TCP_ACK and HG_SEGMENT_SIDE */
};

/* By a frame's place in its burst. */
struct hg_segments {
    struct hg_segment all[HG_BURST];
    uint32_t homes[HG_BURST]; /* more bits of the hash, which choose the connection's place in a table */
    /*
     * With hg_wide_vectors: where the header is of a frame that has IPv4 without options and the length for
     * TCP, or else NULL. The second half is for copies that go too far.
     */
    const uint8_t *ipv4_headers[2 * HG_BURST];
    uint64_t not_plain; /* a bit for each frame that needed a full parse */
} __rte_cache_aligned;

/* Returns a bit for each frame that is a TCP segment or a DNS message, and fills in those. count is not 0. */
uint64_t hg_read_segments(const struct hg_secret *secret, const struct hg_parser *parser,
                          struct rte_mbuf *const frames[], unsigned count, struct hg_segments *segments);

static inline unsigned hg_segment_side(const struct hg_segment *segment)
{
    return segment->kind & HG_SEGMENT_SIDE;
}

static inline uint32_t hg_segment_end(const struct hg_segment *segment)
{
    return segment->numbers[hg_segment_side(segment)];
}

static inline uint32_t hg_segment_acknowledged(const struct hg_segment *segment)
{
    return segment->numbers[!hg_segment_side(segment)];
}
