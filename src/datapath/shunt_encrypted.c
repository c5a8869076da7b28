/*
 * The pass of the rule "shunt encrypted".
 *
 * Reading a follower is a cache miss, so it is read only for the revisited frames. A connection asks to be
 * revisited while it is followed, and one that passes whole costs nothing.
 */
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

/*
 * Returns the frames that hold only ciphertext, of those under a rule. A SYN can begin a handshake on the
 * ports of a connection that passed whole, so the later frames of its burst are then read too.
 */
static uint64_t follow_all(struct hg_worker *worker, uint64_t under_rule)
{
    const struct hg_burst *burst = &worker->burst;
    struct hg_follower *followers = hg_flows_side(&worker->flows, HG_SIDE_FOLLOWER);
    uint64_t ciphertext = 0;
    for (uint64_t unread = burst->revisited; unread; unread &= unread - 1) {
        const size_t i = rte_bsf64(unread);
        struct hg_follower *follower = &followers[hg_flow_index(&worker->flows, burst->entries[i])];
        if (follower->stage == HG_STAGE_WHOLE) {
            if (likely(!(burst->flows[i].tcp_flags & HG_TCP_SYN)))
                continue;
            unread |= under_rule & ~(hg_bit(i) - 1);
        }
        if (under_rule & hg_bit(i))
            ciphertext |= (uint64_t)follow(burst, i, follower) << i;
        if (follower->stage >= HG_STAGE_HANDSHAKE)
            burst->entries[i]->stamp |= HG_FLOW_REVISIT;
    }
    return ciphertext;
}

void hg_shunt_encrypted(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    if (!burst->revisited)
        return;
    const unsigned groups = worker->snapshot->group_count;
    uint64_t wanted = 0, by_group[HG_MAX_GROUPS];
    for (unsigned group = 0; group < groups; group++)
        wanted |= burst->wanted[group];
    const uint64_t for_all_groups = frames_under_rule(worker, 0, wanted);
    uint64_t under_rule = 0;
    for (unsigned group = 0; group < groups; group++) {
        by_group[group] = for_all_groups | frames_under_rule(worker, 1 + group, burst->wanted[group]);
        under_rule |= by_group[group];
    }
    const uint64_t ciphertext = follow_all(worker, under_rule);
    hg_note_shunted_by_rule(worker, 0, ciphertext & for_all_groups);
    for (unsigned group = 0; group < groups; group++) {
        hg_note_shunted_by_rule(worker, 1 + group, ciphertext & by_group[group]);
        hg_withhold_shunted(worker, group, ciphertext & by_group[group]);
    }
}
