/* The pass that tells the history and the captures what the other passes have decided. */
#include "datapath/passes.h"
#include "datapath/side_tables.h"
#include "record/capture.h"

/* Each of these bits stands for a record that a connection has had, and is not to get again. */
enum {
    SHUNTED_IN = 0,                               /* plus the group */
    LOGGED_BY = HG_MAX_GROUPS,                    /* plus twice the rule set, plus 1 for a drop */
    LOGGED_OUTSIDE = LOGGED_BY + 2 * HG_RULESETS, /* a foreign tunnel or an ICMP error that holds it */
};

static_assert(LOGGED_OUTSIDE < 32, "the bits fit a word");

#define EVERY_GROUP ((1u << HG_MAX_GROUPS) - 1)

static uint32_t *recorded_of(struct hg_worker *worker, size_t i)
{
    struct hg_recorded *recorded = hg_flows_side(&worker->flows, HG_SIDE_RECORDED);
    recorded += hg_flow_index(&worker->flows, worker->burst.entries[i]);
    if (recorded->verdict_base != worker->snapshot->policy.sets[0].base)
        *recorded = (struct hg_recorded){.verdict_base = worker->snapshot->policy.sets[0].base};
    return &recorded->bits;
}

static struct hg_connection connection_of(const struct hg_burst *burst, size_t i,
                                          const struct hg_tuple *tuple)
{
    /* A first fragment's own tuple points into the frame, where ICMP's type is. */
    if (tuple == &burst->flows[i] && (burst->traits[i] & HG_FRAGMENT) && !tuple->has_ports &&
        !(burst->traits[i] & HG_LATER_FRAGMENT) && burst->packets[i].flow.width == tuple->width)
        tuple = &burst->packets[i].flow;
    return hg_connection_of(tuple, hg_bytes(burst->frames[i]), burst->frames[i]->pkt_len);
}

static void record(struct hg_worker *worker, size_t i, const struct hg_tuple *tuple, struct hg_fate fate)
{
    enum hg_budget budget =
        worker->burst.ages[i] < HG_ESTABLISHED ? HG_BUDGET_OPENING : HG_BUDGET_ESTABLISHED;
    if (fate.rule_text)
        budget = HG_BUDGET_LOG_RULES;
    if (!hg_tuple_is_ip(tuple) || !hg_spend_budget(worker->conf.recorder, budget, worker->now))
        return;
    struct hg_connection connection = connection_of(&worker->burst, i, tuple);
    hg_record_connection(worker->conf.recorder, &connection, &fate);
}

static struct hg_fate fate_in_group(const struct hg_burst *burst, size_t i, unsigned group,
                                    const char *reason)
{
    return (struct hg_fate){.reason = reason, .group = group, .sensor = burst->sensors[group][i]};
}

/* Adds the rule that the frame met in this set. */
static struct hg_fate with_rule(const struct hg_worker *worker, size_t i, unsigned set, struct hg_fate fate)
{
    const struct hg_rules *rules = worker->snapshot->policy.sets[set].rules;
    uint32_t rule = hg_verdict_rule(worker->burst.verdicts[set][i]);
    fate.rule_origin = hg_rule_origin(rules, rule);
    fate.rule_text = hg_rule_text(rules, rule);
    return fate;
}

static struct hg_fate fate_by_rule(const struct hg_worker *worker, size_t i, unsigned set)
{
    const char *reason = hg_verdict_drops(worker->burst.verdicts[set][i]) ? "rule" : "passed";
    return with_rule(
        worker, i, set,
        set ? fate_in_group(&worker->burst, i, set - 1, reason)
            : (struct hg_fate){.reason = reason, .group = HG_MAX_GROUPS, .sensor = HG_NO_SENSOR});
}

/* Returns those of the frames that a rule set drops. It must have been applied to them all. */
static uint64_t dropped_by(const struct hg_worker *worker, unsigned set, uint64_t frames)
{
    return worker->snapshot->policy.sets[set].rules
               ? hg_frames_at_least(frames, worker->burst.verdicts[set], 1, 1)
               : 0;
}

