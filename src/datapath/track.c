/* The pass that finds each frame's connection. */
#include "datapath/passes.h"

static void prefetch_overflow(const struct hg_worker *worker, uint64_t frames)
{
    HG_FOR_EACH_FRAME (i, hg_flows_crowded(&worker->flows) ? frames : 0)
        hg_flows_prefetch_overflow(&worker->flows, worker->burst.signatures[i]);
}

/*
 * For the connections that are new, are due for a refresh, have a TCP event, or lie outside their home line.
 */
static __rte_noinline void track_slowly(struct hg_worker *worker, uint64_t frames, uint32_t verdict_base)
{
    struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, frames)
        hg_flows_prefetch_beyond(&worker->flows, burst->entries[i], burst->signatures[i]);

    uint64_t created = 0, reopened = 0, refreshed = 0;
    HG_FOR_EACH_FRAME (i, frames) {
        uint8_t tcp_flags = burst->flows[i].tcp_flags;
        /* Anyone could forge TCP flags inside a foreign tunnel. */
        struct hg_flow_update update =
            hg_flows_enter(&worker->flows, burst->signatures[i], burst->directions[i], tcp_flags,
                           !(burst->traits[i] & HG_FOREIGN));
        struct hg_flow *flow = burst->entries[i] = update.flow;
        burst->ages[i] = hg_flow_age(flow, tcp_flags);
        burst->verdicts[0][i] = flow->verdicts[burst->directions[i]] - verdict_base;
        if (update.events & HG_FLOW_CREATED) {
            created |= hg_bit(i);
            continue;
        }
        reopened |= (uint64_t) !!(update.events & HG_FLOW_REOPENED) << i;
        refreshed |= (uint64_t) !!(update.events & HG_FLOW_REFRESHED) << i;
        if ((update.events & HG_FLOW_ESTABLISHED) || flow->packets % HG_FLOW_CHECKPOINT == 0)
            hg_top_flows_offer(&worker->top_flows, &worker->flows, flow, &burst->flows[i]);
    }
    burst->created = created;
    burst->reopened = reopened;
    burst->refreshed = refreshed;
}

/* revisit is HG_FLOW_REVISIT if connections with that flag are to stay on the fast path, and else 0. */
static __rte_always_inline void track(struct hg_worker *worker, uint32_t revisit)
{
    struct hg_burst *burst = &worker->burst;
    const uint32_t now = worker->flows.now, since_refresh = worker->flows.since_refresh;
    const uint32_t base = worker->snapshot->policy.sets[0].base;
    /* After a burst of mostly new connections, both tables are fetched at once rather than in turn. */
    const bool flooded = hg_count_frames(burst->created) > HG_BURST / 2;
    if (flooded)
        prefetch_overflow(worker, burst->owned);
    /* Leaving out the frames that are known to be slow saves a mispredicted branch for each. */
    uint64_t slow = burst->owned & burst->with_control, flagged = 0;
    HG_FOR_EACH_FRAME (i, burst->owned & ~slow) {
        struct hg_flow *flow = hg_flow_fast_update(burst->entries[i], burst->signatures[i],
                                                   burst->flows[i].tcp_flags, now, since_refresh, revisit);
        if (unlikely(!flow)) {
            slow |= hg_bit(i);
            continue;
        }
        flagged |= (uint64_t) !!(flow->stamp & revisit) << i;
        burst->ages[i] = flow->packets;
        burst->entries[i] = flow;
        burst->sensors[0][i] = flow->sensors[0];
        burst->verdicts[0][i] = flow->verdicts[burst->directions[i]] - base;
    }
    burst->tracked_slowly = slow;
    burst->revisited = slow | flagged;
    burst->created = burst->reopened = burst->refreshed = 0;
    if (!slow)
        return;
    if (!flooded)
        prefetch_overflow(worker, slow);
    track_slowly(worker, slow, base);
}

void hg_track(struct hg_worker *worker)
{
    /* Under "shunt encrypted" most frames have the flag. Without, the loop is shorter for not reading it. */
    if (worker->snapshot->follows_handshakes)
        track(worker, HG_FLOW_REVISIT);
    else
        track(worker, 0);
}
