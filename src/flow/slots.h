/* What the files of the connection table share: where entries lie, how they move, and when they expire. */
#pragma once

#include "flow/table.h"

/* A lasting connection with this many packets is taken to be no flood. */
#define HG_HANDSHAKE 3

#define FOR_EACH_SIDE(side, flows)                                                                           \
    for (unsigned rest = (flows)->sides_in_use, side; rest && ((side) = rte_bsf32(rest), true);              \
         rest &= rest - 1)

static inline size_t hg_table_slots(const struct hg_flow_table *table)
{
    return HG_FLOWS_PER_LINE * table->lines;
}

static inline struct hg_flow *hg_next_slot(const struct hg_flow_table *table, struct hg_flow *slot)
{
    return ++slot == table->slots + hg_table_slots(table) ? table->slots : slot;
}

/* The entry with this signature, or the empty slot where it belongs. */
static inline struct hg_flow *hg_probe(const struct hg_flow_table *table, uint64_t signature)
{
    for (struct hg_flow *line = hg_flow_home(table, signature);; line = hg_next_slot(table, line + 1)) {
        /* Which of a line's two slots it is cannot be predicted, so only the line is decided by a branch. */
        struct hg_flow *slot = line + ((line->signature != signature) & (line->signature != 0));
        if (likely((slot->signature == signature) | !slot->signature))
            return slot;
    }
}

static inline bool hg_in_main_table(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return flow >= flows->tables[0].slots;
}

/* Every entry that is in use takes the slow path once in this many seconds. */
static inline uint32_t hg_refresh_period(const struct hg_flows *flows)
{
    return 1 + flows->short_timeout / 4;
}

static inline uint32_t hg_main_idle_seconds(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return (flows->now - flow->stamp) & HG_FLOW_TIME;
}

/* For an entry of the main table. */
static inline bool hg_has_expired(const struct hg_flows *flows, const struct hg_flow *flow)
{
    /* A reset keeps the long timeout, because one forged packet is enough for it. */
    bool ends_soon = (flow->stamp & HG_FLOW_BRIEF) || hg_flow_closed_by_both(flow);
    uint32_t lag = flow->stamp & HG_FLOW_AFFINITY ? hg_refresh_period(flows) : 0;
    return hg_main_idle_seconds(flows, flow) > (ends_soon ? flows->short_timeout : flows->timeout) + lag;
}

/* Whether the entry is an open connection that no rule drops wholly. */
static inline bool hg_reaches_a_sensor(const struct hg_flow *flow)
{
    bool passed =
        (flow->verdicts[0] && !(flow->verdicts[0] & 1)) || (flow->verdicts[1] && !(flow->verdicts[1] & 1));
    return !(flow->stamp & HG_FLOW_AFFINITY) && !hg_flow_is_closed(flow) &&
           (passed || !(flow->verdicts[0] | flow->verdicts[1]));
}

/* Adds an entry of the main table to the counts, or with a sign of -1 takes it out. */
static inline void hg_count_entry(struct hg_flows *flows, const struct hg_flow *flow, int sign)
{
    flows->stats->active += (uint32_t)sign;
    flows->stats->affinities += flow->stamp & HG_FLOW_AFFINITY ? (uint32_t)sign : 0;
    flows->brief += flow->stamp & HG_FLOW_BRIEF ? (uint32_t)sign : 0;
}

/* Copies an entry with its side states. */
void hg_copy_entry(const struct hg_flows *flows, struct hg_flow *to, const struct hg_flow *from);

/* Empties a slot of a main table. Later entries may move into it. */
void hg_clear_slot(const struct hg_flows *flows, const struct hg_flow_table *table, struct hg_flow *gap);

/* As hg_probe in the present table, but it first brings the entry over if it is still in the old one. */
struct hg_flow *hg_probe_and_migrate(struct hg_flows *flows, uint64_t signature);

/* Takes one step towards a larger table, if one is needed. */
void hg_grow_table(struct hg_flows *flows);
