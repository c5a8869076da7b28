/* Makes a clock that never runs backwards from time stamps that may. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

struct hg_capture_clock {
    uint64_t now;
    uint64_t last, latest; /* time stamps: the previous one, and the highest so far */
    uint64_t pace;         /* the last step forward, if the stamps are below the highest; else 0 */
};

/*
 * Takes the next time stamp, and returns how far it stepped back. The clock goes on from wherever the stamps
 * do. But stamps that return to where they had been were only out of order, and that leap takes no time.
 */
static inline uint64_t hg_capture_clock_advance(struct hg_capture_clock *clock, uint64_t time)
{
    uint64_t back = time < clock->last ? clock->last - time : 0, step = back ? 0 : time - clock->last;
    if (time >= clock->latest) {
        step = MAX(time - clock->latest, MIN(step, clock->pace));
        clock->latest = time;
        clock->pace = 0;
    } else if (step || back) {
        clock->pace = step;
    }
    clock->last = time;
    clock->now += step;
    return back;
}
