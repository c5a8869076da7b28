/* What a secondary process must share with this primary, and the means to write that down safely. */
#pragma once

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>

struct hg_setting {
    const char *prefix;
    char huge_dir[PATH_MAX];
    cpu_set_t cpus; /* that neither forward nor are isolated, if there are such */
    char *lcores;   /* for --lcores: an id that the primary does not use, on those CPUs */
    char *run;      /* a shell command that lacks only the reader's own */
};

/* Returns false if no secondary can attach to this primary. To be cleared either way. */
bool hg_setting_read(struct hg_setting *setting, const char *control, const char *sensors);
void hg_setting_clear(struct hg_setting *setting);

bool hg_cpu_forwards(int cpu);

/* These two return fresh memory: "0-3,8", and text as one word of a POSIX shell. */
char *hg_cpu_list(const cpu_set_t *cpus);
char *hg_shell_word(const char *text);

/* Writes every line of the text as a comment, for a shell or for YAML. */
void hg_write_comment(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));
