#include "balance/rendezvous.h"

#include <math.h>
#include <stdbool.h>

#include "base/hash.h"

static bool comes_before(const struct hg_candidate *a, const struct hg_candidate *b)
{
    return a->weight != b->weight ? a->weight < b->weight : a->multiplier < b->multiplier;
}

void hg_rendezvous_add(struct hg_rendezvous *rendezvous, uint8_t sensor, const char *identity,
                       unsigned weight, uint64_t salt)
{
    uint64_t seed = hg_scramble(salt + HG_GOLDEN);
    for (; *identity; identity++)
        seed = hg_scramble(seed + (uint8_t)*identity);

    struct hg_candidate candidate = {.multiplier = seed | 1, .weight = (uint16_t)weight, .sensor = sensor};
    unsigned at = rendezvous->count++;
    for (; at > 0 && comes_before(&candidate, &rendezvous->candidates[at - 1]); at--)
        rendezvous->candidates[at] = rendezvous->candidates[at - 1];
    rendezvous->candidates[at] = candidate;
}

/* The best lot among the places of one weight, with the sensor in its lowest byte. Moves *next past them. */
static uint64_t draw(const struct hg_candidate **next, const struct hg_candidate *end, uint64_t key)
{
    const struct hg_candidate *candidate = *next;
    uint64_t best = 0;
    for (unsigned weight = candidate->weight; candidate < end && candidate->weight == weight; candidate++) {
        uint64_t lot = (key * candidate->multiplier & ~UINT64_C(0xff)) | candidate->sensor;
        best = lot > best ? lot : best;
    }
    *next = candidate;
    return best;
}

/* Exponentially distributed with the weight as its rate, so the least wins in proportion to the weights. */
static double arrival(uint64_t lot, unsigned weight)
{
    return -log((double)((lot >> 11) + 1) * 0x1p-53) / weight;
}

uint8_t hg_rendezvous_pick(const struct hg_rendezvous *rendezvous, uint64_t key)
{
    const struct hg_candidate *next = rendezvous->candidates, *end = next + rendezvous->count;
    uint64_t best = draw(&next, end, key);
    if (next == end)
        return (uint8_t)best;

    double first = arrival(best, next[-1].weight);
    while (next < end) {
        uint64_t lot = draw(&next, end, key);
        double time = arrival(lot, next[-1].weight);
        if (time < first) {
            first = time;
            best = lot;
        }
    }
    return (uint8_t)best;
}
