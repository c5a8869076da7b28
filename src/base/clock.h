/* The system's clocks. The datapath reads the time stamp counter instead. */
#pragma once

#include <time.h>

#include "base/text.h"

/* In nanoseconds. */
static inline uint64_t hg_monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * HG_SECOND + (uint64_t)now.tv_nsec;
}

/* In nanoseconds since 1970. */
static inline uint64_t hg_wall_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * HG_SECOND + (uint64_t)now.tv_nsec;
}
