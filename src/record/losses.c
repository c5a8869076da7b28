#include "record/losses.h"

#include <assert.h>

#include "base/text.h"
#include "buffer/tag.h"
#include "record/recording.h"

/* A connection that loses a frame after this long without loss is recorded again. */
#define QUIET_SECONDS 60

#define SENSOR_BITS 9

static_assert(HG_NO_SENSOR < 1 << SENSOR_BITS, "a name has room for every sensor");
static_assert((uint64_t)HG_LOSS_SETS << (32 - SENSOR_BITS) <= UINT64_C(1) << HG_TAG_SIGNATURE_BITS,
              "a tag has all the bits that choose a set and make a name");

static uint32_t name_of(uint64_t signature, unsigned sensor)
{
    return (uint32_t)(signature / HG_LOSS_SETS) << SENSOR_BITS | sensor;
}

/* The entry that goes has been quiet the longest, for the frames that it has lost. */
static unsigned way_to_replace(const struct hg_loss_set *set, uint32_t second)
{
    enum { MOST_FRAMES_THAT_COUNT = 64 };
    /* Positive floats sort as their bits do, and an empty entry scores infinity. */
    union {
        float values[HG_WAYS];
        uint32_t bits[HG_WAYS];
    } scores;
#pragma GCC unroll 1
    for (unsigned way = 0; way < HG_WAYS; way++) {
        uint32_t frames = RTE_MIN(set->frames[way], (uint32_t)MOST_FRAMES_THAT_COUNT);
        scores.values[way] = (float)(int32_t)(second - set->seconds[way] + 1) / (float)(int32_t)frames;
    }
    return hg_way_of_highest(scores.bits);
}

bool hg_count_loss(struct hg_losses *losses, uint64_t signature, unsigned sensor, uint64_t now)
{
    struct hg_loss_set *set = &losses->sets[signature % HG_LOSS_SETS];
    uint32_t name = name_of(signature, sensor), second = (uint32_t)(now / HG_SECOND);
    unsigned way = hg_way_holding(set->names, name);
    if (way == HG_WAYS) {
        way = way_to_replace(set, second);
        set->names[way] = name;
        set->frames[way] = 0;
    }
    bool was_quiet = !set->frames[way] || second - set->seconds[way] >= QUIET_SECONDS;
    set->frames[way] += set->frames[way] < UINT32_MAX;
    set->seconds[way] = second;
    return was_quiet;
}

unsigned hg_find_losses(const struct hg_losses *losses, uint64_t signature, uint64_t now,
                        struct hg_loss found[HG_WAYS])
{
    const struct hg_loss_set set = losses->sets[signature % HG_LOSS_SETS];
    uint32_t second = (uint32_t)(now / HG_SECOND);
    unsigned count = 0;
    for (unsigned way = 0; way < HG_WAYS; way++) {
        unsigned sensor = set.names[way] % (1u << SENSOR_BITS);
        if (set.frames[way] && set.names[way] == name_of(signature, sensor))
            found[count++] =
                (struct hg_loss){sensor, set.frames[way], second - RTE_MIN(second, set.seconds[way])};
    }
    return count;
}
