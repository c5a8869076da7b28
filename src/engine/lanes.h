/* Sorts one burst by where its frames go next. */
#pragma once

#include <rte_lcore.h>

#include "engine/snapshot.h"

#define HG_MAX_LANES (HG_DESTINATIONS + RTE_MAX_LCORE)

struct hg_lanes {
    unsigned used_count;
    uint16_t used[HG_BURST];
    uint8_t counts[HG_MAX_LANES];
    struct rte_mbuf *frames[HG_MAX_LANES][HG_BURST];
};

static_assert(HG_BURST <= UINT8_MAX, "a lane's count is one byte");

static inline void hg_lanes_add(struct hg_lanes *lanes, unsigned lane, struct rte_mbuf *frame)
{
    unsigned count = lanes->counts[lane];
    /* Without a branch, which would be a coin toss. */
    lanes->used[lanes->used_count] = (uint16_t)lane;
    lanes->used_count += count == 0;
    lanes->frames[lane][count] = frame;
    lanes->counts[lane] = (uint8_t)(count + 1);
}

/* Takes the frames, all of which belong in this lane. */
typedef void hg_lane_fn(void *context, unsigned lane, struct rte_mbuf *frames[], unsigned count);

static inline void hg_lanes_flush(struct hg_lanes *lanes, hg_lane_fn *take, void *context)
{
    for (unsigned i = 0; i < lanes->used_count; i++) {
        unsigned lane = lanes->used[i];
        take(context, lane, lanes->frames[lane], lanes->counts[lane]);
        lanes->counts[lane] = 0;
    }
    lanes->used_count = 0;
}
