/* Merges queues whose frames one clock has stamped into a single stream, by time. One lcore uses a merge. */
#pragma once

#include "datapath/queue_reader.h"

/* The readers must outlive the result, which free releases. */
struct hg_merge *hg_merge_create(struct hg_queue_reader readers[], unsigned count);

/*
 * Gives up to a burst of frames, and says how many buffers it took from the ports meanwhile. If both numbers
 * are 0, every queue is at its end and the merge holds no frame.
 */
struct hg_burst_read hg_merge_read(struct hg_merge *merge, uint64_t now, struct rte_mbuf *frames[HG_BURST]);

/* Gives up to a burst of the frames that it holds, and reads nothing. Returns their number. */
unsigned hg_merge_drain(struct hg_merge *merge, struct rte_mbuf *frames[HG_BURST]);

/* All that had arrived on any queue at this time has been given. */
uint64_t hg_merged_through(const struct hg_merge *merge);
