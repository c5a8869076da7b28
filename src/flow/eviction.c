/* How entries leave the main table: they expire in the sweep, or make way when it is nearly full. */
#include "flow/slots.h"

/* How many entries are compared to find the longest-idle. */
#define SAMPLE_SIZE 32

/* A closed or brief connection that has been silent for longer than this many seconds is surely over. */
#define LAST_PACKETS_WAIT 2

/* At this pace, the sweep gets through both tables in about the same time. */
#define MAIN_SLOTS_PER_OVERFLOW_SLOT 16

static void remove_entry(struct hg_flows *flows, struct hg_flow *flow)
{
    hg_count_entry(flows, flow, -1);
    hg_clear_slot(flows, flows->table, flow);
}

/* The entry with the highest rank is evicted first. One of rank 0 is never evicted. */
static uint32_t eviction_rank(const struct hg_flows *flows, const struct hg_flow *flow, bool for_proven)
{
    uint32_t idle = hg_main_idle_seconds(flows, flow);
    if (hg_has_expired(flows, flow))
        return UINT32_MAX;
    if (flow->stamp & HG_FLOW_AFFINITY)
        idle -= RTE_MIN(idle, hg_refresh_period(flows));
    if ((flow->stamp & HG_FLOW_BRIEF) || hg_flow_is_closed(flow))
        return idle > LAST_PACKETS_WAIT ? HG_FLOW_TIME + idle : 0;
    return for_proven && idle > flows->short_timeout ? idle : 0;
}

static void evict_near(struct hg_flows *flows, struct hg_flow_claim claim)
{
    struct hg_flow *home = hg_flow_home(flows->table, claim.signature), *slot = home, *victim = NULL;
    uint32_t highest = 0, seen = 0;
    do {
        uint32_t rank = slot->signature ? eviction_rank(flows, slot, claim.proven) : 0;
        if (rank > highest) {
            highest = rank;
            victim = slot;
        }
        seen += slot->signature != 0;
        slot = hg_next_slot(flows->table, slot);
    } while (seen < SAMPLE_SIZE && slot != home);
    if (!victim)
        return;
    flows->stats->evicted += highest != UINT32_MAX;
    remove_entry(flows, victim);
}

static void move_to_main_table(struct hg_flows *flows, uint64_t signature, uint32_t last_seen)
{
    struct hg_flow *flow = (struct hg_flow *)hg_flows_find(flows, signature);
    if (!flow || hg_in_main_table(flows, flow))
        return;
    struct hg_flow *slot = hg_probe(flows->table, signature);
    hg_copy_entry(flows, slot, flow);
    slot->stamp = (slot->stamp & ~HG_FLOW_TIME) | (last_seen & HG_FLOW_TIME);
    hg_count_entry(flows, slot, 1);
    *flow = (struct hg_flow){0};
}

/* Eviction begins a little early, so that new connections still find room in the main table. */
static bool is_nearly_full(const struct hg_flows *flows)
{
    return flows->stats->active > flows->capacity - flows->capacity / 32 - 1;
}

void hg_flows_maintain(struct hg_flows *flows)
{
    if (unlikely(flows->old_table || flows->stats->active > flows->grows_at))
        hg_grow_table(flows);
    for (unsigned i = 0; i < flows->claim_count; i++) {
        if (is_nearly_full(flows) && !flows->old_table)
            evict_near(flows, flows->claims[i]);
        if (flows->outside_count && flows->stats->active < flows->capacity)
            move_to_main_table(flows, flows->claims[i].signature, flows->now);
    }
    flows->claim_count = flows->outside_count = 0;
}

/* Each reload numbers its verdicts higher, so old ones must be cleared before the numbers wrap around. */
static void clear_old_verdicts(uint32_t verdicts[2], uint32_t oldest)
{
    for (unsigned direction = 0; direction < 2; direction++)
        if (verdicts[direction] && (int32_t)(verdicts[direction] - oldest) < 0)
            verdicts[direction] = 0;
}

static void sweep_slot(struct hg_flows *flows, struct hg_flow *flow, uint32_t oldest_verdict,
                       const struct hg_columns *columns)
{
    while (flow->signature && hg_has_expired(flows, flow))
        remove_entry(flows, flow);
    if (!flow->signature)
        return;
    clear_old_verdicts(flow->verdicts, oldest_verdict);
    FOR_EACH_SIDE (side, flows)
        if (side >= HG_SIDE_GROUP_VERDICTS)
            clear_old_verdicts(hg_flow_side_if_any(flows, flow, side), oldest_verdict);
    if (!hg_reaches_a_sensor(flow))
        return;
    /* A column that is unused, or that this entry has not filled in yet, may name any sensor. */
    for (unsigned column = 0; column < columns->count; column++)
        flows->open_in_sweep[flow->sensors[column]] += columns->of_sensor[flow->sensors[column]] == column;
}

/*
 * Nothing replaces a lasting entry in the overflow table, and it asks for room only when it has a packet. A
 * set full of silent ones would shut out every newcomer, however much of the main table had fallen idle.
 */
static void sweep_overflow(struct hg_flows *flows, uint32_t slots)
{
    for (; slots; slots--) {
        struct hg_flow *flow =
            flows->slots + (flows->overflow_cursor++ & (flows->overflow_sets * HG_OVERFLOW_WAYS - 1));
        if (!flow->signature || (flow->stamp & HG_FLOW_BRIEF) ||
            hg_flows_find(flows, flow->signature) != flow)
            continue;
        uint32_t idle = hg_flow_idle_seconds(flows, flow);
        if (idle > LAST_PACKETS_WAIT && hg_flow_is_closed(flow)) {
            flows->stats->evicted++;
            *flow = (struct hg_flow){0};
            continue;
        }
        if (is_nearly_full(flows))
            evict_near(flows, (struct hg_flow_claim){flow->signature, flow->packets >= HG_HANDSHAKE});
        /* The idle time is rounded up, so that the entry misses no refresh. */
        if (flows->stats->active < RTE_MIN(flows->capacity, flows->grows_at))
            move_to_main_table(flows, flow->signature, flows->now - idle - 1);
    }
}

void hg_flows_sweep(struct hg_flows *flows, uint32_t slots, uint32_t oldest_verdict,
                    const struct hg_columns *columns)
{
    hg_grow_table(flows);
    if (flows->old_table)
        return;
    if (hg_flows_crowded(flows))
        sweep_overflow(flows,
                       RTE_ALIGN_CEIL(slots, MAIN_SLOTS_PER_OVERFLOW_SLOT) / MAIN_SLOTS_PER_OVERFLOW_SLOT);
    struct hg_flow *table = flows->table->slots;
    uint32_t all = (uint32_t)hg_table_slots(flows->table);
    uint32_t end = flows->stats->active ? RTE_MIN(flows->cursor + slots, all) : all;
    for (uint32_t at = flows->cursor; at < end && flows->stats->active; at++)
        if (table[at].signature)
            sweep_slot(flows, &table[at], oldest_verdict, columns);
    flows->cursor = end;
    if (end < all)
        return;
    memcpy(flows->stats->connections, flows->open_in_sweep, sizeof flows->open_in_sweep);
    memset(flows->open_in_sweep, 0, sizeof flows->open_in_sweep);
    flows->cursor = 0;
    flows->stats->sweeps++;
}
