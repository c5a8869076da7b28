/* The commands that look into the rules and the connection tables: explain, rules and flows. */
#pragma once

#include "serve/server.h"

/* They run on the control thread, with the struct hg_control as their context. */
hg_command_fn hg_command_explain, hg_command_rules, hg_command_flows;

/* Returns the ledger with "rule_hits", for Prometheus. Only the control thread may call it. */
json_t *hg_ledger_with_rule_hits(void *context);
