/* The connection table's memory, and its growth. */
#include "flow/slots.h"

#include "base/memory.h"
#include "base/text.h"

#define SHORT_TIMEOUT 30u

/* The most entries that one burst adds: a connection for each frame, and an affinity in each group. */
#define MOST_ADDED ((1 + HG_MAX_GROUPS) * HG_BURST)

/* The smallest table, which has room for two bursts beyond the point at which it grows. */
#define MIN_LINES (4 * MOST_ADDED)

/* How many slots migrate after a burst, so that a migration ends long before the new table must grow. */
#define MIGRATION_BATCH (2 * MOST_ADDED)

#define LINES_PER_HUGEPAGE (HG_HUGEPAGE / RTE_CACHE_LINE_MIN_SIZE)

/* The overflow table has a set for every 32 connections, within these limits. */
#define MIN_OVERFLOW_SETS 64u
#define MAX_OVERFLOW_SETS (1u << 17)

/* Each brief entry in the main table makes it larger, and so slower for the connections that last. */
#define BRIEF_ROOM_BY_HASH 32768u

/*
 * Successive tables alternate between two regions of memory. The second is a quarter the size of the first.
 */
static size_t lines_of(uint32_t capacity, unsigned table)
{
    return (size_t)(capacity + MOST_ADDED) >> (table ? table + 1 : 0);
}

static void start_migration(struct hg_flows *flows, const struct hg_flow_table *table)
{
    flows->old_table = flows->table;
    flows->table = table;
    flows->grows_at = table == flows->tables ? UINT32_MAX : (uint32_t)(table->lines / 2);
    flows->cursor = 0;
    memset(flows->open_in_sweep, 0, sizeof flows->open_in_sweep);
}

static int fail_for_room(const struct hg_flows *flows, const char *what, size_t bytes_per_slot,
                         struct hg_error *error)
{
    return hg_fail(
        error,
        "no room for %s of %u connections, which takes %zu MB; lower --flows, or lift the limit on "
        "memory",
        what, flows->capacity, (flows->slot_count * bytes_per_slot >> 20) + 1);
}

int hg_flows_init(struct hg_flows *flows, struct hg_flow_options options, struct hg_flow_stats *stats,
                  struct hg_error *error)
{
    uint32_t sets = rte_align32prevpow2(RTE_MAX(options.capacity / 32, MIN_OVERFLOW_SETS));
    sets = RTE_MIN(sets, MAX_OVERFLOW_SETS);
    size_t regions[2] = {(size_t)sets * HG_OVERFLOW_WAYS + (size_t)HG_BURST_ENTRIES};
    regions[1] = regions[0] + HG_FLOWS_PER_LINE * lines_of(options.capacity, 0);
    size_t slot_count = regions[1] + HG_FLOWS_PER_LINE * lines_of(options.capacity, 1);
    *flows = (struct hg_flows){
        .slots = hg_zeroed_table(slot_count * sizeof(struct hg_flow)),
        .slot_count = slot_count,
        .overflow_sets = sets,
        .stats = stats,
        .capacity = options.capacity,
    };
    hg_flows_set_timeout(flows, options.timeout);
    if (!flows->slots)
        return fail_for_room(flows, "a table", sizeof(struct hg_flow), error);
    *stats = (struct hg_flow_stats){.capacity = options.capacity};
    hg_flows_set_balanced(flows, false);

    unsigned count = 0;
    do
        flows->tables[count] =
            (struct hg_flow_table){flows->slots + regions[count % 2], lines_of(options.capacity, count)};
    while (++count < HG_FLOW_TABLES && lines_of(options.capacity, count) >= (size_t)MIN_LINES);
    start_migration(flows, &flows->tables[count - 1]);
    return 0;
}

void hg_flows_free(struct hg_flows *flows)
{
    if (flows->slots)
        hg_release_zeroed(flows->slots, flows->slot_count * sizeof(struct hg_flow));
    for (unsigned side = 0; side < HG_SIDE_COUNT; side++)
        if (flows->sides[side].reserved)
            hg_release_zeroed(flows->sides[side].reserved, flows->slot_count * flows->sides[side].size);
}

int hg_flows_reserve_side(struct hg_flows *flows, enum hg_side side, size_t size, struct hg_error *error)
{
    if (flows->sides[side].reserved)
        return 0;
    flows->sides[side].size = size;
    flows->sides[side].reserved = hg_zeroed_table(flows->slot_count * size);
    return flows->sides[side].reserved ? 0 : fail_for_room(flows, "the state", size, error);
}

void hg_flows_add_side(struct hg_flows *flows, enum hg_side side)
{
    flows->sides[side].states = flows->sides[side].reserved;
    flows->sides_in_use |= 1u << side;
}

void hg_flows_set_timeout(struct hg_flows *flows, uint32_t timeout)
{
    flows->short_timeout = RTE_MIN(SHORT_TIMEOUT, timeout);
    flows->timeout = timeout;
}

void hg_flows_set_time(struct hg_flows *flows, uint64_t now)
{
    uint32_t seconds = now / HG_SECOND & HG_FLOW_TIME, passed = (seconds - flows->now) & HG_FLOW_TIME;
    flows->crowded_for -= RTE_MIN(passed, flows->crowded_for);
    flows->now = seconds;
    flows->now_ms = now / HG_MILLISECOND & HG_FLOW_TIME;
    flows->since_refresh += passed;
    if (passed && (flows->refresh_due || flows->since_refresh >= hg_refresh_period(flows))) {
        flows->since_refresh = 0;
        flows->refresh_due = false;
    }
}

