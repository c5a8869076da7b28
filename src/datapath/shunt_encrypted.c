/* The pass of the rule "shunt encrypted". */
#include "datapath/passes.h"
#include "encrypted/follower.h"

static uint64_t frames_under_rule(const struct hg_worker *worker, unsigned index, uint64_t frames)
{
    const struct hg_rule_shunts *shunts = &worker->snapshot->policy.sets[index].shunts;
    const uint32_t *verdicts = worker->burst.verdicts[index];
    if (!shunts->encrypted_count)
        return 0;
    /* Mostly there is one such rule, and no need to look at each frame's. */
    uint64_t found = hg_frames_at_least(frames, verdicts, UINT32_MAX, shunts->first_encrypted);
    if (shunts->encrypted_count == 1)
        return found & ~hg_frames_at_least(found, verdicts, UINT32_MAX, shunts->first_encrypted + 1);
    HG_FOR_EACH_FRAME (i, found)
        found ^= (uint64_t)(shunts->by_rule[hg_verdict_rule(verdicts[i])] != HG_SHUNT_ENCRYPTED) << i;
    return found;
}

/* Returns whether the frame holds nothing that a sensor could use. */
static inline bool follow(const struct hg_burst *burst, size_t i, struct hg_follower *follower)
{
    const struct hg_tuple *flow = &burst->flows[i];
    if (unlikely(burst->traits[i]) &&
        (!hg_is_own_packet(burst, i) || (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP)))
        return false;
    struct hg_payload segment;
    if (unlikely(!hg_payload_of(burst, i, &segment))) {
        hg_follow_unreadable(follower);
        return false;
    }
    return flow->protocol == IPPROTO_TCP ? hg_follow_tcp(follower, burst->directions[i], &segment)
                                         : hg_follow_udp(follower, burst->directions[i], &segment);
}

void hg_shunt_encrypted(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    const unsigned groups = worker->snapshot->group_count;
    uint64_t wanted = 0, by_group[HG_MAX_GROUPS];
    for (unsigned group = 0; group < groups; group++)
        wanted |= burst->wanted[group];
    const uint64_t for_all_groups = frames_under_rule(worker, 0, wanted);
    uint64_t followed = 0, ciphertext = 0;
    for (unsigned group = 0; group < groups; group++) {
        by_group[group] = for_all_groups | frames_under_rule(worker, 1 + group, burst->wanted[group]);
        followed |= by_group[group];
    }

    struct hg_follower *followers = hg_flows_side(&worker->flows, HG_SIDE_FOLLOWER, sizeof *followers);
    HG_FOR_EACH_FRAME (i, followed) {
        struct hg_follower *follower = &followers[hg_flow_index(&worker->flows, burst->entries[i])];
        if (follower->stage != HG_STAGE_WHOLE || (burst->flows[i].tcp_flags & HG_TCP_SYN))
            ciphertext |= (uint64_t)follow(burst, i, follower) << i;
    }
    for (unsigned group = 0; group < groups; group++)
        hg_withhold_shunted(worker, group, ciphertext & by_group[group]);
}
