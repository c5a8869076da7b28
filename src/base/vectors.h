/*
 * AVX-512, chosen at run time. A loop that gains from it is written once, as an inline function. One copy of
 * it is compiled in a function that is marked HG_WIDE, and is called if hg_wide_vectors is set.
 */
#pragma once

#include <stdbool.h>

/* Marks the function that holds such a loop. */
#define HG_VECTOR_LOOP static inline __attribute__((always_inline))

#ifdef __x86_64__
#define HG_WIDE __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,avx512vbmi,bmi,bmi2")))
#else
#define HG_WIDE
#endif

/* Whether the CPU can run HG_WIDE functions. Only a test may change it, to try the other copies. */
extern bool hg_wide_vectors;
