/* What every unit test includes: cmocka and a seeded generator. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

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
