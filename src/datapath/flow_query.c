#include "datapath/flow_query.h"

#include <stdlib.h>

#include "datapath/lcore.h"
#include "encrypted/follower.h"

/* Whether at least one direction has a verdict, and every verdict is a drop by these rules, not earlier ones.
 */
static bool drops_all(const struct hg_ruleset *set, const uint32_t stored[2])
{
    for (unsigned direction = 0; direction < 2; direction++) {
        uint32_t verdict = stored[direction] - set->base;
        if (stored[direction] && !(verdict < set->span && hg_verdict_drops(verdict)))
            return false;
    }
    return stored[0] || stored[1];
}

static uint8_t dropped_for(const struct hg_snapshot *snapshot, const struct hg_flows *flows,
                           const struct hg_flow *flow)
{
    const struct hg_ruleset *sets = snapshot->policy.sets;
    unsigned groups = drops_all(sets, flow->verdicts) ? UINT8_MAX : 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        const uint32_t *verdicts = hg_flow_side_if_any(flows, flow, HG_SIDE_GROUP_VERDICTS + group);
        groups |= (unsigned)(sets[1 + group].rules && verdicts && drops_all(&sets[1 + group], verdicts))
                  << group;
    }
    return (uint8_t)groups;
}

/* Whether the rule that either direction met in this set shunts a connection that has come so far. */
static bool is_shunted_by_rule(const struct hg_ruleset *set, const uint32_t stored[2], uint32_t payloads,
                               bool is_ciphertext)
{
    for (unsigned direction = 0; stored && set->shunts.by_rule && direction < 2; direction++) {
        uint32_t verdict = stored[direction] - set->base;
        uint32_t shunt = verdict < set->span ? set->shunts.by_rule[hg_verdict_rule(verdict)] : 0;
        if (shunt == HG_SHUNT_ENCRYPTED ? is_ciphertext : hg_is_beyond_shunt_limit(shunt, payloads))
            return true;
    }
    return false;
}

static uint8_t shunted_for(const struct hg_snapshot *snapshot, const struct hg_flows *flows,
                           const struct hg_flow *flow)
{
    const uint32_t *counted = hg_flow_side_if_any(flows, flow, HG_SIDE_PAYLOADS);
    const struct hg_follower *follower = hg_flow_side_if_any(flows, flow, HG_SIDE_FOLLOWER);
    uint32_t payloads = counted ? *counted : 0;
    bool is_ciphertext = follower && follower->stage == HG_STAGE_CIPHERTEXT;
    const struct hg_ruleset *sets = snapshot->policy.sets;
    unsigned groups = is_shunted_by_rule(sets, flow->verdicts, payloads, is_ciphertext) ? UINT8_MAX : 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        const uint32_t *verdicts = hg_flow_side_if_any(flows, flow, HG_SIDE_GROUP_VERDICTS + group);
        groups |= (unsigned)(hg_is_beyond_shunt_limit(snapshot->groups[group].shunt_after, payloads) ||
                             is_shunted_by_rule(&sets[1 + group], verdicts, payloads, is_ciphertext))
                  << group;
    }
    return (uint8_t)groups;
}

struct hg_flow_info hg_query_flow(const struct hg_dataplane *dataplane, const struct hg_kept_tuple *ends)
{
    const struct hg_snapshot *snapshot = dataplane->snapshot;
    const struct hg_steering *steering = &dataplane->steering;
    struct hg_tuple tuple = hg_tuple_of(ends);
    unsigned owner = steering->workers[hg_steering_bucket(steering, tuple.addresses, tuple.width)];
    const struct hg_flows *flows = &dataplane->lcores[owner]->worker.flows;
    uint64_t signature = hg_sign(&dataplane->secret, &tuple).value;

    struct hg_flow_info info = {.ends = *ends};
    const struct hg_flow *entry = hg_flows_find(flows, signature);
    /* The worker may move another connection into the slot at any time, so the copy is checked again. */
    struct hg_flow flow = entry ? *entry : (struct hg_flow){0};
    info.tracked = entry && flow.signature == signature;
    if (info.tracked) {
        info.packets = flow.packets;
        info.idle_seconds = hg_flow_idle_seconds(flows, entry);
        for (unsigned group = 0; group < snapshot->group_count; group++)
            info.sensors[group] = flow.sensors[snapshot->groups[group].history.column];
        info.dropped = dropped_for(snapshot, flows, entry);
        info.shunted = shunted_for(snapshot, flows, entry);
    }
    if (snapshot->shunts)
        info.shunted |=
            hg_shunts_match(snapshot->shunts, hg_shunt_keys_of(&dataplane->secret, &tuple, signature));
    info.shunted &= (uint8_t)~info.dropped;
    return info;
}

unsigned hg_query_losses(const struct hg_dataplane *dataplane, const struct hg_kept_tuple *ends,
                         struct hg_loss losses[HG_MOST_FLOW_LOSSES])
{
    struct hg_tuple tuple = hg_tuple_of(ends);
    uint64_t signature = hg_sign(&dataplane->secret, &tuple).value;
    unsigned count = 0;
    for (unsigned lcore = 0; lcore < dataplane->roles.lcores; lcore++) {
        struct hg_loss found[HG_WAYS];
        const struct hg_losses *counted = &dataplane->lcores[lcore]->recorder.losses;
        for (unsigned i = hg_find_losses(counted, signature, hg_dataplane_now(dataplane), found); i-- > 0;) {
            unsigned at = 0;
            while (at < count && losses[at].sensor != found[i].sensor)
                at++;
            if (at == HG_MOST_FLOW_LOSSES)
                continue;
            if (at == count)
                losses[count++] = (struct hg_loss){.sensor = found[i].sensor, .seconds_ago = UINT32_MAX};
            losses[at].frames += found[i].frames;
            losses[at].seconds_ago = RTE_MIN(losses[at].seconds_ago, found[i].seconds_ago);
        }
    }
    return count;
}

static int larger_first(const void *a, const void *b)
{
    const struct hg_flow_info *first = a, *second = b;
    return (first->packets < second->packets) - (first->packets > second->packets);
}

struct hg_flow_info *hg_query_top_flows(const struct hg_dataplane *dataplane, size_t *count)
{
    enum { PER_WORKER = HG_TOP_FLOW_SETS * HG_TOP_FLOW_WAYS };
    const struct hg_roles *roles = &dataplane->roles;
    struct hg_flow_info *found = hg_need(calloc((size_t)roles->workers * PER_WORKER, sizeof *found));
    *count = 0;
    for (unsigned index = roles->first_worker; index < roles->first_worker + roles->workers; index++) {
        for (unsigned i = 0; i < PER_WORKER; i++) {
            struct hg_kept_tuple ends = dataplane->lcores[index]->worker.top_flows.tuples[i];
            if (!hg_tuple_is_ip(&ends.tuple))
                continue;
            found[*count] = hg_query_flow(dataplane, &ends);
            *count += found[*count].tracked;
        }
    }
    qsort(found, *count, sizeof *found, larger_first);
    return found;
}

void hg_query_open_flows(const struct hg_dataplane *dataplane, hg_flow_visitor *visit, void *context)
{
    const struct hg_roles *roles = &dataplane->roles;
    for (unsigned index = roles->first_worker; index < roles->first_worker + roles->workers; index++)
        hg_flows_list_open(&dataplane->lcores[index]->worker.flows, visit, context);
}
