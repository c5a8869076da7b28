/*
 * The passes of the classify stage, in order. Only worker.c and the passes call them, on the worker's lcore.
 * count is the number of entries in worker->contexts, once the first pass has filled them.
 */
#pragma once

#include "datapath/worker.h"

/*
 * Parses the frames, and fills a context for each that this worker owns and can place now. Returns the number
 * of contexts. The other frames are dropped, held or batched for their owners.
 */
unsigned hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                            bool first_visit);

/*
 * Returns true once the fragment's private data has its flow and its verdicts. On false the caller no longer
 * owns the frame: it was held, handed to another lcore or dropped.
 */
bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool first_visit);

/* Queues a fragment that was held, so that the worker classifies it again. */
hg_release_fn hg_release_fragment;

/* Finds each frame's connection, its sensors and, if it is cached, its top-level verdict. */
void hg_track(struct hg_worker *worker, unsigned count);

/* Completes every context's verdict under a rule set. verdict_misses must list those that had none cached. */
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

/*
 * Sets the verdict from the cache. If the present rule set did not store it, the frame is listed as a miss.
 */
static inline void hg_use_cached_verdict(struct hg_verdict_misses *verdict_misses, struct hg_packet_ctx *ctx,
                                         uint32_t stored, uint32_t base, uint32_t span)
{
    ctx->verdict = stored - base;
    if (unlikely(stored - base >= span))
        verdict_misses->contexts[verdict_misses->count++] = ctx;
}

/* The MAC addresses that choose the frame's sensor under HG_KEY_MAC, or NULL. */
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

static inline uint64_t hg_arrival_time(const struct hg_worker *worker, struct rte_mbuf *frame)
{
    return worker->conf.recorded ? hg_priv_of(frame)->time : worker->now;
}
