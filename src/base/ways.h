/* Searches the eight ways of a set without a branch, since no predictor could guess which one it is. */
#pragma once

#include <stdint.h>

#include <rte_vect.h>

#define HG_WAYS 8

/* Returns the first way that holds the value, or HG_WAYS. */
static inline unsigned hg_way_holding(const uint32_t ways[HG_WAYS], uint32_t value)
{
    unsigned found = 1u << HG_WAYS;
#ifdef RTE_ARCH_X86
    __m128i wanted = _mm_set1_epi32((int)value);
    for (unsigned first = 0; first < HG_WAYS; first += 4) {
        __m128i equal = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)(ways + first)), wanted);
        found |= (unsigned)_mm_movemask_ps(_mm_castsi128_ps(equal)) << first;
    }
#else
    for (unsigned way = 0; way < HG_WAYS; way++)
        found |= (unsigned)(ways[way] == value) << way;
#endif
    return (unsigned)__builtin_ctz(found);
}

/* Returns the way with the highest score. The lowest three bits of a score do not count. */
static inline unsigned hg_way_of_highest(const uint32_t scores[HG_WAYS])
{
    uint32_t highest = 0;
    /* The compiler makes vector code of a loop, but not of its unrolled steps. */
#pragma GCC unroll 1
    for (uint32_t way = 0; way < HG_WAYS; way++) {
        uint32_t marked = (scores[way] & ~(HG_WAYS - 1u)) | way;
        highest = marked > highest ? marked : highest;
    }
    return highest % HG_WAYS;
}
