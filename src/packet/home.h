/* The site's own networks. */
#pragma once

#include <headgate/limits.h>

#include "base/hash.h"
#include "base/prefix.h"

typedef uint32_t hg_four_words __attribute__((vector_size(16), aligned(4)));

/* Starts out zeroed, and is filled by hg_home_add alone. */
struct hg_home {
    unsigned count;
    struct hg_prefix prefixes[HG_MAX_HOME_PREFIXES];

    /* The same prefixes as words in network order, since every tunnelled packet is looked up. */
    unsigned ipv4_count, ipv6_count;
    struct hg_home_ipv4 {
        hg_four_words networks, masks; /* a prefix is repeated in the lanes after it */
    } ipv4[HG_MAX_HOME_PREFIXES / 4];
    struct hg_home_ipv6 {
        uint64_t network[2], mask[2];
    } ipv6[HG_MAX_HOME_PREFIXES];
};

/* Returns false if there is no room. */
bool hg_home_add(struct hg_home *home, const struct hg_prefix *prefix);

/* Returns whether the address is in one of the home networks. */
static inline bool hg_home_holds(const struct hg_home *home, const uint8_t *address, unsigned width)
{
    if (width == HG_IPV4) {
        typedef uint64_t halves __attribute__((vector_size(16)));
        for (size_t i = 0; 4 * i < home->ipv4_count; i++) {
            halves matches = (halves)((hg_load32(address) & home->ipv4[i].masks) == home->ipv4[i].networks);
            if (matches[0] | matches[1])
                return true;
        }
    } else if (width == HG_IPV6) {
        for (const struct hg_home_ipv6 *entry = home->ipv6; entry < home->ipv6 + home->ipv6_count; entry++)
            if ((hg_load64(address) & entry->mask[0]) == entry->network[0] &&
                (hg_load64(address + 8) & entry->mask[1]) == entry->network[1])
                return true;
    }
    return false;
}

/* Returns whether both addresses, which lie one after the other, are in the home networks. */
static inline bool hg_home_holds_both(const struct hg_home *home, const uint8_t *addresses, unsigned width)
{
    return hg_home_holds(home, addresses, width) && hg_home_holds(home, addresses + width, width);
}
