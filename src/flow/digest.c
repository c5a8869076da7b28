#include "flow/digest.h"

#include <sys/param.h>

#include <bsd/stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "base/vectors.h"

#ifdef __x86_64__

#include <immintrin.h>

#define VECTOR 64
#define BLOCK 2048

static _Alignas(VECTOR) uint8_t key[BLOCK];

__attribute__((constructor)) static void draw_key(void)
{
    arc4random_buf(key, sizeof key);
}

static inline HG_WIDE __m512i add_products(__m512i sums, __m512i bytes, size_t at)
{
    __m512i keyed = _mm512_add_epi32(bytes, _mm512_load_si512(key + at));
    return _mm512_add_epi64(sums, _mm512_mul_epu32(keyed, _mm512_srli_epi64(keyed, 32)));
}

/*
 * Adds NH, the hash of UMAC, of up to a block. XXH3 takes longer to start and to end than this does for a
 * packet.
 */
static HG_WIDE uint64_t add_block(uint64_t digest, const uint8_t *bytes, size_t length, uint64_t seed)
{
    __m512i sums = _mm512_setzero_si512();
    size_t at = 0;
    for (; at + VECTOR < length; at += VECTOR)
        sums = add_products(sums, _mm512_loadu_si512(bytes + at), at);
    sums = add_products(sums, _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, length - at), bytes + at), at);
    __m256i half = _mm256_add_epi64(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
    __m128i quarter = _mm_add_epi64(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    return hg_fold(digest ^ (uint64_t)quarter[0], HG_GOLDEN) + hg_fold((uint64_t)quarter[1], seed | 1);
}

static __attribute__((noinline)) uint64_t digest_blocks(const uint8_t *bytes, size_t size, uint64_t seed)
{
    uint64_t digest = seed + size;
    for (size_t at = 0; at < size; at += BLOCK)
        digest = add_block(digest, bytes + at, MIN(size - at, BLOCK), seed);
    return digest;
}

#endif

uint64_t hg_digest(const uint8_t *bytes, size_t size, uint64_t seed)
{
#ifdef __x86_64__
    if (hg_wide_vectors)
        return size <= BLOCK ? add_block(seed + size, bytes, size, seed) : digest_blocks(bytes, size, seed);
#endif
    return XXH3_64bits_withSeed(bytes, size, seed);
}
