/* The pass of the option shunt-after, and of the rule "shunt after". */
#include "datapath/passes.h"
#include "encrypted/follower.h"

/* Counts a frame, and returns how many packets with payload its connection had before it. */
static inline uint32_t count_payload(const struct hg_burst *burst, size_t i, uint32_t *payloads)
{
    uint32_t before = *payloads;
    bool has_payload;
    if (likely(!burst->traits[i]))
        has_payload = hg_plain_has_payload(&burst->flows[i]);
    else if (!hg_is_own_packet(burst, i))
        return 0;
    else if (burst->traits[i] & HG_LATER_FRAGMENT)
        return before - (before > 0); /* its first fragment was counted for it */
    else
        has_payload = burst->traits[i] & HG_PAYLOAD;

    /* A SYN may begin a new connection on the same ports. If it is forged, the sensor only sees more. */
    if (unlikely(burst->flows[i].tcp_flags & HG_TCP_SYN))
        before = 0;
    *payloads = before + (has_payload & (before < UINT32_MAX));
    return before;
}

static bool has_quic_long_header(const struct hg_burst *burst, size_t i)
{
    struct hg_payload datagram;
    return burst->flows[i].protocol == IPPROTO_UDP && hg_is_own_packet(burst, i) &&
           hg_payload_of(burst, i, &datagram) && hg_has_quic_long_header(&datagram);
}

/* Of the frames that a group still wants, those beyond the limit of the rule that they met in this set. */
static uint64_t beyond_rules_limit(const struct hg_worker *worker, unsigned index, unsigned group,
                                   const uint32_t before[HG_BURST])
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_rule_shunts *shunts = &worker->snapshot->policy.sets[index].shunts;
    uint64_t beyond = 0;
    HG_FOR_EACH_FRAME (i, shunts->has_after ? burst->wanted[group] : 0)
        if (hg_is_beyond_shunt_limit(shunts->by_rule[hg_verdict_rule(burst->verdicts[index][i])],
                                     before[i]) &&
            !has_quic_long_header(burst, i))
            beyond |= hg_bit(i);
    return beyond;
}

void hg_shunt_after_limit(struct hg_worker *worker)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_burst *burst = &worker->burst;
    uint32_t *payloads = hg_flows_side(&worker->flows, HG_SIDE_PAYLOADS, sizeof *payloads);
    _Alignas(16) uint32_t before[HG_BURST] = {0};
    HG_FOR_EACH_FRAME (i, burst->owned)
        before[i] = count_payload(burst, i, &payloads[hg_flow_index(&worker->flows, burst->entries[i])]);

    for (unsigned group = 0; group < snapshot->group_count; group++) {
        uint32_t limit = snapshot->groups[group].shunt_after;
        uint64_t beyond = limit ? hg_frames_at_least(burst->wanted[group], before, UINT32_MAX, limit) : 0;
        hg_shunt(worker, group,
                 beyond | beyond_rules_limit(worker, 0, group, before) |
                     beyond_rules_limit(worker, 1 + group, group, before));
    }
}
