/* The work of hg_read_segments on IPv4 with at most one tag, eight frames at a time. */
#pragma once

#include "datapath/segments.h"

/* A frame that is in neither set is still to be looked at. */
struct hg_wide_segments {
    uint64_t tcp, unordered;
};

/* Fills in the segments of the frames in tcp, and may overwrite the others. It needs hg_wide_vectors. */
struct hg_wide_segments hg_read_segments_wide(const struct hg_secret *secret, const struct hg_parser *parser,
                                              struct rte_mbuf *const frames[], unsigned count,
                                              struct hg_segments *segments);
