/* Reads and compiles every rule set of a configuration. A reload does so on a thread of its own. */
#pragma once

#include "config/config.h"
#include "datapath/policy.h"

/* Reads the rules without compiling them. It needs no EAL and prints nothing. Returns NULL on error. */
struct hg_policy *hg_policy_read(const struct hg_config *config, enum hg_link link, struct hg_error *error);

/*
 * Compiles the rules for the lcores. earlier is the policy that this one replaces, or NULL. Returns 0 or -1.
 */
int hg_policy_compile(struct hg_policy *policy, const struct hg_policy *earlier, unsigned lcores, int socket,
                      struct hg_error *error);

/* Frees a policy that no lcore uses any more. It may be NULL. */
void hg_policy_free(struct hg_policy *policy);

/* Returns the notice about the rules that has this index, or NULL past the last. */
const char *hg_policy_notice(const struct hg_policy *policy, size_t index);

/* Prints every notice on standard error. */
void hg_policy_print_notices(const struct hg_policy *policy);

/* Returns the number of rules in all sets together. */
uint32_t hg_policy_rule_count(const struct hg_policy *policy);
