/* Facts about another process, from /proc and pidfds. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/list.h"

struct hg_address_range {
    uintptr_t start, end;
};

/* Returns whether the process has exited, without waiting. A pidfd of -1 counts as exited. */
bool hg_process_exited(int pidfd);

/* Returns the pid of the process's parent, or 0 if it cannot be read. */
pid_t hg_process_parent(pid_t pid);

/* Returns the name that ps shows, or "" if it cannot be read. The caller frees the string. */
char *hg_process_name(pid_t pid);

/* Returns whether a signal or a debugger has stopped the process. For a traced one, this takes 20 ms. */
bool hg_process_is_stopped(pid_t pid);

/* Returns whether the process's cgroup is frozen, as by `systemctl freeze` or `docker pause`. */
bool hg_process_is_frozen(pid_t pid);

/* Returns the names of the process's threads. */
struct hg_strings hg_process_threads(pid_t pid);

/* Returns where the process has loaded the library whose path holds name, or 0. Sets inode to the file's. */
uintptr_t hg_process_library(pid_t pid, const char *name, unsigned long *inode);

/* Returns the strings of the process's "cmdline" or "environ" file, or none if it cannot be read. */
struct hg_strings hg_process_words(pid_t pid, const char *file);

enum hg_certainty { HG_CERTAINLY_NOT, HG_UNKNOWN, HG_CERTAINLY };

/*
 * Tells whether the process has mapped this primary's EAL configuration, as every secondary does. If it has
 * also mapped librte_mempool, sets mempool_code to the addresses of that library's code.
 */
enum hg_certainty hg_process_is_secondary(pid_t pid, struct hg_address_range *mempool_code);

/*
 * Returns the pid here of the secondary that has own_pid in its own PID namespace, or 0 if it cannot be seen.
 * DPDK names files after that pid, so two secondaries cannot share one.
 */
pid_t hg_process_find_secondary(pid_t own_pid);
