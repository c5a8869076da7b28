/*
 * The progress of recent connections. Forgetting one costs only time: its next segment waits until the other
 * direction shows where it stands. One lcore uses a table.
 */
#pragma once

#include "datapath/progress.h"

#define HG_PROGRESS_WAYS 4
#define HG_MOST_PROGRESS_BUCKETS (1u << HG_HOME_BITS)

struct hg_progress_bucket {
    struct hg_progress ways[HG_PROGRESS_WAYS];
} __rte_cache_aligned;

struct hg_progress_table {
    struct hg_progress_bucket *buckets;
    uint32_t mask; /* the number of buckets in use, less one */
    unsigned connections;
    unsigned victim; /* goes round the ways */
};

void hg_progress_table_init(struct hg_progress_table *table);
void hg_progress_table_free(struct hg_progress_table *table);

static inline struct hg_progress_bucket *hg_progress_bucket_of(const struct hg_progress_table *table,
                                                               uint32_t home)
{
    return &table->buckets[home & table->mask];
}

/* A bit for each way whose state has this value under the mask. */
static inline unsigned hg_ways_with(const struct hg_progress_bucket *bucket, uint32_t mask, uint32_t value)
{
    unsigned ways = 0;
    for (unsigned way = 0; way < HG_PROGRESS_WAYS; way++)
        ways |= (unsigned)((bucket->ways[way].state & mask) == value) << way;
    return ways;
}

/* Returns the connection's entry, or NULL. It is valid until the next call of hg_progress_make_room. */
static inline struct hg_progress *hg_progress_find(const struct hg_progress_table *table, uint32_t home,
                                                   uint32_t tag)
{
    struct hg_progress_bucket *bucket = hg_progress_bucket_of(table, home);
    unsigned ways = hg_ways_with(bucket, ~(uint32_t)HG_PROGRESS_STATES, tag);
    return ways ? &bucket->ways[rte_bsf32(ways)] : NULL;
}

/*
 * Returns the entry that a new connection is to overwrite: a vacant one for as long as the table can grow. It
 * has waiting frames only if all the entries of its bucket have.
 */
struct hg_progress *hg_progress_make_room(struct hg_progress_table *table, uint32_t home);

/* Starts to fetch the buckets of a set of segments, if the table is too large to be in the cache. */
void hg_progress_prefetch(const struct hg_progress_table *table, const struct hg_segments *segments,
                          uint64_t set);
