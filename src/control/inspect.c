#include "control/inspect.h"

#include <stdlib.h>

#include "control/control.h"
#include "control/endpoints.h"
#include "control/ledger.h"
#include "control/rule_hits.h"
#include "datapath/flow_query.h"

#define DEFAULT_FLOWS_SHOWN 20
#define MOST_CANDIDATES 200
#define MOST_RULE_SERIES 500

static json_t *sensor_name(const struct hg_control *control, uint8_t slot)
{
    return hg_json_text(control->sensor_table.entries[slot].sensor.config.name);
}

static bool is_down(const struct hg_control *control, uint8_t slot)
{
    return control->sensor_table.entries[slot].health.down;
}

static json_t *rule_json(const struct hg_rules *rules, uint32_t index)
{
    return json_pack("{so so ss}", "origin", hg_json_text(hg_rule_origin(rules, index)), "text",
                     hg_json_text(hg_rule_text(rules, index)), "action", hg_rule_action(rules, index));
}

/* {"rule": ..., "dropped": ...} */
static json_t *verdict_json(const struct hg_ruleset *set, const struct hg_tuple *tuple)
{
    uint32_t verdict = hg_ruleset_unmatched(set);
    if (set->rules)
        hg_rules_match_tuples(set->rules, &tuple, &verdict, 1);
    bool matched = verdict != hg_ruleset_unmatched(set);
    return json_pack("{so sb}", "rule",
                     matched ? rule_json(set->rules, hg_verdict_rule(verdict)) : json_null(), "dropped",
                     hg_verdict_drops(verdict));
}

/* Without ports, one verdict is only an example, so this adds every rule that could match. */
static void add_candidates(json_t *object, const struct hg_ruleset *set, const struct hg_endpoints *asked)
{
    if (asked->ports_given || !set->rules)
        return;
    struct hg_tuple tuple = hg_tuple_of(&asked->kept);
    uint32_t indexes[MOST_CANDIDATES];
    size_t count = hg_rules_candidates(set->rules, &tuple, asked->protocol_given, indexes, MOST_CANDIDATES);
    json_t *rules = json_array();
    for (size_t i = 0; i < count && i < MOST_CANDIDATES; i++)
        json_array_append_new(rules, rule_json(set->rules, indexes[i]));
    json_object_update_new(
        object, json_pack("{so sI}", "could_match", rules, "could_match_count", (json_int_t)count));
}

/* Adds "lost", and "losses" with an element for each sensor. */
static void add_losses(json_t *object, const struct hg_control *control, const struct hg_kept_tuple *ends)
{
    struct hg_loss losses[HG_MOST_FLOW_LOSSES];
    json_t *list = json_array();
    uint64_t lost = 0;
    for (unsigned i = hg_query_losses(control->dataplane, ends, losses); i-- > 0;) {
        unsigned sensor = losses[i].sensor;
        json_array_append_new(
            list, json_pack("{so sI si}", "sensor",
                            sensor == HG_NO_SENSOR ? json_null() : sensor_name(control, (uint8_t)sensor),
                            "frames", (json_int_t)losses[i].frames, "seconds_ago", losses[i].seconds_ago));
        lost += losses[i].frames;
    }
    json_object_update_new(object, json_pack("{sI so}", "lost", (json_int_t)lost, "losses", list));
}

static json_t *explain_group(const struct hg_control *control, unsigned index,
                             const struct hg_endpoints *asked, const struct hg_flow_info *seen)
{
    const struct hg_snapshot *snapshot = control->snapshot;
    const struct hg_group *group = &snapshot->groups[index];
    struct hg_tuple tuple = hg_tuple_of(&asked->kept);
    bool sticky = seen->tracked && snapshot->keeps_flows_in[seen->sensors[index]] == index + 1;
    bool lacks_ports =
        group->key == HG_KEY_FLOW && hg_protocol_has_ports(tuple.protocol) && asked->ports_given < 2;

    bool is_known = sticky || (!group->balanced && group->key != HG_KEY_MAC && !lacks_ports);
    uint8_t slot = seen->sensors[index];
    if (is_known && !sticky)
        slot = hg_rendezvous_pick(&group->rendezvous,
                                  hg_key_hash(group->key, &tuple, NULL, &snapshot->parser.home));

    json_t *object = verdict_json(&snapshot->policy.sets[1 + index], &tuple);
    json_object_update_new(object, json_pack("{so sb sb sb}", "sensor",
                                             is_known ? sensor_name(control, slot) : json_null(), "down",
                                             is_known && is_down(control, slot), "sticky", sticky, "shunted",
                                             seen->shunted >> index & 1));
    add_candidates(object, &snapshot->policy.sets[1 + index], asked);
    return object;
}

