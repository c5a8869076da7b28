/* Integer mixing. Placement depends on these values, so they are the same in every version. */
#pragma once

#include <stdint.h>
#include <string.h>

#define HG_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* The two halves of the full product, folded: every input bit reaches the whole result. */
static inline uint64_t hg_fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A bijection with full avalanche: the finaliser of SplitMix64. */
static inline uint64_t hg_scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

#define HG_DEFINE_LOAD(bits)                                                                                 \
    static inline uint##bits##_t hg_load##bits(const void *bytes)                                            \
    {                                                                                                        \
        uint##bits##_t value;                                                                                \
        memcpy(&value, bytes, sizeof value);                                                                 \
        return value;                                                                                        \
    }

/* Unaligned loads that leave the byte order alone. */
HG_DEFINE_LOAD(16)
HG_DEFINE_LOAD(32)
HG_DEFINE_LOAD(64)

/* Writes two neighbouring 32-bit fields with one store. */
static inline void hg_store_pair(void *fields, uint32_t first, uint32_t second)
{
    uint64_t both = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? (uint64_t)second << 32 | first
                                                              : (uint64_t)first << 32 | second;
    memcpy(fields, &both, sizeof both);
}
