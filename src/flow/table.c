#include "flow/table.h"

#include "base/memory.h"

#define SHORT_TIMEOUT 30u
#define EVICTION_REACH 48
#define BOTH_FINS (3u * HG_FLOW_FIN)

#define FOR_EACH_SIDE(side, flows)                                                                           \
    for (unsigned rest = (flows)->sides_in_use, side; rest && ((side) = rte_bsf32(rest), true);              \
         rest &= rest - 1)

/* The smallest table, which has room for two bursts beyond the point at which it grows. */
#define MIN_LINES (4 * HG_MAX_OVERFLOW)

/*
 * How many slots migrate after a burst. It is twice what a burst can add, so that a migration ends long
 * before the new table must grow.
 */
#define MIGRATION_BATCH (2 * HG_MAX_OVERFLOW)

/*
 * Successive tables alternate between two regions of memory. The second is a quarter the size of the first.
 */
static size_t lines_of(uint32_t capacity, unsigned table)
{
    return (size_t)(capacity + HG_MAX_OVERFLOW) >> (table ? table + 1 : 0);
}

static size_t all_slots(uint32_t capacity)
{
    return HG_FLOWS_PER_LINE * (lines_of(capacity, 0) + lines_of(capacity, 1));
}

static void start_migration(struct hg_flows *flows, const struct hg_flow_table *table)
{
    flows->old_table = flows->table;
    flows->table = table;
    flows->grows_at = table == flows->tables ? UINT32_MAX : (uint32_t)(table->lines / 2);
    flows->cursor = 0;
    memset(flows->open_in_sweep, 0, sizeof flows->open_in_sweep);
}

int hg_flows_init(struct hg_flows *flows, struct hg_flow_options options, struct hg_flow_stats *stats,
                  struct hg_error *error)
{
    size_t bytes = all_slots(options.capacity) * sizeof(struct hg_flow);
    *flows = (struct hg_flows){
        .slots = hg_zeroed_table(bytes),
        .stats = stats,
        .capacity = options.capacity,
        .short_timeout = RTE_MIN(SHORT_TIMEOUT, options.timeout),
        .timeout = options.timeout,
    };
    if (!flows->slots)
        return hg_fail(error,
                       "no room for a table of %u connections, which takes %zu MB; lower --flows, or lift "
                       "the limit on memory",
                       options.capacity, (bytes >> 20) + 1);
    *stats = (struct hg_flow_stats){.capacity = options.capacity};

    unsigned count = 0;
    do {
        struct hg_flow *region =
            flows->slots + (count % 2 ? HG_FLOWS_PER_LINE * lines_of(options.capacity, 0) : 0);
        flows->tables[count] = (struct hg_flow_table){region, lines_of(options.capacity, count)};
    } while (++count < HG_FLOW_TABLES && lines_of(options.capacity, count) >= MIN_LINES);
    start_migration(flows, &flows->tables[count - 1]);
    return 0;
}

void hg_flows_free(struct hg_flows *flows)
{
    if (flows->slots)
        hg_release_zeroed(flows->slots, all_slots(flows->capacity) * sizeof(struct hg_flow));
    FOR_EACH_SIDE (side, flows)
        hg_release_zeroed(flows->sides[side].states, all_slots(flows->capacity) * flows->sides[side].size);
}

void hg_flows_add_side(struct hg_flows *flows, enum hg_side side, size_t size)
{
    flows->sides[side].size = size;
    flows->sides[side].states = hg_need(hg_zeroed_table(all_slots(flows->capacity) * size));
    flows->sides_in_use |= 1u << side;
}

void hg_flows_set_time(struct hg_flows *flows, uint64_t seconds)
{
    uint32_t now = seconds & HG_FLOW_SECONDS, passed = (now - flows->now) & HG_FLOW_SECONDS;
    flows->crowded_for -= RTE_MIN(passed, flows->crowded_for);
    flows->now = now;
    flows->since_refresh = now % (1 + flows->short_timeout / 4);
}

static struct hg_flow *next_slot(const struct hg_flow_table *table, struct hg_flow *slot)
{
    return ++slot == table->slots + HG_FLOWS_PER_LINE * table->lines ? table->slots : slot;
}

/* The entry with this signature, or the empty slot where it belongs. */
static struct hg_flow *probe(const struct hg_flow_table *table, uint64_t signature)
{
    struct hg_flow *slot = hg_flow_home(table, signature);
    while (slot->signature != signature && slot->signature)
        slot = next_slot(table, slot);
    return slot;
}

static void copy_entry(const struct hg_flows *flows, struct hg_flow *to, const struct hg_flow *from)
{
    *to = *from;
    FOR_EACH_SIDE (side, flows)
        memcpy(hg_flow_side_if_any(flows, to, side), hg_flow_side_if_any(flows, from, side),
               flows->sides[side].size);
}

