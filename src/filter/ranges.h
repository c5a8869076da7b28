/*
 * The prefix table: for an address, every list that holds it. One sorted array of ranges serves all lists.
 * rte_fib needs many times the memory and load time; tests/unit/filter/bench.c compares them.
 */
#pragma once

#include <stddef.h>

#include "base/prefix.h"

struct hg_entry {
    unsigned __int128 start; /* from hg_address_value */
    uint32_t list;
    uint8_t length;
};

/* Prefixes nest, so the lists that hold an address form a chain, from the innermost prefix outwards. */
struct hg_holder {
    uint32_t list;
    uint32_t outer; /* the distance back to the next holder; 0 for the last */
};

struct hg_ranges {
    unsigned width, index_bits;
    uint32_t count;
    uint32_t *index;     /* by an address's first bits: the range in which those begin */
    void *starts;        /* uint32_t for IPv4, unsigned __int128 for IPv6 */
    uint32_t *innermost; /* each range's holder; 0 for none */
    struct hg_holder *holders;
};

/* The address as a number, its first bit highest whatever its width. */
unsigned __int128 hg_address_value(const uint8_t *address, unsigned width);

/* Sorts the entries, whose lists are numbered from 1 to list_count, and does not keep them. */
void hg_ranges_build(struct hg_ranges *ranges, unsigned width, struct hg_entry *entries, size_t entry_count,
                     uint32_t list_count);

/* Frees the arrays. A zeroed table is accepted. */
void hg_ranges_free(struct hg_ranges *ranges);

/* The first holder of the address, or NULL. */
const struct hg_holder *hg_ranges_find(const struct hg_ranges *ranges, const uint8_t *address);

/* Prefetch for hg_ranges_find. Call the first for a whole burst, and then the second. */
void hg_ranges_prefetch_index(const struct hg_ranges *ranges, const uint8_t *address);
void hg_ranges_prefetch_range(const struct hg_ranges *ranges, const uint8_t *address);

static inline const struct hg_holder *hg_holder_next(const struct hg_holder *holder)
{
    return holder->outer ? holder - holder->outer : NULL;
}
