/* The passes that run the rules for frames with no cached verdict, and the per-frame rules for all. */
#include "buffer/arrival.h"
#include "datapath/passes.h"

static struct hg_frame frame_for_rules(struct rte_mbuf *frame, const struct hg_packet *packet)
{
    return (struct hg_frame){.bytes = hg_bytes(frame),
                             .length = frame->pkt_len,
                             .wire_length = hg_original_length(frame),
                             .packet = packet};
}

void hg_apply_rules_to_datagram(struct hg_worker *worker, struct rte_mbuf *frame,
                                const struct hg_packet *packet)
{
    const struct hg_tuple *tuple = &packet->trusted;
    struct hg_frame whole = frame_for_rules(frame, packet);
    uint32_t *stored = hg_priv_of(frame)->datagram.verdicts;
    const struct hg_fragment *innermost = &packet->fragments[packet->fragment_count - 1];
    bool lacks_l4_header = innermost->offset && innermost->addresses == tuple->addresses;
    for (unsigned index = 0; index < HG_RULESETS; index++) {
        const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
        uint32_t verdict = 0;
        if (set->rules)
            hg_rules_match_tuples(set->rules, &tuple, &verdict, 1);
        if (set->needs_frames)
            hg_rules_match_frames(set->rules, &whole, &verdict, 1);
        bool drop_is_uncertain = lacks_l4_header && hg_verdict_drops(verdict) &&
                                 !hg_rules_drop_without_headers(set->rules, verdict, tuple->width);
        stored[index] = drop_is_uncertain ? 0 : set->base + verdict;
    }
}

/* A fragment passes if its datagram has no verdict, or has one from before the rules were reloaded. */
static uint32_t datagram_verdict(const struct hg_ruleset *set, struct rte_mbuf *frame, unsigned index)
{
    uint32_t verdict = hg_priv_of(frame)->datagram.verdicts[index] - set->base;
    return verdict < set->span ? verdict : hg_ruleset_unmatched(set);
}

/* Where a frame's connection caches its verdict under a rule set. */
static inline uint32_t *verdict_slot(struct hg_worker *worker, size_t i, unsigned index)
{
    struct hg_flow *entry = worker->burst.entries[i];
    if (index == 0)
        return &entry->verdicts[worker->burst.directions[i]];
    uint32_t(*verdicts)[2] = hg_flows_side(&worker->flows, HG_SIDE_GROUP_VERDICTS + index - 1);
    return &verdicts[hg_flow_index(&worker->flows, entry)][worker->burst.directions[i]];
}

/* Where the top-level verdict on a frame with a trait of HG_UNCACHED is kept for a moment, or NULL. */
static inline uint32_t *recent_slot(struct hg_worker *worker, size_t i, unsigned index)
{
    const struct hg_tuple *trusted = &worker->burst.trusted[i];
    return index == 0 && trusted->width == HG_IPV4
               ? hg_recent_verdict(&worker->recent_verdicts, trusted, worker->flows.now)
               : NULL;
}

/* Finds the verdicts on frames that cannot use their connection's. Returns those that must be matched. */
static uint64_t recall_uncached(struct hg_worker *worker, unsigned index, uint64_t frames)
{
    const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
    struct hg_burst *burst = &worker->burst;
    const uint64_t fragments = hg_frames_with_trait(burst, frames, HG_FRAGMENT);
    HG_FOR_EACH_FRAME (i, fragments)
        burst->verdicts[index][i] = datagram_verdict(set, burst->frames[i], index);
    frames &= ~fragments;
    if (index)
        return frames;
    const uint32_t base = set->base;
    HG_FOR_EACH_FRAME (i, frames) {
        const uint32_t *recent = recent_slot(worker, i, 0);
        burst->verdicts[0][i] = (recent ? *recent : 0) - base;
    }
    return hg_frames_at_least(frames, burst->verdicts[0], UINT32_MAX, set->span);
}

static void match_tuples(struct hg_worker *worker, unsigned index, uint64_t misses)
{
    const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
    struct hg_burst *burst = &worker->burst;
    const struct hg_tuple *tuples[HG_BURST];
    uint32_t verdicts[HG_BURST];
    unsigned count = 0;
    HG_FOR_EACH_FRAME (i, misses)
        tuples[count++] = likely(!burst->traits[i]) ? &burst->flows[i] : &burst->trusted[i];
    if (count)
        hg_rules_match_tuples(set->rules, tuples, verdicts, count);

    const uint32_t *verdict = verdicts;
    HG_FOR_EACH_FRAME (i, misses) {
        uint32_t *slot = unlikely(burst->traits[i] & HG_UNCACHED) ? recent_slot(worker, i, index)
                                                                  : verdict_slot(worker, i, index);
        if (slot)
            *slot = set->base + *verdict;
        burst->verdicts[index][i] = *verdict++;
    }
}

