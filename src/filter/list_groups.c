/* Sorts the rules that name lists into groups, so that a lookup costs the same however many a group has. */
#include <string.h>

#include "filter/grow.h"
#include "filter/set.h"

/* One variant of a rule, reduced to what decides its group. */
struct member {
    struct hg_required_lists lists;
    bool for_frames;
    const struct hg_rule *rule;
};

static int compare_groups(const struct member *a, const struct member *b)
{
    int order = memcmp(&a->lists, &b->lists, sizeof a->lists);
    return order ? order : a->for_frames - b->for_frames;
}

static int by_group_and_verdict(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = compare_groups(a, b);
    return order ? order : (int)a->rule->verdict - (int)b->rule->verdict;
}

static struct member *sorted_members(const struct hg_rules *rules, size_t *count)
{
    struct member *members = NULL;
    *count = 0;
    for (uint32_t i = 0; i < hg_verdict_rule(rules->last_verdict); i++) {
        const struct hg_rule *rule = &rules->all[i];
        if (!hg_rule_list(rule) || hg_rule_has(rule, HG_IF_BPF))
            continue;
        struct hg_rule_variant variants[HG_MAX_VARIANTS];
        for (unsigned variant = hg_rule_variants(rule, variants); variant-- > 0;) {
            members = hg_grow(members, *count, sizeof *members);
            members[(*count)++] = (struct member){variants[variant].lists, hg_rule_needs_frame(rule), rule};
        }
    }
    if (members)
        qsort(members, *count, sizeof *members, by_group_and_verdict);
    return members;
}

static void make_groups(struct hg_rules *rules)
{
    size_t count;
    struct member *members = sorted_members(rules, &count);
    struct hg_list_group *group = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &members[i];
        if (i == 0 || compare_groups(member - 1, member) != 0) {
            rules->list_groups = hg_grow(rules->list_groups, rules->list_group_count, sizeof *group);
            group = &rules->list_groups[rules->list_group_count++];
            *group = (struct hg_list_group){.lists = member->lists, .for_frames = member->for_frames};
        } else if (member[-1].rule == member->rule) {
            continue;
        }
        group->rules = hg_grow(group->rules, group->rule_count, sizeof(struct hg_rule *));
        group->rules[group->rule_count++] = member->rule;
    }
    free(members);
}

/* A group is found through the one of its lists that the fewest groups require, which keeps chains short. */
static void chain_group(struct hg_rules *rules, struct hg_list_group *group, const uint32_t uses[])
{
    const struct hg_list_group **first = &rules->by_list[0].first[0][0];
    uint32_t fewest = UINT32_MAX;
    for (unsigned side = HG_SOURCE; side <= HG_DESTINATION; side++) {
        for (unsigned i = 0; i < HG_LISTS_PER_SIDE; i++) {
            uint32_t list = group->lists.of_side[side][i];
            if (list && uses[list] < fewest) {
                fewest = uses[list];
                first = &rules->by_list[list].first[group->for_frames][side];
            }
        }
    }
    group->next = *first;
    *first = group;
    rules->use_lists[group->for_frames] = true;
}

void hg_rules_group_by_lists(struct hg_rules *rules)
{
    make_groups(rules);
    uint32_t *uses = hg_need(calloc(rules->lists.count + 1, sizeof *uses));
    for (size_t group = 0; group < rules->list_group_count; group++)
        for (unsigned side = HG_SOURCE; side <= HG_DESTINATION; side++)
            for (unsigned i = 0; i < HG_LISTS_PER_SIDE; i++)
                uses[rules->list_groups[group].lists.of_side[side][i]]++;
    rules->by_list = hg_need(calloc(rules->lists.count + 1, sizeof *rules->by_list));
    for (size_t group = 0; group < rules->list_group_count; group++)
        chain_group(rules, &rules->list_groups[group], uses);
    free(uses);
}
