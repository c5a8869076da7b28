/* The second pass: each item's connection, and with it the sensors. */
#include "datapath/passes.h"

#define TCP_CONTROL (HG_TCP_SYN | HG_TCP_FIN | HG_TCP_RST)

static uint8_t choose(struct hg_worker *worker, const struct hg_packet_ctx *ctx, const struct hg_group *group)
{
    /* A crowded table may forget the choice, and only the hash would make it again. */
    if (group->balanced && !hg_flows_crowded(&worker->flows))
        return hg_load_pick(&worker->load, &group->rendezvous);
    return hg_rendezvous_pick(&group->rendezvous, hg_ctx_key(worker, ctx, group->key));
}

static uint8_t *affinity(struct hg_worker *worker, const struct hg_packet_ctx *ctx, uint64_t key,
                         unsigned group, bool *fresh)
{
    uint64_t signature = hg_sign_within(&worker->conf.secret, key, 1 + group);
    return hg_flows_affinity(&worker->flows, signature, ctx->entry->packets >= HG_ESTABLISHED, fresh)
        ->sensors;
}

/* The sensor that balanced placement has given the item's two hosts. */
static uint8_t *pair_affinity(struct hg_worker *worker, const struct hg_packet_ctx *ctx, unsigned group,
                              bool *fresh)
{
    uint64_t pair = hg_sign_pair(&worker->conf.secret, ctx->flow.addresses, ctx->flow.width);
    return affinity(worker, ctx, pair, group, fresh);
}

static bool has_pair_affinity(const struct hg_group *group)
{
    return group->balanced && group->key == HG_KEY_PAIR;
}

static __rte_noinline void place(struct hg_worker *worker, const struct hg_packet_ctx *ctx, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    if (!has_pair_affinity(group)) {
        ctx->entry->sensors[index] = choose(worker, ctx, group);
        return;
    }
    bool fresh;
    uint8_t *sensor = pair_affinity(worker, ctx, index, &fresh);
    if (fresh || worker->snapshot->takes_new_flows_in[*sensor] != index + 1)
        *sensor = choose(worker, ctx, group);
    ctx->entry->sensors[index] = *sensor;
}

/* A connection can cross the mirror between several pairs of MACs, and sticks to a sensor for each. */
static void place_by_macs(struct hg_worker *worker, const struct hg_packet_ctx *ctx, const uint8_t *macs,
                          unsigned index)
{
    const struct hg_secret *secret = &worker->conf.secret;
    bool fresh;
    uint8_t *sensor =
        affinity(worker, ctx, ctx->signature ^ hg_sign_pair(secret, macs, HG_MAC), index, &fresh);
    if (fresh || worker->snapshot->keeps_flows_in[*sensor] != index + 1)
        *sensor = choose(worker, ctx, &worker->snapshot->groups[index]);
    ctx->entry->sensors[index] = *sensor;
}

static void keep_placed(struct hg_worker *worker, const struct hg_packet_ctx *ctx, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    const uint8_t *macs = group->key == HG_KEY_MAC ? hg_ctx_macs(worker, ctx) : NULL;
    if (macs) {
        place_by_macs(worker, ctx, macs, index);
    } else if (unlikely(worker->snapshot->keeps_flows_in[ctx->entry->sensors[index]] != index + 1)) {
        place(worker, ctx, index);
    } else if (has_pair_affinity(group)) {
        bool fresh;
        uint8_t *sensor = pair_affinity(worker, ctx, index, &fresh);
        if (fresh)
            *sensor = ctx->entry->sensors[index];
    }
}

static uint8_t shunted_by_length(struct hg_worker *worker, const struct hg_packet_ctx *ctx)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    uint32_t *payloads = hg_flow_extras(&worker->flows, ctx->entry) + HG_EXTRA_PAYLOADS, before = *payloads;
    if (ctx->traits & HG_LATER)
        before -= before > 0; /* its first fragment was counted for it */
    else
        *payloads += (ctx->traits & HG_PAYLOAD) && before < UINT32_MAX;
    return ctx->entry->stamp & HG_FLOW_OVERFLOW ? 0 : hg_groups_past(snapshot, before);
}

