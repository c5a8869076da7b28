/* The pass of headgatectl shunt. */
#include "datapath/passes.h"

void hg_shunt_on_request(struct hg_worker *worker)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_burst *burst = &worker->burst;
    _Alignas(16) uint32_t groups[HG_BURST] = {0};
    HG_FOR_EACH_FRAME (i, burst->owned)
        groups[i] =
            hg_shunts_match(snapshot->shunts, &worker->conf.secret, &burst->flows[i], burst->signatures[i]);
    for (unsigned group = 0; group < snapshot->group_count; group++)
        hg_shunt(worker, group, hg_frames_at_least(burst->wanted[group], groups, 1u << group, 1));
}
