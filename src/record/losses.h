/*
 * What the connections have lately lost on one lcore. They are named by the bits of their signature that a
 * frame's tag has, so counting a frame needs no look at its bytes.
 */
#pragma once

#include <stdbool.h>

#include <rte_prefetch.h>

#include "base/ways.h"

#define HG_LOSS_SETS 8192

/* It is empty when it is all zero. */
struct hg_losses {
    struct hg_loss_set {
        uint32_t names[HG_WAYS]; /* more bits of the signature, and the sensor */
        uint32_t frames[HG_WAYS];
        uint32_t seconds[HG_WAYS]; /* of the last loss */
    } sets[HG_LOSS_SETS] __rte_cache_aligned;
};

/* What a connection has lost on its way to one sensor, which may be HG_NO_SENSOR. */
struct hg_loss {
    unsigned sensor;
    uint64_t frames;
    uint32_t seconds_ago;
};

/* Starts to fetch what hg_count_loss will read. */
static inline void hg_prefetch_losses(const struct hg_losses *losses, uint64_t signature)
{
    const struct hg_loss_set *set = &losses->sets[signature % HG_LOSS_SETS];
    rte_prefetch0(set->names);
    rte_prefetch0(set->seconds);
}

/*
 * Counts a lost frame. Returns true if the connection has lost none at this sensor within a minute. Only the
 * lcore may call it.
 */
bool hg_count_loss(struct hg_losses *losses, uint64_t signature, unsigned sensor, uint64_t now);

/*
 * Fills in the connection's losses, and returns their number. Any thread may call it, and may get counts that
 * are a moment old.
 */
unsigned hg_find_losses(const struct hg_losses *losses, uint64_t signature, uint64_t now,
                        struct hg_loss found[HG_WAYS]);
