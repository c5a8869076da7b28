#include "control/inspect.h"

#include <stdlib.h>

#include "control/control.h"
#include "control/endpoints.h"

#define FLOWS_SHOWN 20

/* A connection as its owner had it a moment ago. */
struct sighting {
    struct hg_kept_tuple ends;
    struct hg_flow flow;
    uint32_t idle;
    uint8_t shunted, dropped; /* a bit for each group */
    bool tracked;
};

/* Whether the rules have dropped every direction that they have judged. */
static bool drops_all(const uint32_t verdicts[2])
{
    return (verdicts[0] || verdicts[1]) && (!verdicts[0] || hg_verdict_drops(verdicts[0])) &&
           (!verdicts[1] || hg_verdict_drops(verdicts[1]));
}

static uint8_t dropped_for(const struct hg_flows *flows, const struct hg_flow *flow)
{
    unsigned groups = drops_all(flow->verdicts) ? UINT8_MAX : 0;
    for (unsigned group = 0, word = HG_EXTRA_VERDICTS; word < flows->extra_words; group++, word += 2)
        groups |= (unsigned)drops_all(hg_flow_extras(flows, flow) + word) << group;
    return (uint8_t)groups;
}

static struct sighting look_up(const struct hg_control *control, const struct hg_kept_tuple *ends)
{
    const struct hg_crew *crew = &control->engine->crew;
    const struct hg_secret *secret = &control->engine->secret;
    struct hg_tuple tuple = hg_tuple_of(ends);
    unsigned owner =
        crew->steering.workers[hg_steering_bucket(&crew->steering, tuple.addresses, tuple.width)];
    const struct hg_flows *flows = &crew->lcores[owner]->worker.flows;
    uint64_t signature = hg_sign(secret, &tuple).value;

    struct sighting sighting = {.ends = *ends};
    const struct hg_flow *flow = hg_flows_find(flows, signature);
    if (flow) {
        sighting.flow = *flow;
        sighting.tracked = sighting.flow.signature == signature;
        sighting.idle = hg_flow_silence(flows, &sighting.flow);
        sighting.dropped = sighting.tracked ? dropped_for(flows, flow) : 0;
    }
    if (sighting.tracked && control->snapshot->counts_payloads)
        sighting.shunted = hg_groups_past(control->snapshot, hg_flow_extras(flows, flow)[HG_EXTRA_PAYLOADS]);
    if (control->snapshot->shunts)
        sighting.shunted |= hg_shunts_match(control->snapshot->shunts, secret, &tuple, signature);
    sighting.shunted &= (uint8_t)~sighting.dropped;
    return sighting;
}

static json_t *sensor_name(const struct hg_control *control, uint8_t slot)
{
    return hg_json_text(control->roster.members[slot].sensor.config.name);
}

