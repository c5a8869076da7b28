#include "balance/rendezvous.h"

#include <math.h>
#include <stdbool.h>

#include "base/hash.h"
#include "base/vectors.h"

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

/* The lowest byte of a score is its sensor. */
HG_VECTOR_LOOP uint64_t better_score(uint64_t best, struct hg_candidate candidate, uint64_t key)
{
    uint64_t score = (key * candidate.multiplier & ~UINT64_C(0xff)) | candidate.sensor;
    return score > best ? score : best;
}

/* Returns the best score among the candidates that have the weight of *next, and moves *next past them. */
static uint64_t best_score_of_weight(const struct hg_candidate **next, const struct hg_candidate *end,
                                     uint64_t key)
{
    const struct hg_candidate *candidate = *next;
    uint64_t best = 0;
    for (unsigned weight = candidate->weight; candidate < end && candidate->weight == weight; candidate++)
        best = better_score(best, *candidate, key);
    *next = candidate;
    return best;
}

/* Exponentially distributed with the weight as its rate, so the least wins in proportion to the weights. */
static double weighted_distance(uint64_t score, unsigned weight)
{
    return -log((double)((score >> 11) + 1) * 0x1p-53) / weight;
}

uint8_t hg_rendezvous_pick(const struct hg_rendezvous *rendezvous, uint64_t key)
{
    const struct hg_candidate *next = rendezvous->candidates, *end = next + rendezvous->count;
    uint64_t best = best_score_of_weight(&next, end, key);
    if (next == end)
        return (uint8_t)best;

    double nearest = weighted_distance(best, next[-1].weight);
    while (next < end) {
        uint64_t score = best_score_of_weight(&next, end, key);
        double distance = weighted_distance(score, next[-1].weight);
        if (distance < nearest) {
            nearest = distance;
            best = score;
        }
    }
    return (uint8_t)best;
}

static HG_WIDE void pick_among_equals(const struct hg_rendezvous *rendezvous, const uint64_t keys[],
                                      uint8_t sensors[], size_t count)
{
    uint64_t best[HG_RENDEZVOUS_BURST] = {0};
    for (unsigned candidate = 0; candidate < rendezvous->count; candidate++)
        for (size_t i = 0; i < count; i++)
            best[i] = better_score(best[i], rendezvous->candidates[candidate], keys[i]);
    for (size_t i = 0; i < count; i++)
        sensors[i] = (uint8_t)best[i];
}

void hg_rendezvous_pick_burst(const struct hg_rendezvous *rendezvous, const uint64_t keys[],
                              uint8_t sensors[], size_t count)
{
    enum { KEYS_PER_VECTOR = 8 };
    bool equal_weights =
        rendezvous->candidates[0].weight == rendezvous->candidates[rendezvous->count - 1].weight;
    if (hg_wide_vectors && equal_weights && count >= KEYS_PER_VECTOR)
        pick_among_equals(rendezvous, keys, sensors, count);
    else
        for (size_t i = 0; i < count; i++)
            sensors[i] = hg_rendezvous_pick(rendezvous, keys[i]);
}
