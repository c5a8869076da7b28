/* Finds the rules that could match between two hosts, whatever the ports and the frames. */
#include "filter/set.h"

static bool could_match(const struct hg_rule *rule, const struct hg_subject *subject, bool knows_protocol)
{
    struct hg_rule relaxed = *rule;
    relaxed.conditions &= HG_ADDRESS_CONDITIONS | (knows_protocol ? 1u << HG_IF_PROTO : 0);
    for (unsigned i = 0; i < HG_END_COUNT; i++)
        if (relaxed.ends[i].prefix.width == HG_MAC)
            relaxed.ends[i] = (struct hg_end){0};
    bool lacks_ports = knows_protocol && !hg_protocol_has_ports(subject->tuple->protocol);
    return !(lacks_ports && hg_rule_has_ports(rule)) && hg_rule_matches(&relaxed, subject);
}

size_t hg_rules_candidates(const struct hg_rules *rules, const struct hg_tuple *tuple, bool knows_protocol,
                           uint32_t indexes[], size_t most)
{
    const struct hg_ranges *ranges = &rules->lists.ranges[tuple->width == HG_IPV6];
    struct hg_subject subject = {.tuple = tuple};
    for (size_t side = HG_SOURCE; rules->lists.count && side <= HG_DESTINATION; side++)
        subject.holders[side] = hg_ranges_find(ranges, tuple->addresses + side * tuple->width);
    size_t count = 0;
    for (uint32_t index = 0; index < rules->count; index++) {
        const struct hg_rule *rule = &rules->all[index];
        if (!could_match(rule, &subject, knows_protocol))
            continue;
        if (count < most)
            indexes[count] = index;
        count++;
        bool is_certain = !hg_rule_has_ports(rule) && !hg_rule_needs_frame(rule) &&
                          (knows_protocol || !hg_rule_has(rule, HG_IF_PROTO));
        if (is_certain)
            break;
    }
    return count;
}
