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

enum {
    OTHER = 256,
    PREFIX,
    HUGE_DIR,
    IN_MEMORY,
    IOVA_MODE,
    LOG_LEVEL,
    MAIN_LCORE,
    NO_HUGE,
    NO_PCI,
    NO_SHCONF,
    PROC_TYPE,
    SOCKET_MEM,
    VDEV
};

/* The flags of DPDK 22.11 and 24.11, listed to tell a flag from a value. Any other flag goes to DPDK unread.
 */
static const char letters[] = "+:a:b:c:d:l:m:n:r:s:S:v";
static const struct option known_flags[] = {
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
    {"iova-mode", required_argument, NULL, IOVA_MODE},
    {"lcores", required_argument, NULL, 'l'},
    {"legacy-mem", no_argument, NULL, OTHER},
    {"log-color", optional_argument, NULL, OTHER},
    {"log-level", required_argument, NULL, LOG_LEVEL},
    {"log-timestamp", optional_argument, NULL, OTHER},
    {"main-lcore", required_argument, NULL, MAIN_LCORE},
    {"match-allocations", no_argument, NULL, OTHER},
    {"mbuf-pool-ops-name", required_argument, NULL, OTHER},
    {"no-hpet", no_argument, NULL, OTHER},
    {"no-huge", no_argument, NULL, NO_HUGE},
    {"no-pci", no_argument, NULL, NO_PCI},
    {"no-shconf", no_argument, NULL, NO_SHCONF},
    {"no-telemetry", no_argument, NULL, OTHER},
    {"proc-type", required_argument, NULL, PROC_TYPE},
    {"single-file-segments", no_argument, NULL, OTHER},
    {"socket-limit", required_argument, NULL, SOCKET_MEM},
    {"socket-mem", required_argument, NULL, SOCKET_MEM},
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
    for (const struct option *flag = known_flags; flag->name; flag++)
        if (strlen(flag->name) == length && strncmp(flag->name, word + 2, length) == 0)
            return true;
    return false;
}

