/* The second pass finds each frame's connection, and with it the sensors. */
#include "datapath/passes.h"

#define TCP_CONTROL (HG_TCP_SYN | HG_TCP_FIN | HG_TCP_RST)

static uint8_t choose_sensor(struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                             const struct hg_group *group)
{
    /* A crowded table may evict the entry, and only the hash would then choose the same sensor again. */
    if (group->balanced && !hg_flows_crowded(&worker->flows))
        return hg_load_pick(&worker->load, &group->rendezvous);
    return hg_rendezvous_pick(&group->rendezvous, hg_ctx_key(worker, ctx, group->key));
}

static uint8_t *affinity_sensor(struct hg_worker *worker, const struct hg_packet_ctx *ctx, uint64_t key,
                                unsigned group, bool *is_new)
{
    uint64_t signature = hg_sign_within(&worker->conf.secret, key, 1 + group);
    return hg_flows_affinity(&worker->flows, signature, ctx->entry->packets >= HG_ESTABLISHED, is_new)
        ->sensors;
}

/* The sensor that balanced placement has given the frame's two hosts. */
static uint8_t *pair_affinity_sensor(struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                                     unsigned group, bool *is_new)
{
    uint64_t pair = hg_sign_pair(&worker->conf.secret, ctx->flow.addresses, ctx->flow.width);
    return affinity_sensor(worker, ctx, pair, group, is_new);
}

static bool has_pair_affinity(const struct hg_group *group)
{
    return group->balanced && group->key == HG_KEY_PAIR;
}

static __rte_noinline void assign_sensor(struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                                         unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    if (!has_pair_affinity(group)) {
        ctx->entry->sensors[index] = choose_sensor(worker, ctx, group);
        return;
    }
    bool is_new;
    uint8_t *sensor = pair_affinity_sensor(worker, ctx, index, &is_new);
    if (is_new || worker->snapshot->takes_new_flows_in[*sensor] != index + 1)
        *sensor = choose_sensor(worker, ctx, group);
    ctx->entry->sensors[index] = *sensor;
}

/* A connection can cross the mirror between several pairs of MACs, and sticks to a sensor for each. */
static void assign_sensor_by_macs(struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                                  const uint8_t *macs, unsigned index)
{
    const struct hg_secret *secret = &worker->conf.secret;
    bool is_new;
    uint8_t *sensor =
        affinity_sensor(worker, ctx, ctx->signature ^ hg_sign_pair(secret, macs, HG_MAC), index, &is_new);
    if (is_new || worker->snapshot->keeps_flows_in[*sensor] != index + 1)
        *sensor = choose_sensor(worker, ctx, &worker->snapshot->groups[index]);
    ctx->entry->sensors[index] = *sensor;
}

static void update_sensor(struct hg_worker *worker, const struct hg_packet_ctx *ctx, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    const uint8_t *macs = group->key == HG_KEY_MAC ? hg_ctx_macs(worker, ctx) : NULL;
    if (macs) {
        assign_sensor_by_macs(worker, ctx, macs, index);
    } else if (unlikely(worker->snapshot->keeps_flows_in[ctx->entry->sensors[index]] != index + 1)) {
        assign_sensor(worker, ctx, index);
    } else if (has_pair_affinity(group)) {
        bool is_new;
        uint8_t *sensor = pair_affinity_sensor(worker, ctx, index, &is_new);
        if (is_new)
            *sensor = ctx->entry->sensors[index];
    }
}

static uint8_t count_payload_and_shunt(struct hg_worker *worker, const struct hg_packet_ctx *ctx)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    uint32_t *payloads = hg_flow_extras(&worker->flows, ctx->entry) + HG_EXTRA_PAYLOADS, before = *payloads;
    if (ctx->traits & HG_LATER_FRAGMENT)
        before -= before > 0; /* its first fragment was counted for it */
    else
        *payloads += (ctx->traits & HG_PAYLOAD) && before < UINT32_MAX;
    return ctx->entry->stamp & HG_FLOW_OVERFLOW ? 0 : hg_groups_past_shunt_limit(snapshot, before);
}

