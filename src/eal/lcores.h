/* Checks the lcore flags before DPDK reads them, because it panics over a CPU that the process may not use.
 */
#pragma once

#include "eal/plan.h"

/* Returns 0 if every lcore of the plan has a CPU to run on and the main lcore is among them, or else -1. */
int hg_eal_check_lcores(const struct hg_eal_plan *plan, struct hg_error *error);
