/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "datapath/passes.h"

/* Whether hg_parse_plain was enough for this frame. */
static inline bool is_plain(const struct hg_packet_ctx *ctx)
{
    return !ctx->traits;
}

static bool is_own_vxlan(const struct hg_snapshot *snapshot, const struct rte_mbuf *frame)
{
    for (unsigned i = 0; i < snapshot->tunnel_mac_count; i++)
        if (frame->pkt_len >= 2 * HG_MAC &&
            memcmp(hg_bytes(frame) + HG_MAC, snapshot->tunnel_macs[i], HG_MAC) == 0)
            return true;
    return false;
}

static uint8_t fragment_traits(const struct hg_packet *packet, const struct hg_mbuf_priv *priv)
{
    bool later = packet->fragments[packet->fragment_count - 1].offset != 0;
    return priv->datagram.traits | HG_PARSED | HG_FRAGMENT | (later ? HG_LATER_FRAGMENT : 0);
}

/* Finds the flow of a fully parsed frame. Returns false if the frame was dropped, held or handed over. */
static __rte_always_inline bool resolve_flow(struct hg_worker *worker, struct hg_packet_ctx *ctx,
                                             bool first_visit)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_packet *packet = &worker->packets[ctx->packet];
    struct rte_mbuf *frame = ctx->frame;
    if (unlikely((packet->traits & HG_LOOPED) || is_own_vxlan(snapshot, frame))) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    if (likely(!packet->fragment_count)) {
        ctx->flow = packet->flow;
        ctx->traits = packet->traits | HG_PARSED;
        return true;
    }
    if (!hg_match_fragment(worker, frame, packet, first_visit))
        return false;
    ctx->flow = hg_tuple_of(&hg_priv_of(frame)->datagram.flow);
    ctx->traits = fragment_traits(packet, hg_priv_of(frame));
    return true;
}

static inline bool hand_to_owner(struct hg_worker *worker, const struct hg_steering *steering,
                                 struct rte_mbuf *frame, const struct hg_tuple *flow)
{
    unsigned owner = steering->workers[hg_steering_bucket(steering, flow->addresses, flow->width)];
    if (owner == worker->conf.index)
        return false;
    hg_batches_add(&worker->handover_batches, owner, frame);
    return true;
}

/* Fragments are skipped, because hg_match_fragment checked them when they arrived. */
static unsigned drop_duplicates(struct hg_worker *worker, unsigned count, const uint64_t fingerprints[])
{
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct hg_packet_ctx *ctx = &worker->contexts[i];
        if (!(ctx->traits & HG_FRAGMENT) &&
            hg_dedup_seen(&worker->dedup, fingerprints[i], hg_arrival_time(worker, ctx->frame)))
            hg_worker_drop(worker, ctx->frame, HG_DROP_DUPLICATE);
        else if (kept++ != i)
            worker->contexts[kept - 1] = *ctx;
    }
    return kept;
}

/* What a flow lookup needs, in a copy that the compiler can keep in registers. */
struct flow_lookup {
    struct hg_secret secret;
    struct hg_flow_table table;
};

static __rte_always_inline void hash_and_prefetch(const struct flow_lookup *lookup, struct hg_packet_ctx *ctx,
                                                  const struct hg_tuple *flow)
{
    struct hg_signature signature = hg_sign(&lookup->secret, flow);
    struct hg_flow *home = hg_flow_home(&lookup->table, signature.value);
    rte_prefetch0(home);
    ctx->entry = home;
    ctx->signature = signature.value;
    ctx->direction = (uint8_t)signature.direction;
}

/* Returns whether every frame was plain. If lookup is given, plain frames are hashed at once. */
static __rte_always_inline bool parse_burst(struct hg_worker *worker, struct rte_mbuf *frames[],
                                            unsigned count, const struct flow_lookup *lookup, bool fully)
{
    bool all_plain = true;
    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        struct rte_mbuf *frame = *frames++;
        struct hg_tuple flow;
        ctx->frame = frame;
        if (likely(!fully && hg_parse_plain(hg_bytes(frame), frame->pkt_len, &flow))) {
            ctx->flow = flow;
            ctx->traits = 0;
            if (lookup)
                hash_and_prefetch(lookup, ctx, &flow);
            continue;
        }
        /* A later loop reads the result, because loading it right after these small stores would stall. */
        ctx->packet = (uint8_t)(ctx - worker->contexts);
        ctx->traits = HG_PARSED;
        hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &worker->packets[ctx->packet]);
        all_plain = false;
    }
    return all_plain;
}

/*
 * Hands other workers their frames, drops duplicates, and hashes the frames that are not hashed yet. Returns
 * how many contexts remain.
 */
static unsigned steer_and_dedup(struct hg_worker *worker, unsigned count, bool first_visit,
                                struct flow_lookup lookup, bool plain_are_hashed)
{
    const struct hg_steering *steering = worker->conf.steering;
    const bool dense = hg_flows_dense(&worker->flows), dedups = worker->dedup.sets != NULL;
    uint64_t fingerprints[HG_BURST];
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct hg_packet_ctx *ctx = &worker->contexts[i];
        if ((!is_plain(ctx) && !resolve_flow(worker, ctx, first_visit)) ||
            (steering && hand_to_owner(worker, steering, ctx->frame, &ctx->flow)))
            continue;
        if (kept != i)
            ctx = memcpy(&worker->contexts[kept], ctx, sizeof *ctx);
        if (!is_plain(ctx) || !plain_are_hashed)
            hash_and_prefetch(&lookup, ctx, &ctx->flow);
        if (dense)
            rte_prefetch0(ctx->entry + HG_FLOWS_PER_LINE);
        if (dedups) {
            fingerprints[kept] =
                hg_fingerprint(&lookup.secret, hg_bytes(ctx->frame), &worker->packets[ctx->packet]);
            rte_prefetch0(hg_dedup_set_of(&worker->dedup, fingerprints[kept]));
        }
        kept++;
    }
    return dedups ? drop_duplicates(worker, kept, fingerprints) : kept;
}

unsigned hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                            bool first_visit)
{
    struct flow_lookup lookup = {.secret = worker->conf.secret};
    if (worker->conf.flows.capacity)
        lookup.table = *worker->flows.table;
    /* An lcore without connections only needs to know whose a frame is. */
    bool fully = worker->snapshot->parse_fully && worker->conf.flows.capacity;
    bool hash_while_parsing = !fully && !worker->conf.steering && !hg_flows_dense(&worker->flows);
    if (!hash_while_parsing)
        parse_burst(worker, frames, count, NULL, fully);
    else if (parse_burst(worker, frames, count, &lookup, false))
        return count;
    return steer_and_dedup(worker, count, first_visit, lookup, hash_while_parsing);
}
