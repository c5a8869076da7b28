#include "datapath/progress_table.h"

#include "base/memory.h"

/* The table starts small, so that few connections take few cache lines and pages. */
#define FEWEST_BUCKETS 1024u
#define CACHED_CONNECTIONS 4096u

#define ALL_WAYS ((1u << HG_PROGRESS_WAYS) - 1)

/* How many ways of a full bucket a flood of connections that never get established can take. */
#define MOST_UNSETTLED_WAYS 2

#define TABLE_SIZE (HG_MOST_PROGRESS_BUCKETS * sizeof(struct hg_progress_bucket))

void hg_progress_table_init(struct hg_progress_table *table)
{
    *table = (struct hg_progress_table){.buckets = hg_need(hg_zeroed_table(TABLE_SIZE)),
                                        .mask = FEWEST_BUCKETS - 1};
    /* Any real link soon fills it, and the lcore should not wait for pages then. */
    hg_populate(table->buckets, TABLE_SIZE);
}

void hg_progress_table_free(struct hg_progress_table *table)
{
    hg_release_zeroed(table->buckets, TABLE_SIZE);
}

static void double_table(struct hg_progress_table *table)
{
    uint32_t count = table->mask + 1;
    table->mask += count;
    for (struct hg_progress_bucket *bucket = table->buckets; bucket < table->buckets + count; bucket++)
        for (unsigned way = 0; way < HG_PROGRESS_WAYS; way++)
            if (bucket->ways[way].home & count) {
                bucket[count].ways[way] = bucket->ways[way];
                bucket->ways[way] = (struct hg_progress){0};
            }
}

static unsigned vacant_ways(const struct hg_progress_bucket *bucket)
{
    return hg_ways_with(bucket, UINT32_MAX, 0);
}

/* The ways of a full bucket whose loss does the least harm. */
static unsigned dispensable_ways(const struct hg_progress_bucket *bucket)
{
    unsigned unsettled = ALL_WAYS & ~hg_ways_with(bucket, HG_PROGRESS_STATES, 0);
    unsigned without_waiting = hg_ways_with(bucket, HG_HAS_WAITING, 0);
    if (__builtin_popcount(unsettled) >= MOST_UNSETTLED_WAYS && unsettled & without_waiting)
        return unsettled & without_waiting;
    return without_waiting ? without_waiting : ALL_WAYS;
}

struct hg_progress *hg_progress_make_room(struct hg_progress_table *table, uint32_t home)
{
    while (table->mask + 1 < HG_MOST_PROGRESS_BUCKETS && !vacant_ways(hg_progress_bucket_of(table, home)))
        double_table(table);
    struct hg_progress_bucket *bucket = hg_progress_bucket_of(table, home);
    unsigned vacant = vacant_ways(bucket), ways = vacant ? vacant : dispensable_ways(bucket);
    table->connections += vacant != 0;
    unsigned from_victim_on = ways & ALL_WAYS << table->victim++ % HG_PROGRESS_WAYS;
    return &bucket->ways[rte_bsf32(from_victim_on ? from_victim_on : ways)];
}

void hg_progress_prefetch(const struct hg_progress_table *table, const struct hg_segments *segments,
                          uint64_t set)
{
    if (table->connections < CACHED_CONNECTIONS)
        return;
    for (; set; set &= set - 1)
        rte_prefetch0(hg_progress_bucket_of(table, segments->homes[rte_bsf64(set)]));
}
