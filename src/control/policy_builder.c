#include "control/policy_builder.h"

#include <err.h>
#include <stdlib.h>

#include <rte_common.h>

#include "config/values.h"

#define FIRST_VERDICT_BASE 2u
#define LAST_VERDICT_BASE (UINT32_MAX - 2 * (HG_MAX_RULES + HG_RULESETS))

uint32_t hg_policy_rule_count(const struct hg_policy *policy)
{
    uint32_t count = 0;
    for (unsigned i = 0; i < HG_RULESETS; i++)
        count += policy->sets[i].rules ? hg_rules_count(policy->sets[i].rules) : 0;
    return count;
}

static int read_set(struct hg_policy *policy, unsigned index, const struct hg_rule_sources *sources,
                    struct hg_error *error)
{
    policy->sets[index].rules = hg_rules_read(sources, error);
    if (!policy->sets[index].rules)
        return -1;
    if (hg_policy_rule_count(policy) > HG_MAX_RULES)
        return hg_refuse(error, "%s: more than %d rules with those before it; move addresses into a list",
                         sources->files[0], HG_MAX_RULES);
    return 0;
}

struct hg_policy *hg_policy_read(const struct hg_config *config, enum hg_link link, struct hg_error *error)
{
    struct hg_policy *policy = hg_need(calloc(1, sizeof *policy));
    struct hg_rule_sources top = {
        .from = config->drop_from.items,
        .from_count = config->drop_from.count,
        .to = config->drop_to.items,
        .to_count = config->drop_to.count,
        .files = config->rules.items,
        .file_count = config->rules.count,
        .home = &config->home,
        .link = link,
    };
    int result = read_set(policy, 0, &top, error);
    for (unsigned group = 0; !result && group < config->group_count; group++) {
        const struct hg_strings *files = &config->groups[group].rules;
        struct hg_rule_sources own = {
            .files = files->items, .file_count = files->count, .home = &config->home, .link = link};
        result = files->count ? read_set(policy, 1 + group, &own, error) : 0;
    }
    if (!result)
        return policy;
    hg_make_printable(error->text);
    hg_policy_free(policy);
    return NULL;
}

/* A new policy numbers its verdicts after those of the earlier one, which outdates every cached verdict. */
static uint32_t next_verdict_base(const struct hg_policy *earlier)
{
    uint32_t base = FIRST_VERDICT_BASE;
    for (unsigned i = 0; earlier && i < HG_RULESETS; i++)
        base = RTE_MAX(base, earlier->sets[i].base + earlier->sets[i].span);
    return base > LAST_VERDICT_BASE ? FIRST_VERDICT_BASE : base;
}

int hg_policy_compile(struct hg_policy *policy, const struct hg_policy *earlier, unsigned lcores, int socket,
                      struct hg_error *error)
{
    uint32_t base = next_verdict_base(earlier);
    for (struct hg_ruleset *set = policy->sets; set < policy->sets + HG_RULESETS; set++) {
        if (!set->rules)
            continue;
        if (hg_rules_compile(set->rules, socket, error))
            return -1;
        uint32_t outcomes = hg_rules_count(set->rules) + 1;
        set->base = base;
        set->span = 2 * outcomes;
        set->shunts = hg_rules_shunts(set->rules);
        set->needs_frames = hg_rules_need_frames(set->rules);
        /* Each lcore writes its own row of hits. A cache line of padding prevents false sharing. */
        set->row = outcomes + RTE_CACHE_LINE_SIZE / sizeof *set->hits;
        set->hits = hg_need(calloc((lcores + 1) * set->row, sizeof *set->hits));
        base += set->span;
    }
    return 0;
}

void hg_policy_free(struct hg_policy *policy)
{
    for (unsigned i = 0; policy && i < HG_RULESETS; i++) {
        if (policy->sets[i].rules)
            hg_rules_free(policy->sets[i].rules);
        free(policy->sets[i].hits);
    }
    free(policy);
}

const char *hg_policy_notice(const struct hg_policy *policy, size_t index)
{
    for (unsigned i = 0; i < HG_RULESETS; i++) {
        const char *notice;
        for (size_t own = 0; policy->sets[i].rules && (notice = hg_rules_notice(policy->sets[i].rules, own));
             own++)
            if (index-- == 0)
                return notice;
    }
    return NULL;
}

void hg_policy_print_notices(const struct hg_policy *policy)
{
    const char *notice;
    for (size_t i = 0; (notice = hg_policy_notice(policy, i)); i++)
        warnx("%s", notice);
}
