/* What the HG_WIDE functions that read eight frames at a time share. Include it only on x86-64. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#include "base/vectors.h"
#include "buffer/pools.h"
#include "packet/tunnel_ports.h"

#define LANES 8
#define STEP static inline __attribute__((always_inline)) HG_WIDE

typedef uint64_t words __attribute__((vector_size(64)));

STEP __mmask8 lanes_equal(words values, uint64_t wanted)
{
    return _mm512_cmpeq_epu64_mask((__m512i)values, _mm512_set1_epi64((long long)wanted));
}

STEP __mmask8 lanes_at_least(words values, uint64_t least)
{
    return _mm512_cmpge_epu64_mask((__m512i)values, _mm512_set1_epi64((long long)least));
}

/* Multiplies the low halves. */
STEP words multiply(words a, words b)
{
    return (words)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

/* As hg_fold. */
STEP words fold(words a, words b)
{
    words middle = multiply(a >> 32, b) + (multiply(a, b) >> 32);
    words other = multiply(a, b >> 32) + (middle & UINT32_MAX);
    words high = multiply(a >> 32, b >> 32) + (middle >> 32) + (other >> 32);
    return high ^ (other << 32 | (multiply(a, b) & UINT32_MAX));
}

/* Writes eight structs of two words each. */
STEP void store_pairs(void *to, words first, words second)
{
    const words low = {0, 8, 1, 9, 2, 10, 3, 11};
    _mm512_storeu_si512(to, _mm512_permutex2var_epi64((__m512i)first, (__m512i)low, (__m512i)second));
    _mm512_storeu_si512((__m512i *)to + 1, _mm512_permutex2var_epi64(
                                               (__m512i)first, (__m512i)(low + LANES / 2), (__m512i)second));
}

/* Returns the frames that have a tunnel's port at either end. The ports are in host order. */
STEP uint64_t find_tunnel_ports(const struct hg_tunnel_port_map *map, const uint32_t ports[HG_BURST],
                                uint64_t set)
{
    uint64_t found = 0;
    for (unsigned first = 0; first < HG_BURST && set >> first; first += 2 * LANES) {
        __m512i some = _mm512_loadu_si512(ports + first);
        __m512i nearest = _mm512_set1_epi16(1);
        for (unsigned i = 0; i < map->count; i++)
            nearest = _mm512_min_epu16(nearest, some ^ _mm512_set1_epi16((short)map->all[i].port));
        uint32_t matches = _mm512_testn_epi16_mask(nearest, nearest);
        found |= (uint64_t)_pext_u32(matches | matches >> 1, 0x55555555) << first;
    }
    return found & set;
}