static uint8_t shunted_for(struct hg_worker *worker, const struct hg_packet_ctx *ctx)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    if (!hg_tuple_is_ip(&ctx->flow) || (ctx->traits & (HG_FOREIGN | HG_ICMP_ERROR)))
        return 0;
    uint8_t groups = snapshot->counts_payloads ? shunted_by_length(worker, ctx) : 0;
    if (snapshot->shunts)
        groups |= hg_shunts_match(snapshot->shunts, &worker->conf.secret, &ctx->flow, ctx->signature);
    return ctx->flow.tcp_flags & TCP_CONTROL ? 0 : groups;
}

/* Everything that a simple snapshot does without. */
static __rte_noinline void update_groups(struct hg_worker *worker, struct hg_packet_ctx *ctx, bool dropped)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    ctx->shunted = snapshot->counts_payloads || snapshot->shunts ? shunted_for(worker, ctx) : 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        keep_placed(worker, ctx, group);
        if (snapshot->balances)
            worker->load.given[ctx->entry->sensors[group]] += !dropped && !(ctx->shunted >> group & 1);
    }
    memcpy(ctx->sensors, ctx->entry->sensors, sizeof ctx->sensors);
}

/* For a connection that is new, has been silent, has a TCP event, or lies outside its home line. */
static __rte_noinline struct hg_flow *follow(struct hg_worker *worker, struct hg_packet_ctx *ctx)
{
    bool fresh;
    struct hg_flow *flow = hg_flows_enter(&worker->flows, ctx->signature, &fresh);
    /* An entry has a verdict once it is seen outside foreign tunnels, which then have no say in its life. */
    bool hearsay = (ctx->traits & HG_FOREIGN) && (flow->verdicts[0] | flow->verdicts[1]);
    bool reopened = hg_flow_advance(&worker->flows, flow, ctx->direction, hearsay ? 0 : ctx->flow.tcp_flags);
    ctx->entry = flow;
    /* The close may have been forged, so it moves only from a sensor that takes no new connections. */
    for (unsigned group = 0; (fresh || reopened) && group < worker->snapshot->group_count; group++)
        if (fresh || worker->snapshot->takes_new_flows_in[flow->sensors[group]] != group + 1)
            place(worker, ctx, group);
    if (hg_flow_at_checkpoint(flow->packets))
        hg_top_flows_offer(&worker->top_flows, &worker->flows, flow, &ctx->flow);
    return flow;
}

/* A sensor needs to see even the longest connection end. */
static uint32_t age_of(const struct hg_packet_ctx *ctx)
{
    uint32_t packets = ctx->entry->packets;
    return ctx->flow.tcp_flags & TCP_CONTROL ? RTE_MIN(packets, HG_ESTABLISHED + 1u) : packets;
}

static __rte_always_inline void track(struct hg_worker *worker, unsigned count, bool simple)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const uint32_t now = worker->flows.now, brief_timeout = worker->flows.brief_timeout;
    const uint32_t base = snapshot->policy.sets[0].base, span = snapshot->policy.sets[0].span;

    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        uint64_t signature = ctx->signature;
        struct hg_flow *flow =
            hg_flow_fast_update(ctx->entry, signature, ctx->flow.tcp_flags, now, brief_timeout);
        uint32_t age;
        if (likely(flow != NULL)) {
            age = flow->packets;
            ctx->entry = flow;
        } else {
            flow = follow(worker, ctx);
            age = age_of(ctx);
        }
        uint32_t stored = unlikely(ctx->traits & HG_UNCACHED) ? 0 : flow->verdicts[ctx->direction];
        hg_recall_verdict(&worker->verdict_misses, ctx, stored, base, span);

        if (!simple) {
            ctx->age = age;
            update_groups(worker, ctx, hg_verdict_drops(stored));
            continue;
        }
        if (unlikely(!snapshot->keeps_flows_in[flow->sensors[0]]))
            place(worker, ctx, 0);
        hg_tag(ctx->frame, flow->sensors[0], signature, age);
    }
}

void hg_track(struct hg_worker *worker, unsigned count)
{
    if (worker->snapshot->fast_path)
        track(worker, count, true);
    else
        track(worker, count, false);
}