static void record_logged(struct hg_worker *worker, unsigned set, uint64_t frames)
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_rules *rules = worker->snapshot->policy.sets[set].rules;
    const bool *logs = rules ? hg_rules_logs(rules) : NULL;
    HG_FOR_EACH_FRAME (i, logs ? frames : 0) {
        uint32_t verdict = burst->verdicts[set][i];
        if (!logs[hg_verdict_rule(verdict)])
            continue;
        /* The rule saw the outer headers, and anybody could forge the inner ones. */
        bool outside = burst->traits[i] & (HG_FOREIGN | HG_ICMP_ERROR);
        uint32_t bit = 1u << (outside ? LOGGED_OUTSIDE : LOGGED_BY + 2 * set + hg_verdict_drops(verdict));
        uint32_t *recorded = recorded_of(worker, i);
        if (*recorded & bit)
            continue;
        *recorded |= bit;
        record(worker, i, outside ? &burst->trusted[i] : &burst->flows[i], fate_by_rule(worker, i, set));
    }
}

/* The pass of the shunts has just left a connection's groups in the low bits. */
static uint32_t groups_shunted_on_request(const struct hg_worker *worker, size_t i)
{
    const uint32_t *groups = hg_flow_side_if_any(&worker->flows, worker->burst.entries[i], HG_SIDE_SHUNTED);
    return worker->snapshot->shunts && groups ? *groups & EVERY_GROUP : 0;
}

static bool is_shunted_on_request(const struct hg_worker *worker, size_t i, unsigned group)
{
    return groups_shunted_on_request(worker, i) >> group & 1;
}

/*
 * A new connection on the same ports, or a new shunt after one has ended, gets its own records. The first
 * frame after a shunt is revisited, as all of a shunted connection's are.
 */
static void forget_what_has_ended(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    if (!worker->flows.sides[HG_SIDE_RECORDED].states)
        return;
    HG_FOR_EACH_FRAME (i, burst->revisited & ~burst->created) {
        uint32_t *recorded = recorded_of(worker, i);
        if (burst->reopened & hg_bit(i))
            *recorded = 0;
        else if (*recorded >> SHUNTED_IN & EVERY_GROUP)
            *recorded &= ~((EVERY_GROUP & ~groups_shunted_on_request(worker, i)) << SHUNTED_IN);
    }
}

static void record_shunted_on_request(struct hg_worker *worker, unsigned group, uint64_t shunted)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, shunted) {
        uint32_t *recorded = recorded_of(worker, i), bit = 1u << (SHUNTED_IN + group);
        if ((*recorded & bit) || !is_shunted_on_request(worker, i, group))
            continue;
        *recorded |= bit;
        record(worker, i, &burst->flows[i], fate_in_group(burst, i, group, "shunted"));
    }
}

static void record_loss(struct hg_worker *worker, size_t i, unsigned group, const char *reason)
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_recording *recording = worker->snapshot->recording;
    if (hg_count_loss(&worker->conf.recorder->losses, burst->signatures[i], burst->sensors[group][i],
                      worker->now) &&
        recording && recording->history)
        record(worker, i, &burst->flows[i], fate_in_group(burst, i, group, reason));
}

static void record_history(struct hg_worker *worker, uint64_t passed)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_recording *recording = snapshot->recording;
    const struct hg_burst *burst = &worker->burst;
    forget_what_has_ended(worker);
    for (unsigned set = 0; recording->has_log_rules && set <= snapshot->group_count; set++)
        record_logged(worker, set, set ? passed : burst->owned);
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        uint64_t withheld = passed & ~burst->wanted[group];
        if (withheld && snapshot->shunts)
            record_shunted_on_request(worker, group, withheld & ~dropped_by(worker, 1 + group, withheld));
        HG_FOR_EACH_FRAME (i, recording->has_dead_sensors ? burst->wanted[group] : 0)
            if (recording->sensors[burst->sensors[group][i]].is_dead)
                record_loss(worker, i, group, "sensor_down");
    }
}

