#include "secondary/process.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>

static struct hg_strings read_proc_file(pid_t pid, const char *file, char end, bool *readable)
{
    struct hg_strings records = {0};
    char path[64], *record = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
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

bool hg_process_exited(int pidfd)
{
    return pidfd < 0 || poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
}

pid_t hg_process_parent(pid_t pid)
{
    struct hg_strings lines = read_proc_file(pid, "status", '\n', NULL);
    pid_t parent = 0;
    for (size_t i = 0; i < lines.count; i++)
        if (strncmp(lines.items[i], "PPid:", 5) == 0)
            parent = (pid_t)strtol(lines.items[i] + 5, NULL, 10);
    hg_strings_clear(&lines);
    return parent;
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