static void match_frames(struct hg_worker *worker, unsigned index, uint64_t candidates)
{
    const struct hg_rules *rules = worker->snapshot->policy.sets[index].rules;
    struct hg_burst *burst = &worker->burst;
    struct hg_frame frames[HG_BURST];
    uint32_t verdicts[HG_BURST];
    uint8_t places[HG_BURST];
    unsigned count = 0;
    const uint8_t *bytes[HG_BURST];
    HG_FOR_EACH_FRAME (i, candidates & burst->plain)
        bytes[i] = hg_bytes(burst->frames[i]);
    const uint64_t plain = hg_rules_may_match_plain_frames(rules, bytes, candidates & burst->plain);
    HG_FOR_EACH_FRAME (i, plain | (candidates & ~burst->plain)) {
        if (burst->traits[i] & HG_FRAGMENT)
            continue;
        frames[count] = frame_for_rules(burst->frames[i], hg_packet_of(worker, i));
        verdicts[count] = burst->verdicts[index][i];
        places[count++] = (uint8_t)i;
    }
    if (count)
        hg_rules_match_frames(rules, frames, verdicts, count);
    for (unsigned at = 0; at < count; at++)
        burst->verdicts[index][places[at]] = verdicts[at];
}

/* Completes the verdicts that were read from the cache, and counts the hits. Returns the frames to drop. */
static uint64_t apply_ruleset(struct hg_worker *worker, unsigned index, uint64_t frames)
{
    const struct hg_ruleset *set = &worker->snapshot->policy.sets[index];
    const uint32_t *verdicts = worker->burst.verdicts[index], no_match = hg_ruleset_unmatched(set);
    const uint64_t uncached = frames & worker->burst.uncached;
    uint64_t misses = hg_frames_at_least(frames & ~uncached, verdicts, UINT32_MAX, set->span);
    if (uncached)
        misses |= recall_uncached(worker, index, uncached);
    if (misses)
        match_tuples(worker, index, misses);
    if (set->needs_frames)
        match_frames(worker, index, frames);
    HG_FOR_EACH_FRAME (i, frames & worker->burst.aggregates)
        if (hg_verdict_drops(verdicts[i]))
            worker->burst.verdicts[index][i] = no_match;

    uint64_t *hits = set->hits + worker->conf.index * set->row, dropped = 0;
    uint64_t unmatched = hg_frames_at_least(frames, verdicts, UINT32_MAX, no_match);
    hits[hg_verdict_rule(no_match)] += hg_count_frames(unmatched);
    HG_FOR_EACH_FRAME (i, frames & ~unmatched) {
        hits[hg_verdict_rule(verdicts[i])]++;
        dropped |= (uint64_t)hg_verdict_drops(verdicts[i]) << i;
    }
    return dropped;
}

void hg_apply_rules(struct hg_worker *worker)
{
    struct hg_burst *burst = &worker->burst;
    uint64_t dropped = apply_ruleset(worker, 0, burst->owned);
    worker->conf.stats->dropped[HG_DROP_RULE] += hg_count_frames(dropped);
    uint64_t passed = hg_count_frames(burst->owned & ~dropped);
    worker->conf.stats->offered += passed * worker->snapshot->group_count;
    worker->conf.stats->passed += passed;
    for (unsigned group = 0; group < HG_MAX_GROUPS; group++)
        burst->wanted[group] = burst->owned & ~dropped;
}

void hg_apply_group_rules(struct hg_worker *worker, unsigned group)
{
    struct hg_burst *burst = &worker->burst;
    const unsigned index = 1 + group;
    const uint32_t base = worker->snapshot->policy.sets[index].base;
    HG_FOR_EACH_FRAME (i, burst->wanted[group])
        burst->verdicts[index][i] = *verdict_slot(worker, i, index) - base;
    uint64_t dropped = apply_ruleset(worker, index, burst->wanted[group]);
    worker->conf.stats->group_rule_drops[worker->snapshot->groups[group].history.column] +=
        hg_count_frames(dropped);
    burst->wanted[group] &= ~dropped;
}
