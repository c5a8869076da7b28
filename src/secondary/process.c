#include "secondary/process.h"

#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>
#include <rte_eal.h>

static struct hg_strings read_records(const char *path, char end, bool *readable)
{
    struct hg_strings records = {0};
    char *record = NULL;
    size_t size = 0;
    FILE *stream = fopen(path, "re");
    while (stream && getdelim(&record, &size, end, stream) > 0)
        hg_strings_add(&records, record);
    if (readable)
        *readable = stream && !ferror(stream);
    if (stream)
        fclose(stream);
    free(record);
    return records;
}

static struct hg_strings read_proc_file(pid_t pid, const char *file, char end, bool *readable)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return read_records(path, end, readable);
}

bool hg_process_exited(int pidfd)
{
    return pidfd < 0 || poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
}

/* Returns the value of one line of the process's status file, or "". The caller frees the string. */
static char *status_field(pid_t pid, const char *label)
{
    struct hg_strings lines = read_proc_file(pid, "status", '\n', NULL);
    const char *value = "";
    for (size_t i = 0; i < lines.count; i++)
        if (strncmp(lines.items[i], label, strlen(label)) == 0)
            value = lines.items[i] + strlen(label);
    char *copy = hg_format("%.*s", (int)strcspn(value, "\n"), value);
    hg_strings_clear(&lines);
    return copy;
}

pid_t hg_process_parent(pid_t pid)
{
    char *text = status_field(pid, "PPid:\t");
    pid_t parent = (pid_t)strtol(text, NULL, 10);
    free(text);
    return parent;
}

char *hg_process_name(pid_t pid)
{
    return status_field(pid, "Name:\t");
}

static char state_of(pid_t pid)
{
    char *text = status_field(pid, "State:\t"), state = *text;
    free(text);
    return state;
}

bool hg_process_is_stopped(pid_t pid)
{
    enum { SAMPLES = 20, SAMPLE_GAP_US = 1000 };
    /* A tracer also halts a running process for a moment at each system call. */
    char state = state_of(pid);
    for (unsigned sample = 0; state == 't' && sample < SAMPLES; sample++) {
        usleep(SAMPLE_GAP_US);
        state = state_of(pid);
    }
    return state == 'T' || state == 't';
}

/* Where systemd mounts the freezers: that of version 2 alone or beside version 1, and that of version 1. */
static const struct freezer {
    const char *controllers; /* as /proc/PID/cgroup has them */
    const char *mount, *file, *line_if_frozen;
} freezers[] = {
    {"::/", "/sys/fs/cgroup", "cgroup.events", "frozen 1\n"},
    {"::/", "/sys/fs/cgroup/unified", "cgroup.events", "frozen 1\n"},
    {":freezer:/", "/sys/fs/cgroup/freezer", "freezer.state", "FROZEN\n"},
};

/* membership is a line of /proc/PID/cgroup. */
static bool has_frozen(const struct freezer *freezer, const char *membership)
{
    const char *group = membership + strspn(membership, "0123456789");
    if (strncmp(group, freezer->controllers, strlen(freezer->controllers)) != 0)
        return false;
    group += strlen(freezer->controllers);
    char *path = hg_format("%s/%.*s/%s", freezer->mount, (int)strcspn(group, "\n"), group, freezer->file);
    struct hg_strings lines = read_records(path, '\n', NULL);
    bool frozen = false;
    for (size_t i = 0; i < lines.count; i++)
        frozen |= strcmp(lines.items[i], freezer->line_if_frozen) == 0;
    hg_strings_clear(&lines);
    free(path);
    return frozen;
}

bool hg_process_is_frozen(pid_t pid)
{
    struct hg_strings memberships = read_proc_file(pid, "cgroup", '\n', NULL);
    bool frozen = false;
    for (size_t i = 0; i < memberships.count; i++)
        for (size_t j = 0; j < RTE_DIM(freezers); j++)
            frozen |= has_frozen(&freezers[j], memberships.items[i]);
    hg_strings_clear(&memberships);
    return frozen;
}

/* Returns the last part, a pid, of each path that matches. */
static struct hg_strings list_pids(const char *pattern)
{
    struct hg_strings pids = {0};
    glob_t paths;
    if (glob(pattern, GLOB_NOSORT, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc; i++)
            hg_strings_add(&pids, basename(paths.gl_pathv[i]));
    globfree(&paths);
    return pids;
}

struct hg_strings hg_process_threads(pid_t pid)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", pid);
    struct hg_strings tasks = list_pids(pattern), names = {0};
    for (size_t i = 0; i < tasks.count; i++)
        hg_strings_take(&names, hg_process_name((pid_t)strtol(tasks.items[i], NULL, 10)));
    hg_strings_clear(&tasks);
    return names;
}

static bool is_secondary_known_as(pid_t pid, pid_t own_pid)
{
    /* This lists the process's pid in each namespace, its own last. */
    char *pids = status_field(pid, "NSpid:"), *last = strrchr(pids, '\t');
    bool matches = last && strtol(last, NULL, 10) == own_pid;
    free(pids);
    return matches && pid != getpid() &&
           hg_process_is_secondary(pid, &(struct hg_address_range){0}) == HG_CERTAINLY;
}

pid_t hg_process_find_secondary(pid_t own_pid)
{
    if (is_secondary_known_as(own_pid, own_pid))
        return own_pid;
    struct hg_strings all = list_pids("/proc/[0-9]*");
    pid_t found = 0;
    for (size_t i = 0; i < all.count && !found; i++) {
        pid_t pid = (pid_t)strtol(all.items[i], NULL, 10);
        found = is_secondary_known_as(pid, own_pid) ? pid : 0;
    }
    hg_strings_clear(&all);
    return found;
}

uintptr_t hg_process_library(pid_t pid, const char *name, unsigned long *inode)
{
    struct hg_strings maps = read_proc_file(pid, "maps", '\n', NULL);
    uintptr_t start = 0;
    for (size_t i = 0; i < maps.count && !start; i++) {
        char *rest = maps.items[i];
        if (!strstr(rest, name))
            continue;
        start = strtoul(rest, NULL, 16);
        /* The addresses, permissions, offset and device come before the inode. */
        for (int field = 0; field < 4; field++)
            strsep(&rest, " ");
        *inode = rest ? strtoul(rest, NULL, 10) : 0;
    }
    hg_strings_clear(&maps);
    return start;
}

struct hg_strings hg_process_words(pid_t pid, const char *file)
{
    return read_proc_file(pid, file, '\0', NULL);
}

enum hg_certainty hg_process_is_secondary(pid_t pid, struct hg_address_range *mempool_code)
{
    bool readable, found = false;
    struct hg_strings maps = read_proc_file(pid, "maps", '\n', &readable);
    char *configuration = hg_format("/%s/config", basename(rte_eal_get_runtime_dir()));
    for (size_t i = 0; i < maps.count; i++) {
        char *line = maps.items[i];
        found |= strstr(line, configuration) != NULL;
        if (strstr(line, " r-xp ") && strstr(line, "/librte_mempool.so")) {
            mempool_code->start = strtoul(line, &line, 16);
            mempool_code->end = strtoul(line + 1, NULL, 16);
        }
    }
    free(configuration);
    hg_strings_clear(&maps);
    return found ? HG_CERTAINLY : readable ? HG_CERTAINLY_NOT : HG_UNKNOWN;
}