int hg_refuse_as_eal_flag(const char *word, struct hg_error *error)
{
    return hg_refuse(error, "'%.80s' is not an EAL flag; EAL flags go before --, and other options after it",
                     word);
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
static void add_pci_device(struct hg_strings *list, const char *value)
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

static void record_flag(struct hg_eal_plan *plan, int flag, const char *value)
{
    plan->no_pci |= flag == NO_PCI;
    plan->verbose |= flag == LOG_LEVEL;
    plan->no_huge_files |= flag == NO_HUGE || flag == IN_MEMORY;
    plan->no_runtime_files |= flag == NO_SHCONF || flag == IN_MEMORY;
    plan->chooses_memory |=
        flag == NO_HUGE || flag == IN_MEMORY || flag == HUGE_DIR || flag == SOCKET_MEM || flag == 'm';
    if (flag == 'a' || flag == 'b')
        add_pci_device(flag == 'a' ? &plan->pci : &plan->blocked, value);
    if (flag == VDEV)
        hg_strings_take(&plan->vdevs, hg_need(strndup(value, strcspn(value, ","))));
    if (flag == 'l')
        plan->lcore_list = value;
    if (flag == 'c')
        plan->lcore_mask = value;
    if (flag == MAIN_LCORE)
        plan->main_lcore = value;
    if (flag == PREFIX)
        plan->prefix = value;
    if (flag == HUGE_DIR)
        plan->huge_dir = value;
    if (flag == PROC_TYPE) {
        plan->secondary = strcasecmp(value, "secondary") == 0;
        plan->auto_proc_type = strcasecmp(value, "auto") == 0;
    }
}

/* A flag that is one keystroke away from a known one is a typing mistake, which --check should catch. */
static int check_spelling(const char *word, struct hg_error *error)
{
    if (strncmp(word, "--", 2) != 0)
        return 0;
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    for (const struct option *flag = known_flags; flag->name; flag++)
        if (hg_edit_distance(name, flag->name) <= 1)
            return hg_refuse(error,
                             "'%.80s' is not an EAL flag; did you mean --%s? Other options go after --", word,
                             flag->name);
    return 0;
}

/* Sets aside the unknown flag at words[first], with the next word if that looks like its value. */
static void keep_unknown_flag(int count, char **words, int first, struct hg_eal_plan *plan)
{
    while (optind == first) /* getopt is still inside a word such as -xyz. */
        getopt_long(count, words, letters, known_flags, NULL);
    if (optind < count && words[optind][0] != '-' && !strchr(words[first], '='))
        optind++;
    for (int i = first; i < optind; i++)
        hg_strings_add(&plan->unknown, words[i]);
}

/* Puts a placeholder where the user has a kernel interface, so that the ports keep their numbers. */
static int add_interface(struct hg_eal_plan *plan, const char *value, struct hg_error *error)
{
    if (plan->interface_count == HG_MAX_PORTS)
        return hg_refuse(error, "DPDK has only %d ports; name fewer devices", HG_MAX_PORTS);
    struct hg_interface_spec *spec = &plan->interfaces[plan->interface_count];
    if (hg_interface_spec_parse(value, spec, error))
        return -1;
    for (const struct hg_interface_spec *other = plan->interfaces; other < spec; other++)
        if (strcmp(other->port_name, spec->port_name) == 0)
            return hg_refuse(error, "--vdev %s is given twice; give each a number of its own",
                             spec->port_name);
    hg_strings_take(&plan->vdevs, hg_format(HG_PLACEHOLDER_NAME, plan->interface_count));
    hg_strings_take(&plan->arguments, hg_format("--vdev=" HG_PLACEHOLDER_NAME "," HG_PLACEHOLDER_ARGUMENTS,
                                                plan->interface_count++));
    return 0;
}

/* Copies the flags into the plan. -b is left out: there is always an allow list, and DPDK refuses both at
 * once. */
static int read_flags(int count, char **words, struct hg_eal_plan *plan, struct hg_error *error)
{
    optind = 0;
    for (int first = 1; first < count; first = optind) {
        int flag = getopt_long(count, words, letters, known_flags, NULL);
        if (flag == ':')
            return hg_refuse(error, "the EAL flag %.80s needs a value; write one after it", words[first]);
        if (flag == -1)
            return hg_refuse_as_eal_flag(words[first], error);
        if (flag == IOVA_MODE && strcmp(optarg, "pa") != 0 && strcmp(optarg, "va") != 0)
            return hg_refuse(error, "--iova-mode: '%.80s' is unknown; write pa or va", optarg);
        if (flag == '?') {
            if (check_spelling(words[first], error))
                return -1;
            keep_unknown_flag(count, words, first, plan);
            continue;
        }
        if (flag == VDEV && hg_is_interface_vdev(optarg)) {
            if (add_interface(plan, optarg, error))
                return -1;
            continue;
        }
        record_flag(plan, flag, optarg);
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
static void disable_autoprobe(struct hg_eal_plan *plan, const char *library, const char *mention,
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

/*
 * Takes the first two usable CPUs, where DPDK would take them all. A secondary gets the highest lcore id,
 * because it must not share one with its primary.
 */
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
    plan->lcore_list = strchr(plan->arguments.items[plan->arguments.count - 1], '=') + 1;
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

    disable_autoprobe(plan, RTE_EAL_PMD_PATH "/librte_bus_auxiliary.so*", "auxiliary:", "--allow=auxiliary:");
    if (rte_hypervisor_get() == RTE_HYPERVISOR_HYPERV)
        disable_autoprobe(plan, RTE_EAL_PMD_PATH "/librte_net_vdev_netvsc.so*", "net_vdev_netvsc",
                          "--vdev=net_vdev_netvsc,ignore=1");
    if (!plan->lcore_list && !plan->lcore_mask)
        choose_lcores(plan);
    if (!plan->prefix) {
        plan->prefix = plan->secondary ? "headgate-agent" : program_invocation_short_name;
        hg_strings_take(&plan->arguments, hg_format("--file-prefix=%s", plan->prefix));
    }
    /* Unknown flags go last, so that one which lacks its value cannot swallow --no-pci or --allow. */
    for (size_t i = 0; i < plan->unknown.count; i++)
        hg_strings_add(&plan->arguments, plan->unknown.items[i]);
    return 0;
}

void hg_eal_plan_without_hugepages(struct hg_eal_plan *plan, size_t heap_bytes)
{
    plan->no_huge_files = true;
    hg_strings_add(&plan->arguments, "--no-huge");
    hg_strings_take(&plan->arguments, hg_format("-m%zu", heap_bytes >> 20));
}

void hg_eal_plan_free(struct hg_eal_plan *plan)
{
    hg_strings_clear(&plan->arguments);
    hg_strings_clear(&plan->pci);
    hg_strings_clear(&plan->vdevs);
    hg_strings_clear(&plan->blocked);
    hg_strings_clear(&plan->unknown);
}
