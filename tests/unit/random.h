/* A seeded generator. It needs no cmocka, so that the fuzzers can share its users. */
#pragma once

#include <stdint.h>

#include "base/hash.h"

static inline uint64_t random_next(uint64_t *state)
{
    *state += HG_GOLDEN;
    return hg_scramble(*state);
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)(random_next(state) % bound);
}
