/* The third pass runs the rules for frames with no cached verdict, and the per-frame rules for all. */
#include "datapath/passes.h"

static struct hg_frame frame_for_rules(const struct hg_worker *worker, struct rte_mbuf *frame,
                                       const struct hg_packet *packet)
{
    return (struct hg_frame){.bytes = hg_bytes(frame),
                             .length = frame->pkt_len,
                             .wire_length =
                                 worker->conf.recorded ? hg_priv_of(frame)->wire_length : frame->pkt_len,
                             .packet = packet};
}

void hg_apply_rules_to_datagram(struct hg_worker *worker, struct rte_mbuf *frame,
                                const struct hg_packet *packet)
{
    const struct hg_tuple *tuple = &packet->trusted;
    struct hg_frame whole = frame_for_rules(worker, frame, packet);
    uint32_t *stored = hg_priv_of(frame)->datagram.verdicts;
    const struct hg_fragment *innermost = &packet->fragments[packet->fragment_count - 1];
    bool lacks_l4_header = innermost->offset && innermost->addresses == tuple->addresses;
    for (unsigned index = 0; index < HG_RULESETS; index++) {
        const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
        uint32_t verdict = 0;
        if (set->rules)
            hg_rules_match_tuples(set->rules, &tuple, &verdict, 1);
        if (set->needs_frames)
            hg_rules_match_frames(set->rules, &whole, &verdict, 1);
        bool drop_is_uncertain = lacks_l4_header && hg_verdict_drops(verdict) &&
                                 !hg_rules_drop_without_headers(set->rules, verdict, tuple->width);
        stored[index] = drop_is_uncertain ? 0 : set->base + verdict;
    }
}

/* A fragment passes if its datagram has no verdict, or has one from before the rules were reloaded. */
static uint32_t datagram_verdict(const struct hg_ruleset *set, const struct hg_packet_ctx *ctx,
                                 unsigned index)
{
    uint32_t verdict = hg_priv_of(ctx->frame)->datagram.verdicts[index] - set->base;
    return verdict < set->span ? verdict : hg_ruleset_unmatched(set);
}

static void match_tuples(struct hg_worker *worker, unsigned index)
{
    const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
    struct hg_packet_ctx **contexts = worker->verdict_misses.contexts;
    const struct hg_tuple *tuples[HG_BURST];
    uint32_t verdicts[HG_BURST];
    unsigned count = 0;

    for (unsigned i = 0; i < worker->verdict_misses.count; i++) {
        struct hg_packet_ctx *ctx = contexts[i];
        if (unlikely(ctx->traits & HG_FRAGMENT)) {
            ctx->verdict = datagram_verdict(set, ctx, index);
            continue;
        }
        tuples[count] = ctx->traits & HG_PARSED ? &worker->packets[ctx->packet].trusted : &ctx->flow;
        contexts[count++] = ctx;
    }
    worker->verdict_misses.count = 0;
    if (count)
        hg_rules_match_tuples(set->rules, tuples, verdicts, count);

    for (unsigned i = 0; i < count; i++) {
        uint32_t *stored = hg_verdict_slot(worker, contexts[i], index);
        contexts[i]->verdict = verdicts[i];
        if (stored && !(contexts[i]->traits & HG_UNCACHED))
            *stored = set->base + verdicts[i];
    }
}

static void match_frames(struct hg_worker *worker, const struct hg_rules *rules, unsigned count)
{
    struct hg_packet_ctx *contexts[HG_BURST];
    struct hg_frame frames[HG_BURST];
    uint32_t verdicts[HG_BURST];
    unsigned whole = 0;

    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        if (ctx->traits & HG_FRAGMENT)
            continue;
        frames[whole] = frame_for_rules(worker, ctx->frame, &worker->packets[ctx->packet]);
        verdicts[whole] = ctx->verdict;
        contexts[whole++] = ctx;
    }
    if (whole)
        hg_rules_match_frames(rules, frames, verdicts, whole);
    for (unsigned i = 0; i < whole; i++)
        contexts[i]->verdict = verdicts[i];
}

void hg_apply_rules(struct hg_worker *worker, unsigned set, unsigned count)
{
    const struct hg_ruleset *ruleset = &worker->snapshot->policy.sets[set];
    if (worker->verdict_misses.count)
        match_tuples(worker, set);
    if (ruleset->needs_frames)
        match_frames(worker, ruleset->rules, count);
}
