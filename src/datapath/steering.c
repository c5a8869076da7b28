#include "datapath/steering.h"

#include <rte_thash.h>

static uint8_t bucket_of(uint32_t word, const uint8_t *key)
{
    return rte_softrss(&word, 1, key) % HG_STEERING_BUCKETS;
}

void hg_steering_init(struct hg_steering *steering, struct hg_rss_spread spread, unsigned rx_lcores,
                      unsigned first_worker, unsigned workers)
{
    _Alignas(uint32_t) uint8_t key[HG_LONGEST_RSS_KEY];
    hg_symmetric_rss_key(key);
    for (uint32_t byte = 0; byte < 256; byte++) {
        steering->first_byte[byte] = bucket_of(byte << 24, key);
        steering->second_byte[byte] = bucket_of(byte << 16, key);
    }
    for (size_t nibble = 0; nibble < 16; nibble++) {
        steering->nibbles[0][nibble] = steering->first_byte[nibble];
        steering->nibbles[1][nibble] = steering->first_byte[nibble << 4];
        steering->nibbles[2][nibble] = steering->second_byte[nibble];
        steering->nibbles[3][nibble] = steering->second_byte[nibble << 4];
    }
    for (unsigned bucket = 0; bucket < HG_STEERING_BUCKETS; bucket++) {
        steering->workers[bucket] = (uint8_t)(first_worker + bucket % spread.buckets % workers);
        steering->fragment_owners[bucket] = (uint8_t)hg_rss_queue(spread, bucket, rx_lcores);
    }
}
