/* Finds and makes the entries of the connection table. */
#include "flow/slots.h"

#define MILLISECONDS 1000u

/* An opening packet may still be answered after this many milliseconds. */
#define ANSWER_WAIT 750u

/* The main table takes this many more brief entries rather than evict one that may still be answered. */
#define ROOM_TO_SPARE 65536u

/* One entry in this many is kept free for that, since a flood would otherwise fill the table to its end. */
#define SHARE_IN_RESERVE 64

/* A rank is a stamp shifted left by this many bits, which removes the flags and makes room for the way. */
#define WAY_BITS 8

static inline uint32_t overflow_idle_ms(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return (flows->now_ms - flow->stamp) & HG_FLOW_TIME;
}

uint32_t hg_flow_idle_seconds(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return hg_in_main_table(flows, flow) ? hg_main_idle_seconds(flows, flow)
                                         : overflow_idle_ms(flows, flow) / MILLISECONDS;
}

/* Everything in the overflow table has the short timeout, so it is empty when the crowding has ended. */
static inline bool lives_in_overflow(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return (flow->signature != 0) & (overflow_idle_ms(flows, flow) <= flows->short_timeout * MILLISECONDS);
}

static inline struct hg_flow *find_in_overflow(const struct hg_flows *flows, uint64_t signature)
{
    struct hg_flow *set = hg_flow_overflow_set(flows, signature);
    for (unsigned way = 0; hg_flows_crowded(flows) && way < HG_OVERFLOW_WAYS; way++)
        if (set[way].signature == signature && lives_in_overflow(flows, &set[way]))
            return &set[way];
    return NULL;
}

const struct hg_flow *hg_flows_find(const struct hg_flows *flows, uint64_t signature)
{
    const struct hg_flow_table *old_table = flows->old_table;
    const struct hg_flow *flow = hg_probe(flows->table, signature);
    if (!flow->signature && old_table)
        flow = hg_probe(old_table, signature);
    if (!flow->signature)
        return find_in_overflow(flows, signature);
    return hg_has_expired(flows, flow) ? NULL : flow;
}

static bool burst_uses(const struct hg_flows *flows, const struct hg_flow *flow)
{
    for (unsigned i = 0; i < flows->outside_count; i++)
        if (flows->outside[i] == flow)
            return true;
    return false;
}

/* Whether a new entry, which starts as brief, fits. One that spares an unanswered entry gets more room. */
static inline bool main_table_has_room(const struct hg_flows *flows, bool spares_another)
{
    uint32_t extra = spares_another ? ROOM_TO_SPARE : 0;
    uint32_t reserved = spares_another ? 0 : flows->capacity / SHARE_IN_RESERVE;
    /* The limit grows with the lasting entries, so that the connections of a busy link all get in soon. */
    uint32_t lasting = flows->stats->active - flows->brief;
    return flows->brief < RTE_MIN(flows->least_brief_room + 2 * lasting + extra, flows->most_brief_room) &&
           flows->stats->active < flows->capacity - reserved;
}

/*
 * The higher an entry's rank, the sooner it is replaced. The rank has its idle time above its way, and is
 * less than HG_OVERFLOW_WAYS for one that must stay. Ties go to another way at each turn.
 */
static __rte_always_inline uint32_t highest_rank(const struct hg_flows *flows, const struct hg_flow *set,
                                                 uint32_t turn, bool all_brief)
{
    const uint32_t now = (flows->now_ms << WAY_BITS) + HG_OVERFLOW_WAYS;
    uint32_t highest = 0;
#pragma GCC unroll 4
    for (unsigned way = 0; way < HG_OVERFLOW_WAYS; way++) {
        uint32_t rank = now - (set[way].stamp << WAY_BITS);
        if (!all_brief && !(set[way].stamp & HG_FLOW_BRIEF))
            rank = lives_in_overflow(flows, &set[way]) ? 0 : (HG_FLOW_TIME << WAY_BITS) + HG_OVERFLOW_WAYS;
        highest = RTE_MAX(highest, rank + (way ^ turn));
    }
    return highest;
}

/*
 * Returns the slot of the set's longest-idle entry that is brief or dead. If that one may yet be answered and
 * the main table can take the newcomer instead, it returns NULL. If there is no slot at all, it returns a
 * spare one, which lasts only for this burst.
 */
static inline struct hg_flow *take_overflow_slot(struct hg_flows *flows, uint64_t signature)
{
    struct hg_flow *set = hg_flow_overflow_set(flows, signature);
    const uint32_t turn = (uint32_t)flows->stats->created % HG_OVERFLOW_WAYS;
    const bool all_brief = set[0].stamp & set[1].stamp & set[2].stamp & set[3].stamp & HG_FLOW_BRIEF;
    const uint32_t rank =
        likely(all_brief) ? highest_rank(flows, set, turn, true) : highest_rank(flows, set, turn, false);
    struct hg_flow *slot = &set[rank % HG_OVERFLOW_WAYS ^ turn];
    const uint32_t idle = rank >> WAY_BITS;
    if (main_table_has_room(flows, true) && idle < ANSWER_WAIT)
        return NULL;
    if (unlikely(!idle) && (rank < HG_OVERFLOW_WAYS || burst_uses(flows, slot))) {
        flows->stats->untracked++;
        return flows->slots + (size_t)flows->overflow_sets * HG_OVERFLOW_WAYS + flows->outside_count;
    }
    flows->stats->evicted += idle < flows->short_timeout * MILLISECONDS;
    return slot;
}

