/* The commands that look into the rules and the connection tables: explain, rules and flows. */
#pragma once

#include "serve/server.h"

hg_command_fn hg_command_explain, hg_command_rules, hg_command_flows;