/* Closes the gap with later entries of the run, so that a probe can stop at the first empty slot. */
static void clear_slot(const struct hg_flows *flows, const struct hg_flow_table *table, struct hg_flow *gap)
{
    for (struct hg_flow *flow = next_slot(table, gap); flow->signature; flow = next_slot(table, flow)) {
        const struct hg_flow *home = hg_flow_home(table, flow->signature);
        bool home_past_gap = gap < flow ? gap < home && home <= flow : gap < home || home <= flow;
        if (home_past_gap)
            continue;
        copy_entry(flows, gap, flow);
        gap = flow;
    }
    *gap = (struct hg_flow){0};
}

static void migrate_entry(struct hg_flows *flows, struct hg_flow *old)
{
    copy_entry(flows, probe(flows->table, old->signature), old);
    clear_slot(flows, flows->old_table, old);
}

static bool is_established(const struct hg_flow *flow)
{
    return flow->packets >= HG_ESTABLISHED;
}

static bool is_closed(const struct hg_flow *flow)
{
    return (flow->stamp & HG_FLOW_RESET) || (flow->stamp & BOTH_FINS) == BOTH_FINS;
}

static bool has_expired(const struct hg_flows *flows, const struct hg_flow *flow)
{
    /* A reset keeps the long timeout, because one forged packet is enough for it. */
    bool lasting = is_established(flow) && (flow->stamp & BOTH_FINS) != BOTH_FINS;
    return hg_flow_idle_seconds(flows, flow) > (lasting ? flows->timeout : flows->short_timeout);
}

const struct hg_flow *hg_flows_find(const struct hg_flows *flows, uint64_t signature)
{
    const struct hg_flow_table *old_table = flows->old_table;
    const struct hg_flow *flow = probe(flows->table, signature);
    if (!flow->signature && old_table)
        flow = probe(old_table, signature);
    return flow->signature && !has_expired(flows, flow) ? flow : NULL;
}

struct hg_flow *hg_flows_enter(struct hg_flows *flows, uint64_t signature, bool *is_new)
{
    struct hg_flow *flow = probe(flows->table, signature), *old;
    if (unlikely(flows->old_table) && !flow->signature &&
        (old = probe(flows->old_table, signature))->signature)
        migrate_entry(flows, old);
    *is_new = !flow->signature || has_expired(flows, flow);
    if (!flow->signature && ++flows->stats->active > flows->capacity) {
        flows->overflows[flows->overflow_count++] = signature;
        flow->stamp = HG_FLOW_OVERFLOW;
    }
    if (*is_new) {
        *flow = (struct hg_flow){.signature = signature,
                                 .stamp = flow->stamp & (HG_FLOW_OVERFLOW | HG_FLOW_AFFINITY)};
        FOR_EACH_SIDE (side, flows)
            memset(hg_flow_side_if_any(flows, flow, side), 0, flows->sides[side].size);
        flows->stats->created++;
    }
    flow->stamp = (flow->stamp & ~HG_FLOW_SECONDS) | flows->now;
    return flow;
}

struct hg_flow *hg_flows_affinity(struct hg_flows *flows, uint64_t signature,
                                  const struct hg_flow *connection, bool *is_new)
{
    struct hg_flow *affinity = hg_flows_enter(flows, signature, is_new);
    flows->stats->created -= *is_new;
    flows->stats->affinities += !(affinity->stamp & HG_FLOW_AFFINITY);
    affinity->stamp |= HG_FLOW_AFFINITY;
    if (is_established(connection))
        affinity->packets = HG_ESTABLISHED;
    return affinity;
}

/*
 * A SYN may be a new connection on the same ports, or a forgery inside the old one. Counting afresh only
 * shows the sensor more, so that is safe either way; the sensors and the hold on the table are kept.
 */
static bool reopen(struct hg_flows *flows, struct hg_flow *flow)
{
    bool had_closed = (flow->stamp & BOTH_FINS) == BOTH_FINS;
    flows->stats->created += had_closed;
    flow->packets = RTE_MIN(flow->packets, (uint32_t)HG_ESTABLISHED);
    flow->stamp &= ~(BOTH_FINS | HG_FLOW_RESET);
    return had_closed;
}

bool hg_flow_advance(struct hg_flows *flows, struct hg_flow *flow, unsigned direction, uint8_t tcp_flags)
{
    if (tcp_flags & HG_TCP_SYN)
        return reopen(flows, flow);
    /* Step back by one checkpoint interval before the count can wrap. */
    if (++flow->packets > UINT32_MAX - 1024)
        flow->packets -= 1024;
    if (tcp_flags & HG_TCP_RST)
        flow->stamp |= HG_FLOW_RESET;
    else if (tcp_flags & HG_TCP_FIN)
        flow->stamp |= (uint32_t)HG_FLOW_FIN << direction;
    else if (hg_flow_at_checkpoint(flow->packets))
        flow->stamp &= ~(BOTH_FINS | HG_FLOW_RESET); /* traffic goes on, so the close was false */
    else
        flow->stamp &= ~(uint32_t)HG_FLOW_RESET;
    return false;
}

