/* The EAL settings that a secondary process needs to attach to this primary. For the control thread. */
#pragma once

#include <limits.h>
#include <sched.h>
#include <stdbool.h>

struct hg_reader_environment {
    const char *prefix;
    char huge_dir[PATH_MAX];
    /* CPUs for the reader: those that neither forward nor are isolated, if there are any. */
    cpu_set_t cpus;
    char *lcores; /* for --lcores: an id that the primary does not use, on those CPUs */
    char *run;    /* a shell command that lacks only the reader's own */
};

/*
 * Fills in the environment for a reader of the named sensors. Returns false if no secondary can attach to
 * this primary. Either way, the caller frees it with hg_reader_environment_clear.
 */
bool hg_reader_environment_read(struct hg_reader_environment *environment, const char *control,
                                const char *sensors);
void hg_reader_environment_clear(struct hg_reader_environment *environment);

/* Returns those of the CPUs on which no lcore forwards, or all of them if there are none. */
cpu_set_t hg_spare_cpus(cpu_set_t all);

/* Returns whether a forwarding lcore may run on this CPU. */
bool hg_cpu_forwards(int cpu);

/* Returns the CPUs as a list such as "0-3,8". The caller frees the string. */
char *hg_cpu_list(const cpu_set_t *cpus);
