/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "datapath/passes.h"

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
    return priv->datagram.traits | HG_PARSED | HG_FRAGMENT | (later ? HG_LATER : 0);
}

/* For a frame that is not plain. Returns false if it was dropped, held or handed over. */
static __rte_always_inline bool examine(struct hg_worker *worker, struct hg_packet_ctx *ctx, bool fresh)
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
    if (!hg_match_fragment(worker, frame, packet, fresh))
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
    hg_batches_add(&worker->handed, owner, frame);
    return true;
}

/* Fragments were compared as they came, before they could wait. */
static unsigned drop_duplicates(struct hg_worker *worker, unsigned count, const uint64_t fingerprints[])
{
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct hg_packet_ctx *ctx = &worker->contexts[i];
        if (!(ctx->traits & HG_FRAGMENT) &&
            hg_dedup_seen(&worker->dedup, fingerprints[i], hg_arrival(worker, ctx->frame)))
            hg_worker_drop(worker, ctx->frame, HG_DROP_DUPLICATE);
        else if (kept++ != i)
            worker->contexts[kept - 1] = *ctx;
    }
    return kept;
}

/* What signing needs, in a copy that the compiler can keep in registers. */
struct signer {
    struct hg_secret secret;
    struct hg_flow_table table;
};

static __rte_always_inline void sign(const struct signer *signer, struct hg_packet_ctx *ctx,
                                     const struct hg_tuple *flow)
{
    struct hg_signature signature = hg_sign(&signer->secret, flow);
    struct hg_flow *home = hg_flow_home(&signer->table, signature.value);
    rte_prefetch0(home);
    ctx->entry = home;
    ctx->signature = signature.value;
    ctx->direction = (uint8_t)signature.direction;
}

/* Returns whether all were plain. Those that are get signed at once, if there is a signer. */
static __rte_always_inline bool parse(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                                      const struct signer *signer, bool fully)
{
    bool all_plain = true;
    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        struct rte_mbuf *frame = *frames++;
        struct hg_tuple flow;
        ctx->frame = frame;
        if (likely(!fully && hg_parse_plain(hg_bytes(frame), frame->pkt_len, &flow))) {
            ctx->flow = flow;
            ctx->traits = 0;
            if (signer)
                sign(signer, ctx, &flow);
            continue;
        }
        /* The rest waits for the next loop, since reading back at once what was written in parts stalls. */
        ctx->packet = (uint8_t)(ctx - worker->contexts);
        ctx->traits = HG_PARSED;
        hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &worker->packets[ctx->packet]);
        all_plain = false;
    }
    return all_plain;
}

/* Leaves the items that this worker is to place, and signs those that are not signed. Returns their number.
 */
static unsigned keep_own(struct hg_worker *worker, unsigned count, bool fresh, struct signer signer,
                         bool plain_are_signed)
{
    const struct hg_steering *steering = worker->conf.steering;
    const bool dense = hg_flows_dense(&worker->flows), dedups = worker->dedup.sets != NULL;
    uint64_t fingerprints[HG_BURST];
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct hg_packet_ctx *ctx = &worker->contexts[i];
        if ((ctx->traits && !examine(worker, ctx, fresh)) ||
            (steering && hand_to_owner(worker, steering, ctx->frame, &ctx->flow)))
            continue;
        if (kept != i)
            ctx = memcpy(&worker->contexts[kept], ctx, sizeof *ctx);
        if (ctx->traits || !plain_are_signed)
            sign(&signer, ctx, &ctx->flow);
        if (dense)
            rte_prefetch0(ctx->entry + 2);
        if (dedups) {
            fingerprints[kept] =
                hg_fingerprint(&signer.secret, hg_bytes(ctx->frame), &worker->packets[ctx->packet]);
            rte_prefetch0(hg_dedup_set_of(&worker->dedup, fingerprints[kept]));
        }
        kept++;
    }
    return dedups ? drop_duplicates(worker, kept, fingerprints) : kept;
}

unsigned hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh)
{
    struct signer signer = {.secret = worker->conf.secret};
    if (worker->conf.flows.capacity)
        signer.table = *worker->flows.table;
    /* An lcore without connections only needs to know whose a frame is. */
    bool fully = worker->snapshot->parse_fully && worker->conf.flows.capacity;
    bool at_once = !fully && !worker->conf.steering && !hg_flows_dense(&worker->flows);
    if (!at_once)
        parse(worker, frames, count, NULL, fully);
    else if (parse(worker, frames, count, &signer, false))
        return count;
    return keep_own(worker, count, fresh, signer, at_once);
}
