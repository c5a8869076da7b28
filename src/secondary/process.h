/* What the kernel tells about another process. What it will not tell is answered on the safe side. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/list.h"

struct hg_address_range {
    uintptr_t start, end;
};

/* Also true for a pidfd of -1. */
bool hg_process_exited(int pidfd);

/* 0 if unknown. */
pid_t hg_process_parent(pid_t pid);

/* Reads "cmdline" or "environ". Empty if unknown. */
struct hg_strings hg_process_words(pid_t pid, const char *file);

enum hg_certainty { HG_DISPROVED, HG_UNKNOWN, HG_PROVED };

/* Whether the process has this primary's configuration mapped. Sets mempool_code if it finds that too. */
enum hg_certainty hg_process_is_secondary(pid_t pid, struct hg_address_range *mempool_code);
