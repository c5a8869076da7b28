/* Sorts one burst by where its frames go next. */
#pragma once

#include <rte_lcore.h>

#include "datapath/snapshot.h"

#define HG_MAX_NEXT_HOPS (HG_DESTINATIONS + RTE_MAX_LCORE)

struct hg_batches {
    unsigned used_count;
    uint16_t used[HG_BURST];
    uint8_t counts[HG_MAX_NEXT_HOPS];
    struct rte_mbuf *frames[HG_MAX_NEXT_HOPS][HG_BURST];
};

static_assert(HG_BURST <= UINT8_MAX, "a next hop's count is one byte");

static inline void hg_batches_add(struct hg_batches *batches, unsigned next_hop, struct rte_mbuf *frame)
{
    unsigned count = batches->counts[next_hop];
    /* The next hop is recorded without a branch, which the CPU could not predict. */
    batches->used[batches->used_count] = (uint16_t)next_hop;
    batches->used_count += count == 0;
    batches->frames[next_hop][count] = frame;
    batches->counts[next_hop] = (uint8_t)(count + 1);
}

/* Takes ownership of the frames, which all have this next hop. */
typedef void hg_batch_fn(void *context, unsigned next_hop, struct rte_mbuf *frames[], unsigned count);

/* Calls take once for each next hop that has frames, and leaves the batches empty. */
static inline void hg_batches_flush(struct hg_batches *batches, hg_batch_fn *take, void *context)
{
    for (unsigned i = 0; i < batches->used_count; i++) {
        unsigned next_hop = batches->used[i];
        take(context, next_hop, batches->frames[next_hop], batches->counts[next_hop]);
        batches->counts[next_hop] = 0;
    }
    batches->used_count = 0;
}