static inline void start_entry(const struct hg_flows *flows, struct hg_flow *slot, uint64_t signature,
                               uint32_t state)
{
    *slot = (struct hg_flow){.signature = signature, .stamp = state};
    FOR_EACH_SIDE (side, flows)
        memset(hg_flow_side_if_any(flows, slot, side), 0, flows->sides[side].size);
}

static inline void set_stamp(struct hg_flow *flow, uint32_t time)
{
    flow->stamp = (flow->stamp & ~HG_FLOW_TIME) | time;
}

/* Finds the entry or makes it in this state, and stamps it with the time. */
static __rte_always_inline struct hg_flow_update look_up(struct hg_flows *flows, uint64_t signature,
                                                         uint32_t state)
{
    struct hg_flow *flow = unlikely(flows->old_table) ? hg_probe_and_migrate(flows, signature)
                                                      : hg_probe(flows->table, signature);
    if (flow->signature && likely(!hg_has_expired(flows, flow))) {
        bool is_due = hg_main_idle_seconds(flows, flow) > flows->since_refresh;
        set_stamp(flow, flows->now);
        return (struct hg_flow_update){flow, is_due ? HG_FLOW_REFRESHED : 0};
    }

    struct hg_flow_update update = {flow->signature ? NULL : find_in_overflow(flows, signature),
                                    HG_FLOW_REFRESHED};
    if (!update.flow) {
        update.events = HG_FLOW_CREATED;
        if (flow->signature || main_table_has_room(flows, false) ||
            !(update.flow = take_overflow_slot(flows, signature))) {
            if (flow->signature)
                hg_count_entry(flows, flow, -1);
            start_entry(flows, flow, signature, state | flows->now);
            hg_count_entry(flows, flow, 1);
            return (struct hg_flow_update){flow, HG_FLOW_CREATED};
        }
        start_entry(flows, update.flow, signature, state);
    }
    set_stamp(update.flow, flows->now_ms);
    flows->outside[flows->outside_count++] = update.flow;
    flows->crowded_for = flows->short_timeout + 1;
    return update;
}

static void claim_room(struct hg_flows *flows, const struct hg_flow *flow, bool proven)
{
    flows->claims[flows->claim_count++] = (struct hg_flow_claim){flow->signature, proven};
}

/* Call it when an entry stops being brief, and then at each packet while it is outside the main table. */
static void note_lasting(struct hg_flows *flows, struct hg_flow *flow, bool was_brief, bool proven)
{
    /* The search for room is slow, so a long connection that has found none asks again only now and then. */
    enum { EAGER_PACKETS = 16, RETRY_INTERVAL = 64 };
    if (hg_in_main_table(flows, flow))
        flows->brief--;
    else
        flows->stats->untracked +=
            !was_brief && !(flow->stamp & HG_FLOW_AFFINITY) && flows->stats->active >= flows->capacity;
    if (was_brief || flow->packets <= EAGER_PACKETS || flow->packets % RETRY_INTERVAL == 0)
        claim_room(flows, flow, proven);
}

struct hg_flow_update hg_flows_enter(struct hg_flows *flows, uint64_t signature, unsigned direction,
                                     uint8_t tcp_flags, bool trusted)
{
    /* A new entry starts in the state after its first packet, which is cheap to tell from a constant. */
    struct hg_flow first = {.stamp = HG_FLOW_BRIEF | HG_FLOW_OPENING};
    hg_flow_advance(&first, direction, tcp_flags);
    struct hg_flow_update update = look_up(flows, signature, first.stamp);
    struct hg_flow *flow = update.flow;
    if (update.events & HG_FLOW_CREATED) {
        flow->packets = first.packets;
        flows->stats->created++;
        return update;
    }
    /* Only a connection that was seen outside a foreign tunnel has a verdict. */
    if (unlikely(!trusted) && (flow->verdicts[0] | flow->verdicts[1]))
        tcp_flags &= HG_TCP_ACK;
    if (unlikely(hg_flow_closed_by_both(flow)) && (tcp_flags & HG_TCP_SYN))
        update.events |= HG_FLOW_REOPENED;
    flows->stats->created += (update.events & HG_FLOW_REOPENED) != 0;

    uint32_t before = flow->stamp;
    hg_flow_advance(flow, direction, tcp_flags);
    uint32_t ended = before & ~flow->stamp;
    update.events |=
        (ended & HG_FLOW_OPENING ? HG_FLOW_ESTABLISHED : 0) | (ended & HG_FLOW_BRIEF ? HG_FLOW_REFRESHED : 0);
    if (!(flow->stamp & HG_FLOW_BRIEF) && ((ended & HG_FLOW_BRIEF) || !hg_in_main_table(flows, flow)))
        note_lasting(flows, flow, ended & HG_FLOW_BRIEF, flow->packets >= HG_HANDSHAKE);
    return update;
}

struct hg_flow *hg_flows_affinity(struct hg_flows *flows, uint64_t signature,
                                  const struct hg_flow *connection, bool *is_new)
{
    struct hg_flow_update update = look_up(flows, signature, HG_FLOW_AFFINITY | HG_FLOW_BRIEF);
    struct hg_flow *affinity = update.flow;
    bool was_brief = affinity->stamp & HG_FLOW_BRIEF;
    *is_new = update.events & HG_FLOW_CREATED;
    if (!(connection->stamp & HG_FLOW_BRIEF) && (was_brief || !hg_in_main_table(flows, affinity))) {
        affinity->stamp &= ~(uint32_t)HG_FLOW_BRIEF;
        affinity->packets++;
        note_lasting(flows, affinity, was_brief, hg_in_main_table(flows, connection));
    }
    return affinity;
}