void hg_command_explain(void *context, struct hg_call *call, const json_t *request)
{
    const struct hg_control *control = context;
    struct hg_endpoints asked;
    struct hg_error error;
    if (hg_endpoints_read(request, &asked, &error)) {
        hg_call_fail(call, &error);
        return;
    }
    struct hg_tuple tuple = hg_tuple_of(&asked.kept);
    struct hg_flow_info seen = hg_query_flow(control->dataplane, &asked.kept);
    json_t *groups = json_object(), *result = verdict_json(&control->policy->sets[0], &tuple);
    bool frame_rules = control->policy->sets[0].needs_frames, shunted = true;
    for (unsigned group = 0; group < control->config->group_count; group++) {
        json_object_set_new(groups, control->config->groups[group].name,
                            explain_group(control, group, &asked, &seen));
        frame_rules |= control->policy->sets[1 + group].needs_frames;
        shunted &= seen.shunted >> group & 1;
    }
    json_object_update_new(result, json_pack("{sb sb sI sb so}", "shunted", shunted, "tracked", seen.tracked,
                                             "packets", (json_int_t)seen.packets, "frame_rules", frame_rules,
                                             "groups", groups));
    add_candidates(result, &control->policy->sets[0], &asked);
    add_losses(result, control, &asked.kept);
    if (asked.ports_given == 1)
        json_object_set_new(result, "assumed_port", json_integer(HG_ASSUMED_PORT));
    if (asked.ports_given && !asked.protocol_given)
        json_object_set_new(result, "assumed_protocol", json_string("tcp"));
    hg_call_answer(call, result);
}

static json_int_t hits_of(const struct hg_control *control, const struct hg_ruleset *set, uint32_t rule)
{
    return (json_int_t)hg_rule_hits(set, control->dataplane->roles.lcores, rule);
}

static void add_series(json_t *series, json_t *row, const char *group, json_int_t hits)
{
    json_object_update_new(row, json_pack("{so sI}", "group", hg_json_text(group), "hits", hits));
    json_array_append_new(series, row);
}

/* Each rule set has an equal share of the series. Its first rules get them, and the rest are summed. */
json_t *hg_ledger_with_rule_hits(void *context)
{
    const struct hg_control *control = context;
    const struct hg_ruleset *sets = control->policy->sets;
    json_t *ledger = hg_ledger(context), *series = json_array();
    unsigned set_count = 0;
    for (unsigned index = 0; index < HG_RULESETS; index++)
        set_count += sets[index].rules != NULL;
    for (unsigned index = 0; index < HG_RULESETS; index++) {
        const struct hg_ruleset *set = &sets[index];
        if (!set->rules)
            continue;
        const char *group = index ? control->config->groups[index - 1].name : "";
        uint32_t count = hg_rules_count(set->rules), shown = RTE_MIN(count, MOST_RULE_SERIES / set_count - 2);
        json_int_t others = 0;
        for (uint32_t rule = 0; rule < shown; rule++) {
            json_t *row = rule_json(set->rules, rule);
            json_object_set_new(row, "position", json_integer(rule + 1));
            add_series(series, row, group, hits_of(control, set, rule));
        }
        for (uint32_t rule = shown; rule < count; rule++)
            others += hits_of(control, set, rule);
        if (shown < count)
            add_series(series, json_pack("{ss}", "position", "others"), group, others);
        add_series(series, json_pack("{ss ss}", "position", "none", "action", "pass"), group,
                   hits_of(control, set, count));
    }
    json_object_set_new(ledger, "rule_hits", series);
    return ledger;
}

/* How far one client has got through the rules. */
struct rule_cursor {
    const struct hg_control *control;
    uint32_t verdict_base; /* which no other policy has */
    unsigned set;
    uint32_t rule;
};

static int next_rule(void *state, json_t **element, struct hg_error *error)
{
    struct rule_cursor *cursor = state;
    const struct hg_control *control = cursor->control;
    const struct hg_ruleset *sets = control->policy->sets;
    /* Keeping the old rules for a slow client would let each client pin a rule set's memory. */
    if (sets->base != cursor->verdict_base)
        return hg_fail(error, "the rules were reloaded while they were being listed; ask again");
    for (; cursor->set < HG_RULESETS; cursor->set++, cursor->rule = 0) {
        const struct hg_ruleset *set = &sets[cursor->set];
        if (!set->rules || cursor->rule == hg_rules_count(set->rules))
            continue;
        *element = rule_json(set->rules, cursor->rule);
        json_object_set_new_nocheck(*element, "group",
                                    cursor->set ? hg_json_text(control->config->groups[cursor->set - 1].name)
                                                : json_null());
        json_object_set_new_nocheck(*element, "hits", json_integer(hits_of(control, set, cursor->rule++)));
        return 0;
    }
    *element = NULL;
    return 0;
}

