/* The passes of the classify stage, in order. Only worker.c and the passes themselves call them. */
#pragma once

#include "datapath/worker.h"

/* Parses the frames. Those that this worker owns and can place now become its items; returns their number. */
unsigned hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh);

/* Part of sorting. Returns whether the fragment's note is complete; if not, the fragment was taken. */
bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool fresh);
hg_release_fn hg_release_fragment;

/* Finds each item's connection, its sensors and, if it is cached, its top-level verdict. */
void hg_track(struct hg_worker *worker, unsigned count);

/* Gives every item its verdict under a rule set. Those whose verdict was not cached are in unjudged. */
void hg_apply_rules(struct hg_worker *worker, unsigned set, unsigned count);

/* Fills in the verdicts of a first fragment under every rule set. */
void hg_apply_rules_to_datagram(struct hg_worker *worker, struct rte_mbuf *frame,
                                const struct hg_packet *packet);

/* Drops what the rules drop, and emits a frame for each group that is to get one. */
void hg_dispatch(struct hg_worker *worker, unsigned count);

/* Where an entry caches a verdict, or NULL if the table has no room for that rule set's. */
static inline uint32_t *hg_verdict_slot(const struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                                        unsigned set)
{
    if (set == 0)
        return &ctx->entry->verdicts[ctx->direction];
    unsigned word = HG_EXTRA_VERDICTS + 2 * (set - 1) + ctx->direction;
    return word < worker->flows.extra_words ? hg_flow_extras(&worker->flows, ctx->entry) + word : NULL;
}

static inline void hg_recall_verdict(struct hg_verdict_misses *verdict_misses, struct hg_packet_ctx *ctx,
                                     uint32_t stored, uint32_t base, uint32_t span)
{
    ctx->verdict = stored - base;
    if (unlikely(stored - base >= span))
        verdict_misses->contexts[verdict_misses->count++] = ctx;
}

/* The MAC addresses that choose the item's sensor under HG_KEY_MAC, or NULL. */
static inline const uint8_t *hg_ctx_macs(const struct hg_worker *worker, const struct hg_packet_ctx *ctx)
{
    if (ctx->traits & HG_FRAGMENT) {
        const struct hg_datagram *datagram = &hg_priv_of(ctx->frame)->datagram;
        return datagram->has_macs ? datagram->macs : NULL;
    }
    return ctx->traits & HG_PARSED ? worker->packets[ctx->packet].flow_macs : NULL;
}

static inline uint64_t hg_ctx_key(const struct hg_worker *worker, const struct hg_packet_ctx *ctx,
                                  enum hg_key key)
{
    return hg_key_hash(key, &ctx->flow, key == HG_KEY_MAC ? hg_ctx_macs(worker, ctx) : NULL,
                       &worker->snapshot->parser.home);
}

static inline uint64_t hg_arrival(const struct hg_worker *worker, struct rte_mbuf *frame)
{
    return worker->conf.recorded ? hg_priv_of(frame)->time : worker->now;
}
