/*
 * Fetches the cache lines of buffers that another CPU used last. Met one at a time in the middle of a pass,
 * such a line can cost ten times what it does in a loop that does nothing else.
 */
#pragma once

#include "port/port.h"

/* What an lcore will do with a buffer, beside writing to the first cache line of its mbuf. */
enum hg_frame_use { HG_READS_BYTES = 1, HG_PREPENDS_AND_FREES = 2, HG_STAMPS = 4 };

/*
 * Waits for the first count frames, and starts to fetch so many more after them. uses has hg_frame_use bits.
 */
void hg_fetch_frames(struct rte_mbuf *const frames[], unsigned count, unsigned more, unsigned uses);

/*
 * Starts to fetch count buffers that the port is about to fill, after the next skip ones. Both are at most a
 * burst. It is for an lcore whose frames leave for other lcores, since its pool makes up for those with
 * buffers that the others have freed. Only the lcore that reads the port may call it.
 */
void hg_fetch_free_buffers(const struct hg_port *port, unsigned skip, unsigned count, unsigned uses);