static void capture(struct hg_worker *worker, size_t i, struct hg_fate fate)
{
    struct hg_frame_view view = hg_view_of(worker->burst.frames[i]);
    hg_capture_frame(worker->conf.recorder, &view, &fate);
}

static struct hg_fate fate_of_shunted(const struct hg_worker *worker, size_t i, unsigned group)
{
    struct hg_fate fate = fate_in_group(&worker->burst, i, group, "shunted");
    if (is_shunted_on_request(worker, i, group))
        return fate;
    const unsigned sets[] = {0, 1 + group};
    for (size_t at = 0; at < RTE_DIM(sets); at++)
        if (worker->burst.shunted_by_rule[sets[at]] & hg_bit(i))
            return with_rule(worker, i, sets[at], fate);
    return fate;
}

static void capture_withheld(struct hg_worker *worker, uint64_t passed)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, burst->owned & ~passed)
        capture(worker, i, fate_by_rule(worker, i, 0));
    for (unsigned group = 0; group < worker->snapshot->group_count; group++) {
        uint64_t withheld = passed & ~burst->wanted[group], dropped = dropped_by(worker, 1 + group, withheld);
        HG_FOR_EACH_FRAME (i, withheld)
            capture(worker, i,
                    dropped & hg_bit(i) ? fate_by_rule(worker, i, 1 + group)
                                        : fate_of_shunted(worker, i, group));
    }
}

void hg_record(struct hg_worker *worker)
{
    const struct hg_recording *recording = worker->snapshot->recording;
    uint64_t passed = worker->burst.owned & ~dropped_by(worker, 0, worker->burst.owned);
    if (recording->history)
        record_history(worker, passed);
    if (recording->capture_count)
        capture_withheld(worker, passed);
    memset(worker->burst.shunted_by_rule, 0, sizeof worker->burst.shunted_by_rule);
}

void hg_record_move(struct hg_worker *worker, size_t i, unsigned group, uint8_t from, uint8_t to)
{
    const struct hg_recording *recording = worker->snapshot->recording;
    const struct hg_burst *burst = &worker->burst;
    uint32_t verdict = burst->verdicts[0][i];
    bool is_dropped = verdict < worker->snapshot->policy.sets[0].span && hg_verdict_drops(verdict);
    if (!recording->history || is_dropped)
        return;
    record(worker, i, &burst->flows[i],
           (struct hg_fate){.reason = "moved",
                            .group = group,
                            .sensor = to,
                            .earlier_sensor = recording->sensors[from].name});
}

void hg_record_missing_copy(struct hg_worker *worker, size_t i, unsigned group)
{
    if (worker->conf.recorder)
        record_loss(worker, i, group, "no_buffer");
    if (hg_is_capturing(worker->conf.recorder))
        capture(worker, i, fate_in_group(&worker->burst, i, group, "no_buffer"));
}

void hg_note_connections(struct hg_worker *worker, unsigned group, uint64_t set,
                         struct rte_mbuf *const copies[])
{
    enum { ENOUGH_FOR_PLAIN_HEADERS = 128 };
    const struct hg_burst *burst = &worker->burst;
    const struct hg_group *settings = &worker->snapshot->groups[group];
    bool cuts_plain = settings->trim.snaplen && settings->trim.snaplen < ENOUGH_FOR_PLAIN_HEADERS;
    uint64_t doubtful = cuts_plain ? set : set & (settings->trims ? ~burst->plain : burst->uncached);
    HG_FOR_EACH_FRAME (i, doubtful) {
        struct rte_mbuf *copy = copies[hg_count_frames(set & (hg_bit(i) - 1))];
        if (hg_tuple_is_ip(&burst->flows[i]) && (uint8_t *)(hg_noted_connection(copy) + 1) <= hg_bytes(copy))
            *hg_noted_connection(copy) = connection_of(burst, i, &burst->flows[i]);
    }
}
