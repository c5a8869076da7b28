/* What the NICs' RSS and the datapath's steering must agree on. */
#pragma once

#include <stdint.h>

/* A hash falls into one of this many buckets, and each bucket has one queue and one worker. */
#define HG_STEERING_BUCKETS 128

#define HG_LONGEST_RSS_KEY 128

/* A Toeplitz key that repeats every 16 bits gives both directions of a connection the same hash. */
static inline void hg_symmetric_rss_key(uint8_t key[HG_LONGEST_RSS_KEY])
{
    for (unsigned i = 0; i < HG_LONGEST_RSS_KEY; i++)
        key[i] = i % 2 ? 0x5a : 0x6d;
}
