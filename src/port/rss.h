/* What the NICs' RSS and the datapath's steering must agree on. */
#pragma once

#include <stdint.h>

/* A hash falls into one of this many buckets, and each bucket has one queue and one worker. */
#define HG_STEERING_BUCKETS 128

/* How the buckets are dealt out to the lcores that should receive them. */
struct hg_rss_spread {
    unsigned owners;  /* the workers in parallel mode, and the RX lcores in a pipeline */
    unsigned buckets; /* HG_STEERING_BUCKETS, or half as many if an input's redirection table is that small */
};

/* The queue for a bucket: its owner's, or if the port has too few queues for that, any of them in turn. */
static inline unsigned hg_rss_queue(struct hg_rss_spread spread, unsigned bucket, unsigned queues)
{
    unsigned round = bucket % spread.buckets / spread.owners, owner = bucket % spread.buckets % spread.owners;
    if (queues < 2)
        return 0;
    return owner < queues ? owner : (round + owner) % queues;
}

#define HG_LONGEST_RSS_KEY 128

/* A Toeplitz key that repeats every 16 bits gives both directions of a connection the same hash. */
static inline void hg_symmetric_rss_key(uint8_t key[HG_LONGEST_RSS_KEY])
{
    for (unsigned i = 0; i < HG_LONGEST_RSS_KEY; i++)
        key[i] = i % 2 ? 0x5a : 0x6d;
}
