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

/* The same for the sockets of a kernel interface. */
static inline unsigned hg_fanout_queue(struct hg_rss_spread spread, unsigned bucket, unsigned queues)
{
    return bucket % spread.buckets % spread.owners % queues;
}

/*
 * An agent's input is divided by these bits of the last byte of the sender's MAC address. That is the only
 * field that a daemon's wrapped frames, their pieces and its probes share, and they must stay in order.
 */
#define HG_SENDER_BITS 0x1fu
#define HG_MOST_SENDER_QUEUES 8u

/* The quotient spreads addresses that are all even, as those of the first ports of several cards are. */
static inline unsigned hg_sender_queue(unsigned bits, unsigned queues)
{
    return (bits + bits / queues) % queues;
}

#define HG_LONGEST_RSS_KEY 128

/* A Toeplitz key that repeats every 16 bits gives both directions of a connection the same hash. */
static inline void hg_symmetric_rss_key(uint8_t key[HG_LONGEST_RSS_KEY])
{
    for (unsigned i = 0; i < HG_LONGEST_RSS_KEY; i++)
        key[i] = i % 2 ? 0x5a : 0x6d;
}
