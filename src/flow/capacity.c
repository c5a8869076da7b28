#include "flow/capacity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include <headgate/limits.h>

#include "base/files.h"

/* A busy link of 10 Gbit/s leaves about 13,000 connections a second to time out, which takes ten minutes. */
#define FLOWS_PER_MEGABIT 800
#define LEAST_MEGABITS 10000

#define BYTES_PER_FLOW 80
#define SHARE_OF_MEMORY 16
#define LEAST_FLOWS 65536

#define CGROUPS "/sys/fs/cgroup"

uint64_t hg_memory_at_hand(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit data, address_space;
    if (getrlimit(RLIMIT_DATA, &data) == 0 && getrlimit(RLIMIT_AS, &address_space) == 0)
        memory = MIN(memory, MIN(data.rlim_cur, address_space.rlim_cur));
    char group[PATH_MAX], path[2 * PATH_MAX], limit[32];
    hg_read_first_line("/proc/self/cgroup", group, sizeof group);
    /* The line is "0::" and the group's path. Every group on that path may have a limit. */
    for (char *end = group + strlen(group); end && strncmp(group, "0::", 3) == 0; end = strrchr(group, '/')) {
        *end = '\0';
        (void)snprintf(path, sizeof path, CGROUPS "%s/memory.max", group + 3);
        hg_read_first_line(path, limit, sizeof limit);
        uint64_t bytes = strtoull(limit, NULL, 10);
        memory = bytes ? MIN(memory, bytes) : memory;
    }
    return memory;
}

uint32_t hg_default_capacity(uint64_t megabits, uint64_t memory)
{
    uint64_t wanted = MIN(MAX(megabits, LEAST_MEGABITS) * FLOWS_PER_MEGABIT, HG_MAX_FLOWS);
    return (uint32_t)MIN(wanted, MAX(memory / SHARE_OF_MEMORY / BYTES_PER_FLOW, LEAST_FLOWS));
}

int hg_check_capacity(uint32_t capacity, uint64_t memory, struct hg_error *error)
{
    uint64_t bytes = (uint64_t)capacity * BYTES_PER_FLOW;
    if (bytes <= memory)
        return 0;
    return hg_fail(
        error, "a table of %u connections takes %" PRIu64 " MB, and there are %" PRIu64 " MB; lower --flows",
        capacity, bytes >> 20, memory >> 20);
}
