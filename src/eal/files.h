/* The files through which DPDK processes of one --file-prefix meet. */
#pragma once

#include "eal/plan.h"

/* Fails if a primary would collide with another process, or if a secondary has no primary. */
int hg_eal_check_neighbours(const struct hg_eal_plan *plan, struct hg_error *error);

/* Has this primary's hugepage files removed when it exits, which DPDK does not do. */
void hg_eal_remove_hugepages_at_exit(const struct hg_eal_plan *plan);