static void remove_entry(struct hg_flows *flows, struct hg_flow *flow)
{
    flows->stats->active--;
    flows->stats->affinities -= (flow->stamp & HG_FLOW_AFFINITY) != 0;
    clear_slot(flows, flows->table, flow);
}

static bool has_ended(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return has_expired(flows, flow) ||
           (is_closed(flow) && hg_flow_idle_seconds(flows, flow) > flows->short_timeout);
}

/*
 * Returns the nearest entry that has ended or was never established. A wider search would cost cache misses.
 */
static struct hg_flow *find_victim(const struct hg_flows *flows, uint64_t overflow)
{
    struct hg_flow *slot = hg_flow_home(flows->table, overflow);
    for (unsigned steps = 0; steps < EVICTION_REACH; steps++, slot = next_slot(flows->table, slot))
        if (slot->signature && !(slot->stamp & HG_FLOW_OVERFLOW) &&
            (!is_established(slot) || has_ended(flows, slot)))
            return slot;
    return NULL;
}

static void migrate_batch(struct hg_flows *flows)
{
    const struct hg_flow_table *old_table = flows->old_table;
    size_t end = RTE_MIN(flows->cursor + (size_t)MIGRATION_BATCH, HG_FLOWS_PER_LINE * old_table->lines);
    for (; flows->cursor < end; flows->cursor++)
        while (old_table->slots[flows->cursor].signature)
            migrate_entry(flows, &old_table->slots[flows->cursor]);
    if (end < HG_FLOWS_PER_LINE * old_table->lines)
        return;
    flows->old_table = NULL;
    flows->cursor = 0;
}

void hg_flows_maintain(struct hg_flows *flows)
{
    if (flows->old_table)
        migrate_batch(flows);
    else if (flows->stats->active > flows->grows_at)
        start_migration(flows, flows->table - 1);

    for (unsigned i = 0; i < flows->overflow_count; i++) {
        struct hg_flow *overflow = probe(flows->table, flows->overflows[i]),
                       *victim = find_victim(flows, flows->overflows[i]);
        if (!victim || !has_ended(flows, victim)) {
            flows->crowded_for = flows->short_timeout;
            flows->stats->evicted += victim != NULL;
            flows->stats->untracked += victim == NULL;
        }
        overflow->stamp &= ~(uint32_t)HG_FLOW_OVERFLOW;
        remove_entry(flows, victim ? victim : overflow);
    }
    flows->overflow_count = 0;
}

/* Each reload numbers its verdicts higher, so old ones must be cleared before the numbers wrap around. */
static void clear_old_verdicts(uint32_t *verdicts, unsigned count, uint32_t oldest)
{
    for (unsigned i = 0; i < count; i++)
        if (verdicts[i] && (int32_t)(verdicts[i] - oldest) < 0)
            verdicts[i] = 0;
}

static bool reaches_a_sensor(const struct hg_flow *flow)
{
    bool passed =
        (flow->verdicts[0] && !(flow->verdicts[0] & 1)) || (flow->verdicts[1] && !(flow->verdicts[1] & 1));
    return !(flow->stamp & HG_FLOW_AFFINITY) && !is_closed(flow) &&
           (passed || !(flow->verdicts[0] | flow->verdicts[1]));
}

static void sweep_slot(struct hg_flows *flows, struct hg_flow *flow, uint32_t oldest_verdict, unsigned groups)
{
    while (flow->signature && has_expired(flows, flow))
        remove_entry(flows, flow);
    if (!flow->signature)
        return;
    clear_old_verdicts(flow->verdicts, 2, oldest_verdict);
    FOR_EACH_SIDE (side, flows)
        if (side >= HG_SIDE_GROUP_VERDICTS)
            clear_old_verdicts(hg_flow_side_if_any(flows, flow, side), 2, oldest_verdict);
    if (reaches_a_sensor(flow))
        for (unsigned group = 0; group < groups; group++)
            flows->open_in_sweep[flow->sensors[group]]++;
}

void hg_flows_sweep(struct hg_flows *flows, uint32_t slots, uint32_t oldest_verdict, unsigned groups)
{
    if (flows->old_table) {
        migrate_batch(flows);
        return;
    }
    struct hg_flow *table = flows->table->slots;
    uint32_t all = HG_FLOWS_PER_LINE * (uint32_t)flows->table->lines;
    uint32_t end = flows->stats->active ? RTE_MIN(flows->cursor + slots, all) : all;
    for (uint32_t at = flows->cursor; at < end && flows->stats->active; at++)
        if (table[at].signature)
            sweep_slot(flows, &table[at], oldest_verdict, groups);
    flows->cursor = end;
    if (end < all)
        return;
    memcpy(flows->stats->connections, flows->open_in_sweep, sizeof flows->open_in_sweep);
    memset(flows->open_in_sweep, 0, sizeof flows->open_in_sweep);
    flows->cursor = 0;
    flows->stats->sweeps++;
}