static uint8_t groups_that_shunt(struct hg_worker *worker, const struct hg_packet_ctx *ctx)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    if (!hg_tuple_is_ip(&ctx->flow) || (ctx->traits & (HG_FOREIGN | HG_ICMP_ERROR)))
        return 0;
    uint8_t groups = snapshot->counts_payloads ? count_payload_and_shunt(worker, ctx) : 0;
    if (snapshot->shunts)
        groups |= hg_shunts_match(snapshot->shunts, &worker->conf.secret, &ctx->flow, ctx->signature);
    return ctx->flow.tcp_flags & TCP_CONTROL ? 0 : groups;
}

/* Does what the fast path leaves out: shunting, further groups, affinity and load counts. */
static __rte_noinline void update_groups(struct hg_worker *worker, struct hg_packet_ctx *ctx, bool dropped)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    ctx->shunted = snapshot->counts_payloads || snapshot->shunts ? groups_that_shunt(worker, ctx) : 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        update_sensor(worker, ctx, group);
        if (snapshot->balances)
            worker->load.sent[ctx->entry->sensors[group]] += !dropped && !(ctx->shunted >> group & 1);
    }
    memcpy(ctx->sensors, ctx->entry->sensors, sizeof ctx->sensors);
}

/* For a connection that is new, has been silent, has a TCP event, or lies outside its home line. */
static __rte_noinline struct hg_flow *track_slow_path(struct hg_worker *worker, struct hg_packet_ctx *ctx)
{
    bool is_new;
    struct hg_flow *flow = hg_flows_enter(&worker->flows, ctx->signature, &is_new);
    /*
     * An entry has a verdict only once it was seen outside a foreign tunnel. From then on, TCP flags inside
     * such a tunnel are ignored, since anyone could forge them to close the connection.
     */
    bool ignore_flags = (ctx->traits & HG_FOREIGN) && (flow->verdicts[0] | flow->verdicts[1]);
    bool reopened =
        hg_flow_advance(&worker->flows, flow, ctx->direction, ignore_flags ? 0 : ctx->flow.tcp_flags);
    ctx->entry = flow;
    /* The close may have been forged, so a reopened connection moves only if its sensor takes no new ones. */
    for (unsigned group = 0; (is_new || reopened) && group < worker->snapshot->group_count; group++)
        if (is_new || worker->snapshot->takes_new_flows_in[flow->sensors[group]] != group + 1)
            assign_sensor(worker, ctx, group);
    if (hg_flow_at_checkpoint(flow->packets))
        hg_top_flows_offer(&worker->top_flows, &worker->flows, flow, &ctx->flow);
    return flow;
}

/* SYN, FIN and RST count as young, so that a sensor sees even the longest connection end under overload. */
static uint32_t age_of(const struct hg_packet_ctx *ctx)
{
    uint32_t packets = ctx->entry->packets;
    return ctx->flow.tcp_flags & TCP_CONTROL ? RTE_MIN(packets, HG_ESTABLISHED + 1u) : packets;
}

static __rte_always_inline void track_burst(struct hg_worker *worker, unsigned count, bool fast_path)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const uint32_t now = worker->flows.now, short_timeout = worker->flows.short_timeout;
    const uint32_t base = snapshot->policy.sets[0].base, span = snapshot->policy.sets[0].span;

    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        uint64_t signature = ctx->signature;
        struct hg_flow *flow =
            hg_flow_fast_update(ctx->entry, signature, ctx->flow.tcp_flags, now, short_timeout);
        uint32_t age;
        if (likely(flow != NULL)) {
            age = flow->packets;
            ctx->entry = flow;
        } else {
            flow = track_slow_path(worker, ctx);
            age = age_of(ctx);
        }
        uint32_t stored = unlikely(ctx->traits & HG_UNCACHED) ? 0 : flow->verdicts[ctx->direction];
        hg_use_cached_verdict(&worker->verdict_misses, ctx, stored, base, span);

        if (!fast_path) {
            ctx->age = age;
            update_groups(worker, ctx, hg_verdict_drops(stored));
            continue;
        }
        if (unlikely(!snapshot->keeps_flows_in[flow->sensors[0]]))
            assign_sensor(worker, ctx, 0);
        hg_tag(ctx->frame, flow->sensors[0], signature, age);
    }
}

void hg_track(struct hg_worker *worker, unsigned count)
{
    if (worker->snapshot->fast_path)
        track_burst(worker, count, true);
    else
        track_burst(worker, count, false);
}
