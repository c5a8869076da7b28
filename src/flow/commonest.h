/*
 * The commonest keys of a stream, in fixed memory, by the Space-Saving algorithm. One lcore writes a table.
 * Another thread may read it, and then see an entry that is being replaced.
 */
#pragma once

#include <stdint.h>

#include "base/prefix.h"

#define HG_COMMONEST_ENTRIES 32

struct hg_commonest_entry {
    uint64_t hash;
    uint64_t count; /* since the key entered the table, so never too high */
    uint64_t rank;  /* the count, plus the rank of the key that it replaced */
    uint8_t size, key[2 * HG_IPV6];
};

struct hg_commonest {
    struct hg_commonest_entry entries[HG_COMMONEST_ENTRIES];
};

/*
 * Adds to the count of a key, which is known by its hash. Returns the entry if it is new and needs its key
 * filled in.
 */
static inline struct hg_commonest_entry *hg_commonest_count(struct hg_commonest *table, uint64_t hash,
                                                            unsigned count)
{
    struct hg_commonest_entry *rarest = table->entries;
    for (struct hg_commonest_entry *entry = rarest; entry < table->entries + HG_COMMONEST_ENTRIES; entry++) {
        if (entry->hash == hash && entry->count) {
            entry->count += count;
            entry->rank += count;
            return NULL;
        }
        if (entry->rank < rarest->rank)
            rarest = entry;
    }
    *rarest = (struct hg_commonest_entry){.hash = hash, .count = count, .rank = rarest->rank + count};
    return rarest;
}
