#include "balance/layout.h"

#include <math.h>
#include <stdbool.h>

#include "base/hash.h"

static bool comes_before(const struct hg_place *a, const struct hg_place *b)
{
    return a->weight != b->weight ? a->weight < b->weight : a->multiplier < b->multiplier;
}

void hg_layout_add(struct hg_layout *layout, uint8_t sensor, const char *identity, unsigned weight,
                   uint64_t salt)
{
    uint64_t seed = hg_scramble(salt + HG_GOLDEN);
    for (; *identity; identity++)
        seed = hg_scramble(seed + (uint8_t)*identity);

    struct hg_place place = {.multiplier = seed | 1, .weight = (uint16_t)weight, .sensor = sensor};
    unsigned at = layout->count++;
    for (; at > 0 && comes_before(&place, &layout->places[at - 1]); at--)
        layout->places[at] = layout->places[at - 1];
    layout->places[at] = place;
}

/* The best lot among the places of one weight, with the sensor in its lowest byte. Moves *next past them. */
static uint64_t draw(const struct hg_place **next, const struct hg_place *end, uint64_t key)
{
    const struct hg_place *place = *next;
    uint64_t best = 0;
    for (unsigned weight = place->weight; place < end && place->weight == weight; place++) {
        uint64_t lot = (key * place->multiplier & ~UINT64_C(0xff)) | place->sensor;
        best = lot > best ? lot : best;
    }
    *next = place;
    return best;
}

/* Exponentially distributed with the weight as its rate, so the least wins in proportion to the weights. */
static double arrival(uint64_t lot, unsigned weight)
{
    return -log((double)((lot >> 11) + 1) * 0x1p-53) / weight;
}

uint8_t hg_layout_pick(const struct hg_layout *layout, uint64_t key)
{
    const struct hg_place *next = layout->places, *end = next + layout->count;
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
