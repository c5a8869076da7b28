#include "secondary/reader_environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_memory.h>

#include "base/error.h"
#include "base/list.h"
#include "secondary/quoting.h"

char *hg_cpu_list(const cpu_set_t *cpus)
{
    char *text;
    size_t size;
    FILE *out = hg_need(open_memstream(&text, &size));
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        if (cpu == 0 || !CPU_ISSET(cpu - 1, cpus))
            fprintf(out, "%s%u", ftell(out) ? "," : "", cpu);
        else if (!CPU_ISSET(cpu + 1, cpus))
            fprintf(out, "-%u", cpu);
    }
    fclose(out);
    return text;
}

/* Asks the first hugepage which file backs it, since the EAL does not say which mount it chose. */
static int find_huge_dir(const struct rte_memseg_list *list __rte_unused, const struct rte_memseg *segment,
                         void *huge_dir)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", rte_memseg_get_fd_thread_unsafe(segment));
    if (!realpath(link, huge_dir))
        return -1;
    *strrchr(huge_dir, '/') = '\0';
    return 1;
}

bool hg_cpu_forwards(int cpu)
{
    unsigned lcore;
    RTE_LCORE_FOREACH (lcore) {
        cpu_set_t used = rte_lcore_cpuset(lcore);
        if (CPU_ISSET(cpu, &used) && (lcore != rte_get_main_lcore() || rte_lcore_count() == 1))
            return true;
    }
    return false;
}

cpu_set_t hg_spare_cpus(cpu_set_t all)
{
    cpu_set_t spare = all;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &all) && hg_cpu_forwards(cpu))
            CPU_CLR(cpu, &spare);
    return CPU_COUNT(&spare) ? spare : all;
}

/* The EAL has narrowed this process's own CPUs. Process 1 has those that any program starts with. */
static cpu_set_t usual_cpus(void)
{
    cpu_set_t all = rte_lcore_cpuset(rte_get_main_lcore());
    sched_getaffinity(1, sizeof all, &all);
    return all;
}

static char *spare_lcore(const cpu_set_t *cpus)
{
    /* Two processes with one lcore id would share a mempool's cache. */
    unsigned lcore = RTE_MAX_LCORE - 1;
    while (lcore && !rte_lcore_has_role(lcore, ROLE_OFF))
        lcore--;
    char *list = hg_cpu_list(cpus), *lcores = hg_format("%u@(%s)", lcore, list);
    free(list);
    return lcores;
}

static char *run_command(const char *control, const char *sensors)
{
    const char *runtime = rte_eal_get_runtime_dir(); /* BASE/dpdk/PREFIX */
    int base_length = (int)(basename(runtime) - strlen("/dpdk/") - runtime);
    char *base = hg_format("%.*s", base_length, runtime), path[PATH_MAX];
    struct hg_strings words = {0};
    /* DPDK knows a reply by the spelling of its sender's path, so /var/run must not become /run. */
    hg_strings_take(&words, hg_shell_word(*base != '/' && realpath(base, path) ? path : base));
    hg_strings_take(&words, hg_shell_word(realpath(control, path) ? path : control));
    hg_strings_take(&words, hg_shell_word(sensors));
    char *command = hg_format("env RUNTIME_DIRECTORY=%s headgatectl --control %s run %s --", words.items[0],
                              words.items[1], words.items[2]);
    hg_strings_clear(&words);
    free(base);
    return command;
}

bool hg_reader_environment_read(struct hg_reader_environment *environment, const char *control,
                                const char *sensors)
{
    *environment = (struct hg_reader_environment){.prefix = basename(rte_eal_get_runtime_dir()),
                                                  .cpus = hg_spare_cpus(usual_cpus())};
    environment->lcores = spare_lcore(&environment->cpus);
    environment->run = run_command(control, sensors);
    /* A stopped reader may hold the lock. None is needed, since the first page never goes away. */
    return rte_memseg_walk_thread_unsafe(find_huge_dir, environment->huge_dir) == 1;
}

void hg_reader_environment_clear(struct hg_reader_environment *environment)
{
    free(environment->lcores);
    free(environment->run);
}
