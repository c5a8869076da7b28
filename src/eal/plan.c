#include "eal/plan.h"

#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>
#include <rte_hypervisor.h>
#include <rte_pci.h>

#include <headgate/limits.h>

#include "base/text.h"

enum { OTHER = 256, PREFIX, HUGE_DIR, IN_MEMORY, LOG_LEVEL, NO_HUGE, NO_PCI, NO_SHCONF, PROC_TYPE, VDEV };

/* The flags of DPDK 22.11 and 24.11 together. DPDK itself judges their values. */
static const char letters[] = "+:a:b:c:d:l:m:n:r:s:S:v";
static const struct option flags_of_dpdk[] = {
    {"allow", required_argument, NULL, 'a'},
    {"base-virtaddr", required_argument, NULL, OTHER},
    {"block", required_argument, NULL, 'b'},
    {"create-uio-dev", no_argument, NULL, OTHER},
    {"file-prefix", required_argument, NULL, PREFIX},
    {"force-max-simd-bitwidth", required_argument, NULL, OTHER},
    {"huge-dir", required_argument, NULL, HUGE_DIR},
    {"huge-unlink", optional_argument, NULL, OTHER},
    {"huge-worker-stack", optional_argument, NULL, OTHER},
    {"in-memory", no_argument, NULL, IN_MEMORY},
    {"iova-mode", required_argument, NULL, OTHER},
    {"lcores", required_argument, NULL, 'l'},
    {"legacy-mem", no_argument, NULL, OTHER},
    {"log-color", optional_argument, NULL, OTHER},
    {"log-level", required_argument, NULL, LOG_LEVEL},
    {"log-timestamp", optional_argument, NULL, OTHER},
    {"main-lcore", required_argument, NULL, OTHER},
    {"match-allocations", no_argument, NULL, OTHER},
    {"mbuf-pool-ops-name", required_argument, NULL, OTHER},
    {"no-hpet", no_argument, NULL, OTHER},
    {"no-huge", no_argument, NULL, NO_HUGE},
    {"no-pci", no_argument, NULL, NO_PCI},
    {"no-shconf", no_argument, NULL, NO_SHCONF},
    {"no-telemetry", no_argument, NULL, OTHER},
    {"proc-type", required_argument, NULL, PROC_TYPE},
    {"single-file-segments", no_argument, NULL, OTHER},
    {"socket-limit", required_argument, NULL, OTHER},
    {"socket-mem", required_argument, NULL, OTHER},
    {"telemetry", no_argument, NULL, OTHER},
    {"trace", required_argument, NULL, OTHER},
    {"trace-bufsz", required_argument, NULL, OTHER},
    {"trace-dir", required_argument, NULL, OTHER},
    {"trace-mode", required_argument, NULL, OTHER},
    {"vdev", required_argument, NULL, VDEV},
    {"vfio-intr", required_argument, NULL, OTHER},
    {"vfio-vf-token", required_argument, NULL, OTHER},
    {"vmware-tsc-map", no_argument, NULL, OTHER},
    {0},
};

bool hg_is_eal_flag(const char *word)
{
    if (word[0] != '-' || word[1] == '\0')
        return false;
    if (word[1] != '-')
        return strchr(letters + 2, word[1]) && word[1] != ':';
    size_t length = strcspn(word + 2, "=");
    for (const struct option *flag = flags_of_dpdk; flag->name; flag++)
        if (strlen(flag->name) == length && strncmp(flag->name, word + 2, length) == 0)
            return true;
    return false;
}

bool hg_pci_name(const char *text, char name[HG_PCI_NAME_SIZE])
{
    struct rte_pci_addr address;
    if (rte_pci_addr_parse(text, &address) != 0)
        return false;
    rte_pci_device_name(&address, name, HG_PCI_NAME_SIZE);
    return true;
}

/* Adds the address in the value of -a or -b, if it names a PCI device. */
static void note_pci_device(struct hg_strings *list, const char *value)
{
    static const char *const buses[] = {"pci:", "bus=pci,addr="};
    for (size_t i = 0; i < RTE_DIM(buses); i++)
        if (strncmp(value, buses[i], strlen(buses[i])) == 0)
            value += strlen(buses[i]);
    char *address = hg_need(strndup(value, strcspn(value, ",/"))), name[HG_PCI_NAME_SIZE];
    if (hg_pci_name(address, name))
        hg_strings_add(list, name);
    free(address);
}

static void note_flag(struct hg_eal_plan *plan, int flag, const char *value)
{
    plan->lcores_given |= flag == 'l' || flag == 'c';
    plan->no_pci |= flag == NO_PCI;
    plan->verbose |= flag == LOG_LEVEL;
    plan->no_huge_files |= flag == NO_HUGE || flag == IN_MEMORY;
    plan->no_runtime_files |= flag == NO_SHCONF || flag == IN_MEMORY;
    if (flag == 'a' || flag == 'b')
        note_pci_device(flag == 'a' ? &plan->pci : &plan->blocked, value);
    if (flag == VDEV)
        hg_strings_take(&plan->vdevs, hg_need(strndup(value, strcspn(value, ","))));
    if (flag == PREFIX)
        plan->prefix = value;
    if (flag == HUGE_DIR)
        plan->huge_dir = value;
    if (flag == PROC_TYPE) {
        plan->secondary = strcasecmp(value, "secondary") == 0;
        plan->either = strcasecmp(value, "auto") == 0;
    }
}

