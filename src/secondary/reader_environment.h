/* What a secondary process must share with this primary. */
#pragma once

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>

struct hg_reader_environment {
    const char *prefix;
    char huge_dir[PATH_MAX];
    cpu_set_t cpus; /* that neither forward nor are isolated, if there are such */
    char *lcores;   /* for --lcores: an id that the primary does not use, on those CPUs */
    char *run;      /* a shell command that lacks only the reader's own */
};

/* Returns false if no secondary can attach to this primary. To be cleared either way. */
bool hg_reader_environment_read(struct hg_reader_environment *environment, const char *control,
                                const char *sensors);
void hg_reader_environment_clear(struct hg_reader_environment *environment);

bool hg_cpu_forwards(int cpu);

/* In fresh memory, such as "0-3,8". */
char *hg_cpu_list(const cpu_set_t *cpus);
