/* Clears away what a primary that crashed has left in the way of its successor. Call these before
 * rte_eal_init. */
#pragma once

#include "eal/plan.h"

/* Removes the socket files of the plan's memif servers, unless a process still listens on them. */
void hg_eal_remove_stale_memif_sockets(const struct hg_eal_plan *plan);

/*
 * Removes the files of a dead primary from its runtime directory and its hugepage folders. Readers that have
 * them open keep them, and so neither see the new primary nor disturb it. The log names them.
 */
void hg_eal_disown_old_readers(const struct hg_eal_plan *plan, const char *runtime_directory);
