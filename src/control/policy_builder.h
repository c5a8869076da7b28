/* Reads and compiles every rule set of a configuration. */
#pragma once

#include "config/config.h"
#include "datapath/policy.h"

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
