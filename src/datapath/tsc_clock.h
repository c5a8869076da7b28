/* Nanoseconds from the time stamp counter: the one clock of the lcores and the control thread. */
#pragma once

#include <rte_cycles.h>

#include "base/text.h"

struct hg_clock {
    uint64_t scale; /* nanoseconds a cycle, times 2^32 */
};

static inline struct hg_clock hg_clock_make(void)
{
    return (struct hg_clock){(HG_SECOND << 32) / rte_get_tsc_hz()};
}

static inline uint64_t hg_clock_now(struct hg_clock clock)
{
    return (uint64_t)((unsigned __int128)rte_rdtsc() * clock.scale >> 32);
}