void hg_command_rules(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    const struct hg_control *control = context;
    const struct hg_ruleset *top = control->policy->sets;
    struct rule_cursor *cursor = hg_need(malloc(sizeof *cursor));
    *cursor = (struct rule_cursor){.control = control, .verdict_base = top->base};
    hg_call_stream(call, json_pack("{sI}", "unmatched", hits_of(control, top, hg_rules_count(top->rules))),
                   (struct hg_reply_stream){"rules", next_rule, free, cursor});
}

static json_t *flow_json(const struct hg_control *control, const struct hg_flow_info *seen)
{
    struct hg_tuple tuple = hg_tuple_of(&seen->ends);
    json_t *object = hg_endpoints_json(&tuple, true), *sensors = json_object();
    json_t *shunted_in = json_array(), *down_in = json_array();
    for (unsigned group = 0; group < control->config->group_count; group++) {
        const char *name = control->config->groups[group].name;
        if ((seen->dropped >> group & 1) ||
            control->sensor_table.entries[seen->sensors[group]].group != group)
            continue;
        json_object_set_new(sensors, name, sensor_name(control, seen->sensors[group]));
        if (seen->shunted >> group & 1)
            json_array_append_new(shunted_in, hg_json_text(name));
        if (is_down(control, seen->sensors[group]))
            json_array_append_new(down_in, hg_json_text(name));
    }
    json_object_update_new(object, json_pack("{so so}", "shunted_in", shunted_in, "down_in", down_in));
    json_object_update_new(object, json_pack("{sI si sb sb so}", "packets", (json_int_t)seen->packets, "idle",
                                             seen->idle_seconds, "shunted", seen->shunted != 0, "dropped",
                                             json_object_size(sensors) == 0, "sensors", sensors));
    add_losses(object, control, &seen->ends);
    return object;
}

/* The connections that one client is still to get. */
struct flow_cursor {
    const struct hg_control *control;
    size_t next, count;
    struct hg_flow_info flows[];
};

static int next_flow(void *state, json_t **element, struct hg_error *error __rte_unused)
{
    struct flow_cursor *cursor = state;
    *element =
        cursor->next < cursor->count ? flow_json(cursor->control, &cursor->flows[cursor->next++]) : NULL;
    return 0;
}

/* Moves the connections of a host or prefix to the front, and returns their number. */
static size_t keep_flows_of(const struct hg_prefix *host, struct hg_flow_info flows[], size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hg_kept_tuple *ends = &flows[i].ends;
        unsigned width = ends->tuple.width;
        if (hg_prefix_holds(host, ends->addresses, width) ||
            hg_prefix_holds(host, ends->addresses + width, width))
            flows[kept++] = flows[i];
    }
    return kept;
}

/* The connections that the tables hold beyond those whose addresses are known. */
static json_int_t count_unlisted(const struct hg_dataplane *dataplane, size_t listed)
{
    json_int_t tracked = 0;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        const struct hg_flow_stats *stats = &dataplane->lcore_info[i].stats->flows;
        tracked += (json_int_t)stats->active - stats->affinities;
    }
    return RTE_MAX(tracked - (json_int_t)listed, 0);
}

void hg_command_flows(void *context, struct hg_call *call, const json_t *request)
{
    const struct hg_control *control = context;
    const char *host_text = json_string_value(json_object_get(request, "host"));
    struct hg_prefix host;
    struct hg_error error;
    if (host_text && hg_prefix_parse(host_text, HG_MASK_HOST_BITS, &host, &error)) {
        hg_call_fail(call, &error);
        return;
    }
    size_t count;
    struct hg_flow_info *seen = hg_query_top_flows(control->dataplane, &count);
    json_t *result = json_object();
    if (host_text) {
        json_object_set_new(result, "unlisted", json_integer(count_unlisted(control->dataplane, count)));
        count = keep_flows_of(&host, seen, count);
    }

    json_int_t limit = json_integer_value(json_object_get(request, "limit"));
    count = RTE_MIN(count, limit > 0 ? (size_t)limit : DEFAULT_FLOWS_SHOWN);
    struct flow_cursor *cursor = hg_need(malloc(sizeof *cursor + count * sizeof *seen));
    *cursor = (struct flow_cursor){.control = control, .count = count};
    memcpy(cursor->flows, seen, count * sizeof *seen);
    free(seen);
    hg_call_stream(call, result, (struct hg_reply_stream){"flows", next_flow, free, cursor});
}
