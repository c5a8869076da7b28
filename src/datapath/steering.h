/*
 * Which lcore owns a pair of addresses. It is the function that a NIC computes with the symmetric RSS key,
 * so plain traffic arrives at its owner, and only tunnels, ICMP errors and the like change lcores.
 */
#pragma once

#include "base/hash.h"
#include "base/prefix.h"
#include "port/rss.h"

struct hg_steering {
    uint8_t first_byte[256], second_byte[256];
    uint8_t nibbles[4][16];                       /* the same by half bytes, to fit a vector */
    uint8_t workers[HG_STEERING_BUCKETS];         /* the worker that owns a bucket's connections */
    uint8_t fragment_owners[HG_STEERING_BUCKETS]; /* the RX lcore that matches its fragments */
    bool fragments_stay; /* the inputs put all the fragments of a datagram, at any level, on one queue */
};

/* Fills the tables, before the lcores start. The RX lcores are those with the lowest indexes. */
void hg_steering_init(struct hg_steering *steering, struct hg_rss_spread spread, unsigned rx_lcores,
                      unsigned first_worker, unsigned workers);

/* The key repeats every 16 bits, so the hash depends only on the exclusive or of the 16-bit words. */
static inline unsigned hg_steering_bucket(const struct hg_steering *steering, const uint8_t *addresses,
                                          unsigned width)
{
    uint32_t folded = 0;
    if (__builtin_expect(width == HG_IPV4, 1))
        folded = hg_load32(addresses) ^ hg_load32(addresses + HG_IPV4);
    else
        for (unsigned at = 0; at < 2 * width; at += sizeof folded)
            folded ^= hg_load32(addresses + at);
    folded ^= folded >> 16;
    return steering->first_byte[(uint8_t)folded] ^ steering->second_byte[(uint8_t)(folded >> 8)];
}