void hg_flows_set_balanced(struct hg_flows *flows, bool balanced)
{
    /* Under balanced placement, a brief connection may need a second entry for its pair of hosts. */
    flows->most_brief_room = balanced ? flows->capacity / 4 * 3 : flows->capacity / 2;
    flows->least_brief_room = balanced ? flows->capacity : BRIEF_ROOM_BY_HASH;
}

void hg_copy_entry(const struct hg_flows *flows, struct hg_flow *to, const struct hg_flow *from)
{
    *to = *from;
    FOR_EACH_SIDE (side, flows)
        memcpy(hg_flow_side_if_any(flows, to, side), hg_flow_side_if_any(flows, from, side),
               flows->sides[side].size);
}

/* The gap is closed with later entries of the run, so that a probe can stop at the first empty slot. */
void hg_clear_slot(const struct hg_flows *flows, const struct hg_flow_table *table, struct hg_flow *gap)
{
    for (struct hg_flow *flow = hg_next_slot(table, gap); flow->signature; flow = hg_next_slot(table, flow)) {
        const struct hg_flow *home = hg_flow_home(table, flow->signature);
        bool home_past_gap = gap < flow ? gap < home && home <= flow : gap < home || home <= flow;
        if (home_past_gap)
            continue;
        hg_copy_entry(flows, gap, flow);
        gap = flow;
    }
    *gap = (struct hg_flow){0};
}

struct hg_flow *hg_probe_and_migrate(struct hg_flows *flows, uint64_t signature)
{
    struct hg_flow *flow = hg_probe(flows->table, signature), *old;
    if (flows->old_table && !flow->signature && (old = hg_probe(flows->old_table, signature))->signature) {
        hg_copy_entry(flows, flow, old);
        hg_clear_slot(flows, flows->old_table, old);
    }
    return flow;
}

/* Copies the entries of up to 64 old slots. A branch for each slot would often be mispredicted. */
static void copy_old_entries(const struct hg_flows *flows, const struct hg_flow *slots, size_t count)
{
    uint64_t taken = 0;
    for (size_t i = count; i-- > 0;)
        taken = 2 * taken + (slots[i].signature != 0);
    for (; taken; taken &= taken - 1) {
        const struct hg_flow *old = &slots[rte_bsf64(taken)];
        hg_copy_entry(flows, hg_probe(flows->table, old->signature), old);
    }
}

/* A batch ends at an empty slot, so that the entries that remain can still be found without closing gaps. */
static void migrate_batch(struct hg_flows *flows)
{
    struct hg_flow *slots = flows->old_table->slots;
    const size_t first = flows->cursor, all = hg_table_slots(flows->old_table);
    size_t end = RTE_MIN(first + MIGRATION_BATCH, all);
    while (end < all && slots[end].signature)
        end++;
    for (size_t at = first; at < end; at += 64)
        copy_old_entries(flows, slots + at, RTE_MIN(end - at, (size_t)64));
    memset(slots + first, 0, (end - first) * sizeof *slots);
    flows->cursor = (uint32_t)end;
    if (end < all)
        return;
    flows->old_table = NULL;
    flows->cursor = 0;
}

void hg_grow_table(struct hg_flows *flows)
{
    if (flows->old_table)
        migrate_batch(flows);
    else if (flows->stats->active > flows->grows_at)
        start_migration(flows, flows->table - 1);
}

static struct hg_flow_table next_part(struct hg_flow_table table, size_t *lines_done)
{
    struct hg_flow_table part = {table.slots + HG_FLOWS_PER_LINE * *lines_done,
                                 RTE_MIN(table.lines - *lines_done, LINES_PER_HUGEPAGE)};
    *lines_done += part.lines;
    return part;
}

struct hg_flow_table hg_flows_needed_soon(const struct hg_flows *flows, struct hg_prefault_progress *progress)
{
    struct hg_flow_table overflow = {flows->slots,
                                     (size_t)flows->overflow_sets * HG_OVERFLOW_WAYS / HG_FLOWS_PER_LINE};
    if (flows->brief > BRIEF_ROOM_BY_HASH / 2 && progress->overflow_lines < overflow.lines)
        return next_part(overflow, &progress->overflow_lines);

    const struct hg_flow_table *table = flows->table;
    /* The table grows when it has an entry for every two lines. */
    if (table == flows->tables || flows->stats->active < table->lines / 3)
        return (struct hg_flow_table){0};
    if (progress->table != table - 1) {
        progress->table = table - 1;
        progress->lines = 0;
    }
    return next_part(*progress->table, &progress->lines);
}

void hg_flows_prefault(const struct hg_flows *flows, struct hg_flow_table part)
{
    hg_populate(part.slots, hg_table_slots(&part) * sizeof *part.slots);
    for (enum hg_side side = 0; side < HG_SIDE_COUNT; side++) {
        const void *states = hg_flow_side_if_any(flows, part.slots, side);
        if (states)
            hg_populate(states, hg_table_slots(&part) * flows->sides[side].size);
    }
}
