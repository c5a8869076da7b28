/* What the kernel tells about another process. What it will not tell is answered on the safe side. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "config/list.h"

struct hg_address_range {
    uintptr_t start, end;
};

/* Also true for a pidfd of -1. */
bool hg_process_exited(int pidfd);

/* 0 if unknown. */
pid_t hg_process_parent(pid_t pid);

/* Reads "cmdline" or "environ". Empty if unknown. */
struct hg_strings hg_process_words(pid_t pid, const char *file);

/*
 * Whether the process has DPDK's shared configuration mapped, and where its mempool code lies. If unknown:
 * true, and everywhere.
 */
bool hg_process_runs_dpdk(pid_t pid, struct hg_address_range *mempool_code);