static int refuse_flag(const char *word, struct hg_error *error)
{
    const char *names[RTE_DIM(flags_of_dpdk) - 1];
    for (size_t i = 0; i < RTE_DIM(names); i++)
        names[i] = flags_of_dpdk[i].name;
    char *name = hg_need(strndup(word, strcspn(word, "=")));
    const char *nearest = hg_nearest(name + strspn(name, "-"), names, RTE_DIM(names));
    free(name);
    if (strncmp(word, "--", 2) == 0)
        return hg_refuse(error, "'%.80s' is not an EAL flag; did you mean --%s? Other options go after --",
                         word, nearest);
    return hg_refuse(error, "'%.80s' is not an EAL flag; EAL flags go before --, and other options after it",
                     word);
}

/* Copies all but -b, which an allow list makes needless and which DPDK refuses beside one. */
static int read_flags(int count, char **words, struct hg_eal_plan *plan, struct hg_error *error)
{
    optind = 0;
    for (int first = 1; first < count; first = optind) {
        int flag = getopt_long(count, words, letters, flags_of_dpdk, NULL);
        if (flag == ':')
            return hg_refuse(error, "the EAL flag %.80s needs a value; write one after it", words[first]);
        if (flag == '?' || flag == -1)
            return refuse_flag(words[first], error);
        note_flag(plan, flag, optarg);
        for (int i = first; i < optind && flag != 'b'; i++)
            hg_strings_add(&plan->arguments, words[i]);
    }
    return 0;
}

static int allow_named_devices(char *const ports[], size_t count, struct hg_eal_plan *plan,
                               struct hg_error *error)
{
    char name[HG_PCI_NAME_SIZE];
    for (size_t i = 0; i < count; i++) {
        if (!hg_pci_name(ports[i], name) || hg_strings_hold(&plan->pci, name))
            continue;
        hg_strings_add(&plan->pci, name);
        hg_strings_take(&plan->arguments, hg_format("--allow=%s", name));
    }
    for (size_t i = 0; i < plan->pci.count; i++)
        if (plan->no_pci || hg_strings_hold(&plan->blocked, plan->pci.items[i]))
            return hg_refuse(error,
                             "the EAL flag %s shuts out the PCI device %s; remove the one or the other",
                             plan->no_pci ? "--no-pci" : "-b", plan->pci.items[i]);
    if (!plan->pci.count && !plan->no_pci)
        hg_strings_add(&plan->arguments, "--no-pci");
    return 0;
}

/* Adds a flag that keeps a driver from taking devices unasked, unless the driver is absent or wanted. */
static void restrain_driver(struct hg_eal_plan *plan, const char *library, const char *mention,
                            const char *flag)
{
    for (size_t i = 1; i < plan->arguments.count; i++)
        if (strstr(plan->arguments.items[i], mention))
            return;
    glob_t found;
    if (glob(library, GLOB_NOSORT, NULL, &found) == 0)
        hg_strings_add(&plan->arguments, flag);
    globfree(&found);
}

/* DPDK would take every CPU. A secondary gets an lcore id that its primary is unlikely to have. */
static void choose_lcores(struct hg_eal_plan *plan)
{
    cpu_set_t allowed;
    int cpus[2] = {0, 0}, count = 0;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE && count < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[count++] = cpu;
    if (plan->secondary)
        hg_strings_take(&plan->arguments,
                        hg_format("--lcores=%d@(%d,%d)", RTE_MAX_LCORE - 1, cpus[0], cpus[count == 2]));
    else if (count == 2)
        hg_strings_take(&plan->arguments, hg_format("--lcores=0@%d,1@%d", cpus[0], cpus[1]));
    else
        hg_strings_take(&plan->arguments, hg_format("--lcores=0@%d", cpus[0]));
}

int hg_eal_plan(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                struct hg_eal_plan *plan, struct hg_error *error)
{
    *plan = (struct hg_eal_plan){0};
    hg_strings_add(&plan->arguments, program_invocation_short_name);

    char **words = hg_need(calloc(flag_count + 2, sizeof(char *)));
    words[0] = program_invocation_short_name;
    for (size_t i = 0; i < flag_count; i++)
        words[i + 1] = flags[i];
    int result = read_flags((int)flag_count + 1, words, plan, error);
    free(words);
    if (result || allow_named_devices(ports, port_count, plan, error))
        return -1;
    if (plan->pci.count + plan->vdevs.count > HG_MAX_PORTS)
        return hg_refuse(error, "DPDK has only %d ports; name fewer devices", HG_MAX_PORTS);

    restrain_driver(plan, RTE_EAL_PMD_PATH "/librte_bus_auxiliary.so*", "auxiliary:", "--allow=auxiliary:");
    if (rte_hypervisor_get() == RTE_HYPERVISOR_HYPERV)
        restrain_driver(plan, RTE_EAL_PMD_PATH "/librte_net_vdev_netvsc.so*", "net_vdev_netvsc",
                        "--vdev=net_vdev_netvsc,ignore=1");
    if (!plan->lcores_given)
        choose_lcores(plan);
    if (!plan->prefix) {
        plan->prefix = plan->secondary ? "headgate-agent" : program_invocation_short_name;
        hg_strings_take(&plan->arguments, hg_format("--file-prefix=%s", plan->prefix));
    }
    return 0;
}

void hg_eal_plan_free(struct hg_eal_plan *plan)
{
    hg_strings_clear(&plan->arguments);
    hg_strings_clear(&plan->pci);
    hg_strings_clear(&plan->vdevs);
    hg_strings_clear(&plan->blocked);
}
