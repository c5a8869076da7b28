/* The pass that finds each frame's connection. */
#include "datapath/passes.h"

/* For a connection that is new, is due for a refresh, has a TCP event, or lies outside its home line. */
static __rte_noinline struct hg_flow *track_slowly(struct hg_worker *worker, size_t i)
{
    struct hg_burst *burst = &worker->burst;
    uint8_t tcp_flags = burst->flows[i].tcp_flags;
    bool is_new;
    struct hg_flow *flow = hg_flows_enter(&worker->flows, burst->signatures[i], &is_new);
    /*
     * Once a connection was seen outside a foreign tunnel, which gave it a verdict, TCP flags inside such a
     * tunnel are ignored, since anyone could forge them to close it.
     */
    bool ignore_flags = (burst->traits[i] & HG_FOREIGN) && (flow->verdicts[0] | flow->verdicts[1]);
    if (hg_flow_advance(&worker->flows, flow, burst->directions[i], ignore_flags ? 0 : tcp_flags))
        burst->reopened |= hg_bit(i);
    burst->created |= (uint64_t)is_new << i;
    burst->refreshed |= hg_bit(i);
    /* SYN, FIN and RST count as young, so that a sensor sees even the longest connection end in overload. */
    burst->ages[i] = tcp_flags & HG_TCP_CONTROL ? RTE_MIN(flow->packets, HG_ESTABLISHED + 1u) : flow->packets;
    if (hg_flow_at_checkpoint(flow->packets))
        hg_top_flows_offer(&worker->top_flows, &worker->flows, flow, &burst->flows[i]);
    return flow;
}

void hg_track(struct hg_worker *worker)
{
    struct hg_burst *burst = &worker->burst;
    const uint32_t now = worker->flows.now, since_refresh = worker->flows.since_refresh;
    const uint32_t base = worker->snapshot->policy.sets[0].base;
    burst->created = burst->reopened = burst->refreshed = 0;
    if (hg_flows_dense(&worker->flows))
        HG_FOR_EACH_FRAME (i, burst->owned)
            rte_prefetch0(burst->entries[i] + HG_FLOWS_PER_LINE);

    HG_FOR_EACH_FRAME (i, burst->owned) {
        struct hg_flow *flow = hg_flow_fast_update(burst->entries[i], burst->signatures[i],
                                                   burst->flows[i].tcp_flags, now, since_refresh);
        if (likely(flow != NULL))
            burst->ages[i] = flow->packets;
        else
            flow = track_slowly(worker, i);
        burst->entries[i] = flow;
        burst->verdicts[0][i] = flow->verdicts[burst->directions[i]] - base;
    }
}
