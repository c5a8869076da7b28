#include "eal/lcores.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#define CURE "name CPUs that this process may use, as in -l 0,1 or --lcores 0@0,1@1,2@1"

/* Skips blanks, and then the wanted character if it comes next. */
static bool skip(const char **text, char wanted)
{
    *text += strspn(*text, " \t");
    if (**text != wanted)
        return false;
    ++*text;
    return true;
}

static bool parse_id(const char **text, unsigned long *id)
{
    char *end;
    *id = strtoul(*text, &end, 10);
    bool valid = end != *text && *id < CPU_SETSIZE;
    *text = end;
    return valid;
}

/* Parses "3", "3-5" or a group such as "(1,3-5)". */
static bool parse_set(const char **text, cpu_set_t *set)
{
    CPU_ZERO(set);
    bool group = skip(text, '(');
    do {
        unsigned long first, last;
        if (!parse_id(text, &first))
            return false;
        last = first;
        if (skip(text, '-') && !parse_id(text, &last))
            return false;
        for (unsigned long id = RTE_MIN(first, last); id <= RTE_MAX(first, last); id++)
            CPU_SET(id, set);
    } while (group && skip(text, ','));
    return !group || skip(text, ')');
}

/* These are the CPUs of the process's cpuset. Its present affinity may be narrower, as under isolcpus. */
static cpu_set_t permitted_cpus(void)
{
    cpu_set_t before, permitted;
    sched_getaffinity(0, sizeof before, &before);
    memset(&permitted, 0xff, sizeof permitted);
    sched_setaffinity(0, sizeof permitted, &permitted);
    sched_getaffinity(0, sizeof permitted, &permitted);
    sched_setaffinity(0, sizeof before, &before);
    return permitted;
}

/* Checks the CPUs on which one lcore is to run. */
static int check_cpus(const cpu_set_t *cpus, const cpu_set_t *permitted, struct hg_error *error)
{
    bool usable = false;
    int last = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        char path[48];
        snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d", cpu);
        if (CPU_ISSET(cpu, permitted))
            usable = true;
        else if (access(path, F_OK) != 0)
            return hg_refuse(error, "the lcore set names a missing CPU, %d; " CURE, cpu);
        last = cpu;
    }
    return usable ? 0 : hg_refuse(error, "the lcore set names a forbidden CPU, %d; " CURE, last);
}

/* Checks lcores that all run on cpus or, if that is NULL, each on the CPU of its own number. */
static int check_placement(const cpu_set_t *lcores, const cpu_set_t *cpus, struct hg_error *error)
{
    cpu_set_t permitted = permitted_cpus();
    for (int lcore = 0; lcore < CPU_SETSIZE; lcore++) {
        if (!CPU_ISSET(lcore, lcores))
            continue;
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(lcore, &own);
        if (check_cpus(cpus ? cpus : &own, &permitted, error))
            return -1;
        if (lcore >= RTE_MAX_LCORE)
            return hg_refuse(error, "an lcore id is too high: DPDK allows up to %d; " CURE,
                             RTE_MAX_LCORE - 1);
    }
    return 0;
}

static int refuse_syntax(const char *value, struct hg_error *error)
{
    return hg_refuse(error, "the lcore set is not valid: '%.80s'; " CURE, value);
}

/* Checks the value of -l or --lcores, a list of LCORES or LCORES@CPUS, and adds its lcores to all. */
static int check_list(const char *list, cpu_set_t *all, struct hg_error *error)
{
    const char *text = list;
    do {
        cpu_set_t lcores, cpus;
        bool group = text[strspn(text, " \t")] == '(';
        if (!parse_set(&text, &lcores))
            return refuse_syntax(list, error);
        cpus = lcores;
        bool mapped = skip(&text, '@');
        if (mapped && !parse_set(&text, &cpus))
            return refuse_syntax(list, error);
        if (check_placement(&lcores, mapped || group ? &cpus : NULL, error))
            return -1;
        CPU_OR(all, all, &lcores);
    } while (skip(&text, ','));
    return *text ? refuse_syntax(list, error) : 0;
}

/* Checks the value of -c, a hexadecimal mask of any length, and adds its lcores to all. */
static int check_mask(const char *mask, cpu_set_t *all, struct hg_error *error)
{
    int lowest = 0;
    const char *end = strchr(mask, '\0');
    while (end > mask && isblank((unsigned char)end[-1]))
        end--;
    for (; end > mask && isxdigit((unsigned char)end[-1]); end--) {
        unsigned long digit = strtoul((char[]){end[-1], '\0'}, NULL, 16);
        for (int bit = 0; bit < 4; bit++)
            if (digit >> bit & 1)
                CPU_SET(lowest + bit, all);
        lowest += 4;
    }
    return CPU_COUNT(all) ? check_placement(all, NULL, error) : refuse_syntax(mask, error);
}

int hg_eal_check_lcores(const struct hg_eal_plan *plan, struct hg_error *error)
{
    cpu_set_t all;
    CPU_ZERO(&all);
    if ((plan->lcore_mask && check_mask(plan->lcore_mask, &all, error)) ||
        (plan->lcore_list && check_list(plan->lcore_list, &all, error)))
        return -1;
    const char *text = plan->main_lcore;
    unsigned long lcore;
    if (text && !(parse_id(&text, &lcore) && CPU_ISSET(lcore, &all)))
        return hg_refuse(error, "--main-lcore is not in the lcore set; name one that is");
    return 0;
}
