/*
 * The pass of headgatectl shunt. Each connection remembers a generation of the shunts and, in the low bits,
 * the groups for which it was shunted then. So the number of shunts matters only at its first packet.
 *
 * Reading that word is a cache miss, so it is read only for the revisited frames. A shunted connection asks
 * to be revisited, and a change of the shunts sends every other down the slow path of the table once.
 */
#include "datapath/passes.h"

#define GROUP_BITS (HG_SHUNT_GENERATION - 1)

static __rte_noinline void look_up_again(struct hg_worker *worker, uint64_t outdated, uint32_t *remembered,
                                         uint32_t answers[HG_BURST])
{
    const struct hg_shunts *shunts = worker->snapshot->shunts;
    const struct hg_burst *burst = &worker->burst;
    struct hg_shunt_keys keys[HG_BURST];
    uint64_t changed = 0;
    HG_FOR_EACH_FRAME (i, outdated) {
        keys[i] = hg_shunt_keys_of(&worker->conf.secret, &burst->flows[i], burst->signatures[i]);
        if (hg_shunts_may_have_changed(shunts, keys[i], answers[i] & ~GROUP_BITS)) {
            hg_shunts_prefetch(shunts, keys[i]);
            changed |= hg_bit(i);
        }
    }
    HG_FOR_EACH_FRAME (i, outdated) {
        uint32_t groups = changed & hg_bit(i) ? hg_shunts_match(shunts, keys[i]) : answers[i] & GROUP_BITS;
        answers[i] = remembered[hg_flow_index(&worker->flows, burst->entries[i])] =
            shunts->generation | groups;
    }
}

/* The frames whose connections are shunted, or may have become so. */
static uint64_t frames_to_check(struct hg_worker *worker, uint32_t generation)
{
    if (worker->shunt_generation != generation) {
        worker->shunt_generation = generation;
        worker->flows.refresh_due = true;
    }
    return worker->burst.owned & (worker->flows.refresh_due ? UINT64_MAX : worker->burst.revisited);
}

void hg_shunt_on_request(struct hg_worker *worker)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_burst *burst = &worker->burst;
    const uint32_t generation = snapshot->shunts->generation;
    const uint64_t frames = frames_to_check(worker, generation);
    if (!frames)
        return;
    uint32_t *remembered = hg_flows_side(&worker->flows, HG_SIDE_SHUNTED);
    _Alignas(16) uint32_t answers[HG_BURST] = {0};
    uint32_t differences = 0;
    HG_FOR_EACH_FRAME (i, frames) {
        answers[i] = remembered[hg_flow_index(&worker->flows, burst->entries[i])];
        differences |= answers[i] ^ generation;
    }
    if (!differences)
        return;

    uint64_t outdated = 0;
    HG_FOR_EACH_FRAME (i, differences & ~GROUP_BITS ? frames : 0)
        outdated |= (uint64_t)((answers[i] & ~GROUP_BITS) != generation) << i;
    if (outdated)
        look_up_again(worker, outdated, remembered, answers);
    HG_FOR_EACH_FRAME (i, frames)
        if (answers[i] & GROUP_BITS)
            burst->entries[i]->stamp |= HG_FLOW_REVISIT;
    for (unsigned group = 0; group < snapshot->group_count; group++)
        hg_shunt(worker, group, hg_frames_at_least(burst->wanted[group], answers, 1u << group, 1));
}
