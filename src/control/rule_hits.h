/* The hits of rules, which a rule keeps over a reload if its text stays the same. */
#pragma once

#include "config/config.h"
#include "datapath/policy.h"

/* For each set of a policy, which rule of the earlier policy each of its rules continues. */
struct hg_rule_lineage {
    const struct hg_ruleset *earlier_sets[HG_RULESETS]; /* or NULL */
    uint32_t *earlier_rules[HG_RULESETS];               /* by rule; UINT32_MAX for a new one */
};

/* Returns a rule's hits. One past the last rule stands for the frames that matched none. */
uint64_t hg_rule_hits(const struct hg_ruleset *set, unsigned lcores, uint32_t rule);

/* Matches the rules of policy, which config describes, with the earlier ones. Any thread may call it. */
struct hg_rule_lineage hg_rule_lineage_find(const struct hg_policy *policy, const struct hg_config *config,
                                            const struct hg_policy *earlier);

/* Gives each rule the hits that the earlier one has by now. Call it again once no lcore uses that one. */
void hg_rule_lineage_pass_on(const struct hg_rule_lineage *lineage, struct hg_policy *policy,
                             unsigned lcores);

void hg_rule_lineage_free(struct hg_rule_lineage *lineage);
