#include "control/rule_hits.h"

#include <stdlib.h>
#include <string.h>

#define NEW_RULE UINT32_MAX

uint64_t hg_rule_hits(const struct hg_ruleset *set, unsigned lcores, uint32_t rule)
{
    uint64_t hits = 0;
    for (unsigned row = 0; row <= lcores; row++)
        hits += set->hits[row * set->row + rule];
    return hits;
}

static int by_text_then_place(const void *a, const void *b, void *rules)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    int order = strcmp(hg_rule_text(rules, first), hg_rule_text(rules, second));
    return order ? order : (first > second) - (first < second);
}

static uint32_t *sorted_by_text(struct hg_rules *rules)
{
    uint32_t count = hg_rules_count(rules), *order = hg_need(calloc(count + 1, sizeof *order));
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_text_then_place, rules);
    return order;
}

/* Rules with the same text are paired off in their order. */
static uint32_t *match_rules(struct hg_rules *rules, struct hg_rules *earlier)
{
    uint32_t count = hg_rules_count(rules), earlier_count = hg_rules_count(earlier);
    uint32_t *order = sorted_by_text(rules), *earlier_order = sorted_by_text(earlier);
    uint32_t *matches = hg_need(calloc(count + 1, sizeof *matches));
    for (uint32_t at = 0, earlier_at = 0; at < count;) {
        int difference =
            earlier_at == earlier_count
                ? -1
                : strcmp(hg_rule_text(rules, order[at]), hg_rule_text(earlier, earlier_order[earlier_at]));
        if (difference <= 0)
            matches[order[at++]] = difference ? NEW_RULE : earlier_order[earlier_at];
        earlier_at += difference >= 0;
    }
    matches[count] = earlier_count;
    free(order);
    free(earlier_order);
    return matches;
}

struct hg_rule_lineage hg_rule_lineage_find(const struct hg_policy *policy, const struct hg_config *config,
                                            const struct hg_policy *earlier)
{
    struct hg_rule_lineage lineage = {.earlier_sets[0] = &earlier->sets[0]};
    for (unsigned group = 0; group < config->group_count; group++)
        if (config->groups[group].has_predecessor)
            lineage.earlier_sets[1 + group] = &earlier->sets[1 + config->groups[group].predecessor];
    for (unsigned i = 0; i < HG_RULESETS; i++)
        if (policy->sets[i].rules && lineage.earlier_sets[i] && lineage.earlier_sets[i]->rules)
            lineage.earlier_rules[i] = match_rules(policy->sets[i].rules, lineage.earlier_sets[i]->rules);
    return lineage;
}

void hg_rule_lineage_pass_on(const struct hg_rule_lineage *lineage, struct hg_policy *policy, unsigned lcores)
{
    for (unsigned i = 0; i < HG_RULESETS; i++) {
        const uint32_t *earlier = lineage->earlier_rules[i];
        struct hg_ruleset *set = &policy->sets[i];
        for (uint32_t rule = 0; earlier && rule <= hg_rules_count(set->rules); rule++)
            if (earlier[rule] != NEW_RULE)
                set->hits[lcores * set->row + rule] =
                    hg_rule_hits(lineage->earlier_sets[i], lcores, earlier[rule]);
    }
}

void hg_rule_lineage_free(struct hg_rule_lineage *lineage)
{
    for (unsigned i = 0; i < HG_RULESETS; i++)
        free(lineage->earlier_rules[i]);
    *lineage = (struct hg_rule_lineage){0};
}
