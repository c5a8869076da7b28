/* Every rule set of one configuration, with its hit counts. It outlives many snapshots. */
#pragma once

#include "filter/rules.h"
#include "flow/datagrams.h"

/*
 * A verdict is stored as base + verdict. No two rule sets, past or present, share a stored value, so one
 * comparison tells whether a stored verdict is still good. base is even and never 0.
 */
struct hg_ruleset {
    struct hg_rules *rules; /* NULL for a group that has none */
    uint32_t base, span;
    bool needs_frames;
    struct hg_rule_shunts shunts;
    /*
     * A count for each rule, then the unmatched: a row for each lcore, and one for the hits before a reload.
     */
    uint64_t *hits;
    size_t row;
};

struct hg_policy {
    struct hg_ruleset sets[HG_RULESETS];
};

static inline uint32_t hg_ruleset_unmatched(const struct hg_ruleset *set)
{
    return set->span - 2;
}
