/* The second pass: each item's connection, and with it the sensors. */
#include "engine/passes.h"

#define TCP_CONTROL (HG_TCP_SYN | HG_TCP_FIN | HG_TCP_RST)

static uint8_t choose(struct hg_worker *worker, const struct hg_item *item, const struct hg_group *group)
{
    /* A crowded table may forget the choice, and only the hash would make it again. */
    if (group->balanced && !hg_flows_crowded(&worker->flows))
        return hg_load_pick(&worker->load, &group->layout);
    return hg_layout_pick(&group->layout, hg_item_key(worker, item, group->key));
}

static uint8_t *anchor(struct hg_worker *worker, const struct hg_item *item, uint64_t key, unsigned group,
                       bool *fresh)
{
    uint64_t signature = hg_sign_within(&worker->post.secret, key, 1 + group);
    return hg_flows_anchor(&worker->flows, signature, item->entry->packets >= HG_ESTABLISHED, fresh)->sensors;
}

/* The sensor that balanced placement has given the item's two hosts. */
static uint8_t *pair_anchor(struct hg_worker *worker, const struct hg_item *item, unsigned group, bool *fresh)
{
    uint64_t pair = hg_sign_pair(&worker->post.secret, item->flow.addresses, item->flow.width);
    return anchor(worker, item, pair, group, fresh);
}

static bool anchors_pairs(const struct hg_group *group)
{
    return group->balanced && group->key == HG_KEY_PAIR;
}

static __rte_noinline void place(struct hg_worker *worker, const struct hg_item *item, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    if (!anchors_pairs(group)) {
        item->entry->sensors[index] = choose(worker, item, group);
        return;
    }
    bool fresh;
    uint8_t *sensor = pair_anchor(worker, item, index, &fresh);
    if (fresh || worker->snapshot->takes[*sensor] != index + 1)
        *sensor = choose(worker, item, group);
    item->entry->sensors[index] = *sensor;
}

/* A connection can cross the mirror between several pairs of MACs, and sticks to a sensor for each. */
static void place_by_macs(struct hg_worker *worker, const struct hg_item *item, const uint8_t *macs,
                          unsigned index)
{
    const struct hg_secret *secret = &worker->post.secret;
    bool fresh;
    uint8_t *sensor =
        anchor(worker, item, item->signature ^ hg_sign_pair(secret, macs, HG_MAC), index, &fresh);
    if (fresh || worker->snapshot->keeps[*sensor] != index + 1)
        *sensor = choose(worker, item, &worker->snapshot->groups[index]);
    item->entry->sensors[index] = *sensor;
}

static void keep_placed(struct hg_worker *worker, const struct hg_item *item, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    const uint8_t *macs = group->key == HG_KEY_MAC ? hg_item_macs(worker, item) : NULL;
    if (macs) {
        place_by_macs(worker, item, macs, index);
    } else if (unlikely(worker->snapshot->keeps[item->entry->sensors[index]] != index + 1)) {
        place(worker, item, index);
    } else if (anchors_pairs(group)) {
        bool fresh;
        uint8_t *sensor = pair_anchor(worker, item, index, &fresh);
        if (fresh)
            *sensor = item->entry->sensors[index];
    }
}

static uint8_t shunted_by_length(struct hg_worker *worker, const struct hg_item *item)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    uint32_t *payloads = hg_flow_extras(&worker->flows, item->entry) + HG_EXTRA_PAYLOADS, before = *payloads;
    if (item->traits & HG_LATER)
        before -= before > 0; /* its first fragment was counted for it */
    else
        *payloads += (item->traits & HG_PAYLOAD) && before < UINT32_MAX;
    return item->entry->stamp & HG_FLOW_GUEST ? 0 : hg_groups_past(snapshot, before);
}

static uint8_t shunted_for(struct hg_worker *worker, const struct hg_item *item)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    if (!hg_tuple_is_ip(&item->flow) || (item->traits & (HG_FOREIGN | HG_ICMP_ERROR)))
        return 0;
    uint8_t groups = snapshot->counts_payloads ? shunted_by_length(worker, item) : 0;
    if (snapshot->shunts)
        groups |= hg_shunts_match(snapshot->shunts, &worker->post.secret, &item->flow, item->signature);
    return item->flow.tcp_flags & TCP_CONTROL ? 0 : groups;
}

/* Everything that a simple snapshot does without. */
static __rte_noinline void refine(struct hg_worker *worker, struct hg_item *item, bool dropped)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    item->shunted = snapshot->counts_payloads || snapshot->shunts ? shunted_for(worker, item) : 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        keep_placed(worker, item, group);
        if (snapshot->balances)
            worker->load.given[item->entry->sensors[group]] += !dropped && !(item->shunted >> group & 1);
    }
    memcpy(item->sensors, item->entry->sensors, sizeof item->sensors);
}

/* For a connection that is new, has been silent, has a TCP event, or lies outside its home line. */
static __rte_noinline struct hg_flow *follow(struct hg_worker *worker, struct hg_item *item)
{
    bool fresh;
    struct hg_flow *flow = hg_flows_enter(&worker->flows, item->signature, &fresh);
    /* An entry has a verdict once it is seen outside foreign tunnels, which then have no say in its life. */
    bool hearsay = (item->traits & HG_FOREIGN) && (flow->verdicts[0] | flow->verdicts[1]);
    bool reopened =
        hg_flow_advance(&worker->flows, flow, item->direction, hearsay ? 0 : item->flow.tcp_flags);
    item->entry = flow;
    /* The close may have been forged, so it moves only from a sensor that takes no new connections. */
    for (unsigned group = 0; (fresh || reopened) && group < worker->snapshot->group_count; group++)
        if (fresh || worker->snapshot->takes[flow->sensors[group]] != group + 1)
            place(worker, item, group);
    if (hg_flow_at_milestone(flow->packets))
        hg_largest_offer(&worker->largest, &worker->flows, flow, &item->flow);
    return flow;
}

/* A sensor needs to see even the longest connection end. */
static uint32_t age_of(const struct hg_item *item)
{
    uint32_t packets = item->entry->packets;
    return item->flow.tcp_flags & TCP_CONTROL ? RTE_MIN(packets, HG_ESTABLISHED + 1u) : packets;
}

static __rte_always_inline void track(struct hg_worker *worker, unsigned count, bool simple)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const uint32_t now = worker->flows.now, brief_timeout = worker->flows.brief_timeout;
    const uint32_t base = snapshot->policy.sets[0].base, span = snapshot->policy.sets[0].span;

    for (struct hg_item *item = worker->items; item < worker->items + count; item++) {
        uint64_t signature = item->signature;
        struct hg_flow *flow =
            hg_flow_continue(item->entry, signature, item->flow.tcp_flags, now, brief_timeout);
        uint32_t age;
        if (likely(flow != NULL)) {
            age = flow->packets;
            item->entry = flow;
        } else {
            flow = follow(worker, item);
            age = age_of(item);
        }
        uint32_t stored = unlikely(item->traits & HG_UNCACHED) ? 0 : flow->verdicts[item->direction];
        hg_recall_verdict(&worker->unjudged, item, stored, base, span);

        if (!simple) {
            item->age = age;
            refine(worker, item, hg_verdict_drops(stored));
            continue;
        }
        if (unlikely(!snapshot->keeps[flow->sensors[0]]))
            place(worker, item, 0);
        hg_tag(item->frame, flow->sensors[0], signature, age);
    }
}

void hg_track(struct hg_worker *worker, unsigned count)
{
    if (worker->snapshot->simple)
        track(worker, count, true);
    else
        track(worker, count, false);
}
