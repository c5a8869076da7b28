/* What became of the frames for one sensor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <headgate/ledger.h>

/* One lcore writes it, in aligned words; the control thread reads it as it changes. */
struct hg_sensor_stats {
    uint64_t delivered, bytes, shunted_bytes;
    uint64_t dropped[HG_GROUP_DROP_COUNT];
};

/* sign is 1 to add and -1 to subtract. */
static inline void hg_sensor_stats_add(struct hg_sensor_stats *sum, const struct hg_sensor_stats *part,
                                       int sign)
{
    sum->delivered += (uint64_t)sign * part->delivered;
    sum->bytes += (uint64_t)sign * part->bytes;
    sum->shunted_bytes += (uint64_t)sign * part->shunted_bytes;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        sum->dropped[reason] += (uint64_t)sign * part->dropped[reason];
}

/* Returns how many of the drops are loss. */
static inline uint64_t hg_sensor_stats_loss(const struct hg_sensor_stats *stats)
{
#define HG_IS_LOSS(constant, name, is_loss) is_loss,
    static const bool is_loss[] = {HG_GROUP_DROPS(HG_IS_LOSS)};
    uint64_t lost = 0;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        lost += is_loss[reason] ? stats->dropped[reason] : 0;
    return lost;
}
