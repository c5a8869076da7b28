/* Tells a queue whose reader has stopped from one whose reader is only slow. For the control thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero is a new queue. */
struct hg_stall {
    uint64_t position;      /* at the last check */
    uint64_t read_at;       /* when that last changed */
    uint64_t since;         /* frames have waited without a read since then; 0 if none wait */
    uint64_t excused_until; /* a reader that is still starting need not read before then */
};

/*
 * Returns a sensor's fault if frames have waited for 200 ms and none was read, or else NULL. position is
 * anything that changes with each read.
 */
const char *hg_stall_fault(struct hg_stall *stall, bool frames_wait, uint64_t position, uint64_t now);

/*
 * For two queues of one process: whether the first is stalled, and the second's reader has not shown since
 * that it still runs. Threads that block on one thing do not stop in the same instant, which this allows for.
 */
bool hg_stall_is_shared(const struct hg_stall *stall, const struct hg_stall *other, uint64_t now);