static json_t *rule_json(const struct hg_rules *rules, uint32_t index)
{
    return json_pack("{so so ss}", "origin", hg_json_text(hg_rule_origin(rules, index)), "text",
                     hg_json_text(hg_rule_text(rules, index)), "action",
                     hg_rule_drops(rules, index) ? "drop" : "pass");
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

static json_t *explain_group(const struct hg_control *control, unsigned index,
                             const struct hg_endpoints *asked, const struct sighting *seen)
{
    const struct hg_snapshot *snapshot = control->snapshot;
    const struct hg_group *group = &snapshot->groups[index];
    struct hg_tuple tuple = hg_tuple_of(&asked->kept);
    bool sticky = seen->tracked && snapshot->keeps[seen->flow.sensors[index]] == index + 1;
    bool lacks_ports =
        group->key == HG_KEY_FLOW && hg_protocol_has_ports(tuple.protocol) && asked->ports_given < 2;

    json_t *sensor = json_null(), *object = verdict_json(&snapshot->policy.sets[1 + index], &tuple);
    if (sticky)
        sensor = sensor_name(control, seen->flow.sensors[index]);
    else if (!group->balanced && group->key != HG_KEY_MAC && !lacks_ports)
        sensor = sensor_name(control, hg_layout_pick(&group->layout, hg_key_hash(group->key, &tuple, NULL,
                                                                                 &snapshot->parser.home)));
    json_object_update_new(object, json_pack("{so sb sb}", "sensor", sensor, "sticky", sticky, "shunted",
                                             seen->shunted >> index & 1));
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
    struct sighting seen = look_up(control, &asked.kept);
    json_t *groups = json_object(), *result = verdict_json(&control->policy->sets[0], &tuple);
    bool frame_rules = control->policy->sets[0].needs_frames, shunted = true;
    for (unsigned group = 0; group < control->config->group_count; group++) {
        json_object_set_new(groups, control->config->groups[group].name,
                            explain_group(control, group, &asked, &seen));
        frame_rules |= control->policy->sets[1 + group].needs_frames;
        shunted &= seen.shunted >> group & 1;
    }
    json_object_update_new(result, json_pack("{sb sb sb so}", "shunted", shunted, "tracked", seen.tracked,
                                             "frame_rules", frame_rules, "groups", groups));
    hg_call_answer(call, result);
}

static json_int_t hits_of(const struct hg_control *control, const struct hg_ruleset *set, uint32_t rule)
{
    uint64_t hits = 0;
    for (unsigned lcore = 0; lcore < control->engine->crew.plan.lcores; lcore++)
        hits += set->hits[lcore * set->row + rule];
    return (json_int_t)hits;
}

void hg_command_rules(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    const struct hg_control *control = context;
    const struct hg_ruleset *sets = control->policy->sets;
    json_t *rules = json_array();
    for (unsigned index = 0; index < HG_RULESETS; index++) {
        if (!sets[index].rules)
            continue;
        json_t *group = index ? hg_json_text(control->config->groups[index - 1].name) : json_null();
        for (uint32_t rule = 0; rule < hg_rules_count(sets[index].rules); rule++) {
            json_t *object = rule_json(sets[index].rules, rule);
            json_object_set_nocheck(object, "group", group);
            json_object_set_new_nocheck(object, "hits", json_integer(hits_of(control, &sets[index], rule)));
            json_array_append_new(rules, object);
        }
        json_decref(group);
    }
    hg_call_answer(call, json_pack("{so sI}", "rules", rules, "unmatched",
                                   hits_of(control, sets, hg_rules_count(sets->rules))));
}

static int larger_first(const void *a, const void *b)
{
    uint32_t first = ((const struct sighting *)a)->flow.packets,
             second = ((const struct sighting *)b)->flow.packets;
    return (first < second) - (first > second);
}

static json_t *flow_json(const struct hg_control *control, const struct sighting *seen)
{
    struct hg_tuple tuple = hg_tuple_of(&seen->ends);
    json_t *object = hg_endpoints_json(&tuple, true), *sensors = json_object();
    for (unsigned group = 0; group < control->config->group_count; group++)
        if (!(seen->dropped >> group & 1))
            json_object_set_new(sensors, control->config->groups[group].name,
                                sensor_name(control, seen->flow.sensors[group]));
    json_object_update_new(object, json_pack("{sI si sb sb so}", "packets", (json_int_t)seen->flow.packets,
                                             "idle", seen->idle, "shunted", seen->shunted != 0, "dropped",
                                             json_object_size(sensors) == 0, "sensors", sensors));
    return object;
}

void hg_command_flows(void *context, struct hg_call *call, const json_t *request)
{
    enum { PLACES = HG_LARGEST_SETS * HG_LARGEST_WAYS };
    const struct hg_control *control = context;
    const struct hg_crew *crew = &control->engine->crew;
    struct sighting *seen = hg_need(calloc((size_t)crew->plan.workers * PLACES, sizeof *seen));
    size_t count = 0;
    for (unsigned i = 0; i < crew->plan.workers * PLACES; i++) {
        struct hg_kept_tuple ends =
            crew->lcores[crew->plan.first_worker + i / PLACES]->worker.largest.tuples[i % PLACES];
        if (!hg_tuple_is_ip(&ends.tuple))
            continue;
        seen[count] = look_up(control, &ends);
        count += seen[count].tracked;
    }
    qsort(seen, count, sizeof *seen, larger_first);

    json_int_t limit = json_integer_value(json_object_get(request, "limit"));
    json_t *flows = json_array();
    for (size_t i = 0; i < RTE_MIN(count, limit > 0 ? (size_t)limit : FLOWS_SHOWN); i++)
        json_array_append_new(flows, flow_json(control, &seen[i]));
    free(seen);
    hg_call_answer(call, json_pack("{so}", "flows", flows));
}
