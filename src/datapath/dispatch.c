/* The last pass: each group's copy of what the rules passed, tagged with its sensor. */
#include "buffer/arrival.h"
#include "datapath/passes.h"

static inline uint64_t *hits_of(const struct hg_worker *worker, unsigned set)
{
    const struct hg_ruleset *ruleset = &worker->snapshot->policy.sets[set];
    return ruleset->hits + worker->conf.index * ruleset->row;
}

static void emit(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count)
{
    if (count)
        worker->conf.emit(worker->conf.context, frames, count);
}

/*
 * Counts the top-level verdicts and frees the frames that they drop. The rest are left in passed,
 * and off the fast path their contexts are compacted to match. Nothing branches on a verdict, which
 * the CPU could not predict.
 */
static __rte_always_inline unsigned drop_by_top_level_rules(struct hg_worker *worker, unsigned count,
                                                            struct rte_mbuf *passed[], bool fast_path)
{
    const uint32_t unmatched = hg_ruleset_unmatched(&worker->snapshot->policy.sets[0]);
    const struct hg_packet_ctx *matched[HG_BURST];
    size_t kept = 0, matches = 0;
#pragma GCC unroll 4
    for (const struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        uint32_t verdict = ctx->verdict;
        passed[kept] = ctx->frame;
        matched[matches] = ctx;
        kept += !hg_verdict_drops(verdict);
        matches += verdict < unmatched;
    }

    struct rte_mbuf *dropped[HG_BURST];
    uint64_t *hits = hits_of(worker, 0);
    size_t lost = 0;
    for (size_t i = 0; i < matches; i++) {
        hits[hg_verdict_rule(matched[i]->verdict)]++;
        dropped[lost] = matched[i]->frame;
        lost += hg_verdict_drops(matched[i]->verdict);
    }
    hits[hg_verdict_rule(unmatched)] += count - matches;
    worker->conf.stats->dropped[HG_DROP_RULE] += lost;
    if (lost)
        rte_pktmbuf_free_bulk(dropped, (unsigned)lost);

    for (size_t from = 0, to = 0; !fast_path && lost && from < count; from++) {
        bool drops = hg_verdict_drops(worker->contexts[from].verdict);
        worker->contexts[to] = worker->contexts[from];
        to += !drops;
    }
    return (unsigned)kept;
}

static void apply_group_rules(struct hg_worker *worker, unsigned group, unsigned count)
{
    const struct hg_ruleset *set = &worker->snapshot->policy.sets[1 + group];
    for (struct hg_packet_ctx *ctx = worker->contexts; ctx < worker->contexts + count; ctx++) {
        const uint32_t *stored = hg_verdict_slot(worker, ctx, 1 + group);
        hg_use_cached_verdict(&worker->verdict_misses, ctx,
                              stored && !(ctx->traits & HG_UNCACHED) ? *stored : 0, set->base, set->span);
    }
    hg_apply_rules(worker, 1 + group, count);
}

/* Clears the group's bit in wanted for each frame that the group's rules drop or that it shunts. */
static void filter_for_group(struct hg_worker *worker, unsigned group, unsigned count, uint8_t wanted[])
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    bool has_rules = snapshot->policy.sets[1 + group].rules != NULL;
    if (has_rules)
        apply_group_rules(worker, group, count);
    else if (!snapshot->counts_payloads && !snapshot->shunts)
        return;

    for (unsigned i = 0; i < count; i++) {
        const struct hg_packet_ctx *ctx = &worker->contexts[i];
        if (has_rules)
            hits_of(worker, 1 + group)[hg_verdict_rule(ctx->verdict)]++;
        if (has_rules && hg_verdict_drops(ctx->verdict))
            worker->conf.stats->group_rule_drops[group]++;
        else if (ctx->shunted >> group & 1)
            worker->conf.stats->sensors[ctx->sensors[group]].dropped[HG_GROUP_DROP_SHUNTED]++;
        else
            continue;
        wanted[i] &= (uint8_t) ~(1u << group);
    }
}

static void trim(const struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                 const struct hg_group *group, struct rte_mbuf *frame)
{
    static const struct hg_packet plain;
    const struct hg_packet *packet = ctx->traits & HG_PARSED ? &worker->packets[ctx->packet] : &plain;
    struct hg_trimmed left =
        hg_trim_frame(&group->trim, worker->snapshot->parser.link, hg_bytes(frame), frame->pkt_len, packet);
    if (unlikely(frame->data_off + left.start > UINT16_MAX)) /* only a capture's frames are that long */
        memmove(hg_bytes(frame), hg_bytes(frame) + left.start, left.length);
    else
        frame->data_off += (uint16_t)left.start;
    hg_record_cut(frame, frame->pkt_len - left.removed - left.length);
    frame->pkt_len = left.length;
    frame->data_len = (uint16_t)RTE_MIN(left.length, (uint32_t)UINT16_MAX);
    if (worker->conf.recorded)
        hg_priv_of(frame)->wire_length -= RTE_MIN(left.removed, hg_priv_of(frame)->wire_length);
}

/* The last group that wants a frame gets the original, which no other has changed. */
static void emit_group(struct hg_worker *worker, unsigned index, unsigned count, const uint8_t wanted[])
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    struct rte_mbuf *frames[HG_BURST];
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct hg_packet_ctx *ctx = &worker->contexts[i];
        unsigned this_and_later = wanted[i] >> index;
        if (!(this_and_later & 1))
            continue;
        struct rte_mbuf *frame = ctx->frame;
        if (this_and_later > 1)
            frame = hg_buffer_of(&worker->conf.pools, hg_bytes(frame), frame->pkt_len);
        if (unlikely(!frame)) {
            worker->conf.stats->sensors[ctx->sensors[index]].dropped[HG_GROUP_DROP_NO_BUFFER]++;
            continue;
        }
        if (frame != ctx->frame)
            hg_stamp_like(frame, ctx->frame);
        hg_tag(frame, ctx->sensors[index], ctx->signature, ctx->age);
        if (group->needs_entropy)
            *hg_tag_entropy(frame) = (uint16_t)hg_ctx_key(worker, ctx, group->key);
        if (group->trims)
            trim(worker, ctx, group, frame);
        frames[kept++] = frame;
    }
    emit(worker, frames, kept);
}

static void dispatch_groups(struct hg_worker *worker, unsigned count)
{
    unsigned groups = worker->snapshot->group_count, unwanted = 0;
    struct rte_mbuf *frames[HG_BURST];
    count = drop_by_top_level_rules(worker, count, frames, false);

    uint8_t wanted[HG_BURST];
    memset(wanted, (1 << groups) - 1, sizeof wanted);
    for (unsigned group = 0; group < groups; group++)
        filter_for_group(worker, group, count, wanted);
    for (unsigned group = 0; group < groups; group++)
        emit_group(worker, group, count, wanted);

    for (unsigned i = 0; i < count; i++) {
        frames[unwanted] = frames[i];
        unwanted += !wanted[i];
    }
    rte_pktmbuf_free_bulk(frames, unwanted);
}

void hg_dispatch(struct hg_worker *worker, unsigned count)
{
    struct rte_mbuf *passed[HG_BURST];
    if (worker->snapshot->fast_path)
        emit(worker, passed, drop_by_top_level_rules(worker, count, passed, true));
    else
        dispatch_groups(worker, count);
}
