/* The pass of the option shunt-after, and of the rule "shunt after". */
#include "datapath/passes.h"
#include "encrypted/follower.h"

/* What each frame does to its connection's count. */
struct counting {
    uint64_t adding;
    uint64_t restarting; /* a SYN may begin a new connection; if it is forged, the sensor only sees more */
    uint64_t counted;    /* a later fragment, for which its first fragment was counted */
};

static struct counting plan_counting(const struct hg_burst *burst)
{
    /* Every SYN is tracked slowly. */
    const uint64_t known = burst->owned & burst->plain & burst->measured & ~burst->tracked_slowly;
    struct counting counting = {.adding = known & burst->with_payload};
    HG_FOR_EACH_FRAME (i, burst->owned & ~known) {
        if (likely(!burst->traits[i])) {
            counting.adding |= (uint64_t)hg_plain_has_payload(&burst->flows[i]) << i;
        } else if (!hg_is_own_packet(burst, i)) {
            continue;
        } else if (burst->traits[i] & HG_LATER_FRAGMENT) {
            counting.counted |= hg_bit(i);
            continue;
        } else if (burst->traits[i] & HG_PAYLOAD) {
            counting.adding |= hg_bit(i);
        }
        counting.restarting |= (uint64_t) !!(burst->flows[i].tcp_flags & HG_TCP_SYN) << i;
    }
    return counting;
}

/* Counts a frame, and returns how many packets with payload its connection had before it. */
static inline uint32_t count_payload(uint32_t *payloads, bool adds, bool restarts)
{
    uint32_t before = restarts ? 0 : *payloads;
    *payloads = before + adds;
    if (unlikely(before == UINT32_MAX))
        *payloads = before;
    return before;
}

static void count_payloads(struct hg_worker *worker, uint32_t before[HG_BURST])
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_flows *flows = &worker->flows;
    const struct counting counting = plan_counting(burst);
    uint32_t *payloads = hg_flows_side(&worker->flows, HG_SIDE_PAYLOADS);
    /* Under load the burst is usually full, and then this loop has half of the instructions. */
    if (burst->owned == UINT64_MAX && !counting.restarting) {
        uint64_t adding = counting.adding;
#pragma GCC unroll 8
        for (size_t i = 0; i < HG_BURST; i++, adding >>= 1)
            before[i] = count_payload(&payloads[hg_flow_index(flows, burst->entries[i])], adding & 1, false);
    } else {
        HG_FOR_EACH_FRAME (i, burst->owned)
            before[i] = count_payload(&payloads[hg_flow_index(flows, burst->entries[i])],
                                      counting.adding >> i & 1, counting.restarting >> i & 1);
    }
    HG_FOR_EACH_FRAME (i, counting.counted)
        before[i] -= before[i] > 0;
}

static bool has_quic_long_header(const struct hg_burst *burst, size_t i)
{
    struct hg_payload datagram;
    return burst->flows[i].protocol == IPPROTO_UDP && hg_is_own_packet(burst, i) &&
           hg_payload_of(burst, i, &datagram) && hg_has_quic_long_header(&datagram);
}

/* Of the frames that a group still wants, those beyond the limit of the rule that they met in this set. */
static uint64_t beyond_rules_limit(struct hg_worker *worker, unsigned index, unsigned group,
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
    hg_note_shunted_by_rule(worker, index, beyond);
    return beyond;
}

void hg_shunt_after_limit(struct hg_worker *worker)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_burst *burst = &worker->burst;
    _Alignas(16) uint32_t before[HG_BURST] = {0};
    count_payloads(worker, before);
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        uint32_t limit = snapshot->groups[group].shunt_after;
        uint64_t beyond = limit ? hg_frames_at_least(burst->wanted[group], before, UINT32_MAX, limit) : 0;
        hg_shunt(worker, group,
                 beyond | beyond_rules_limit(worker, 0, group, before) |
                     beyond_rules_limit(worker, 1 + group, group, before));
    }
}
