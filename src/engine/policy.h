/* Every rule set of one configuration, with its hit counts. It outlives many snapshots. */
#pragma once

#include "config/config.h"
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
    uint64_t *hits; /* a row for each lcore: one count a rule, then the unmatched */
    size_t row;
};

struct hg_policy {
    struct hg_ruleset sets[HG_RULESETS];
};

static inline uint32_t hg_ruleset_unmatched(const struct hg_ruleset *set)
{
    return set->span - 2;
}

/* Needs no EAL. Prints nothing. Returns NULL on error. */
struct hg_policy *hg_policy_read(const struct hg_config *config, enum hg_link link, struct hg_error *error);

/* earlier is the policy that this one replaces, or NULL. Returns 0 or -1. */
int hg_policy_compile(struct hg_policy *policy, const struct hg_policy *earlier, unsigned lcores, int socket,
                      struct hg_error *error);

void hg_policy_free(struct hg_policy *policy);

/* Everything that the user should hear about the rules, one by one; NULL past the last. */
const char *hg_policy_notice(const struct hg_policy *policy, size_t index);
void hg_policy_print_notices(const struct hg_policy *policy);

uint32_t hg_policy_rule_count(const struct hg_policy *policy);
