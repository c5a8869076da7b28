#include "eal/eal.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <bsd/string.h>
#include <rte_ethdev.h>

#include "base/text.h"
#include "eal/hugepages.h"
#include "eal/lcores.h"
#include "eal/log.h"
#include "eal/prefix.h"

#define PCI_DEVICES "/sys/bus/pci/devices/"

/* A heap in ordinary memory cannot grow, so it gets room for the largest rules. Unused pages cost nothing. */
#define SPARE_HEAP ((size_t)1536 << 20)

static bool fell_back_to_ordinary_memory;

/* Appends the list of existing ports to the error, and returns -1. */
static int list_ports(struct hg_error *error)
{
    uint16_t port, count = 0;
    RTE_ETH_FOREACH_DEV (port) {
        char name[RTE_ETH_NAME_MAX_LEN] = "";
        rte_eth_dev_get_name_by_port(port, name);
        const struct hg_interface_spec *interface = hg_eal_interface_of(port);
        if (interface)
            strlcpy(name, interface->port_name, sizeof name);
        char *entry = hg_format("%s %u (%s)", count++ ? "," : ". The ports are", port, name);
        strlcat(error->text, entry, sizeof error->text);
        free(entry);
    }
    if (!count)
        strlcat(error->text, ". There are no ports", sizeof error->text);
    return -1;
}

static bool has_port(const char *device)
{
    struct rte_eth_dev_info info;
    for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++)
        if (rte_eth_dev_is_valid_port(port) && rte_eth_dev_info_get(port, &info) == 0 &&
            strcmp(rte_dev_name(info.device), device) == 0)
            return true;
    return false;
}

static int check_pci_devices_exist(const struct hg_strings *devices, struct hg_error *error)
{
    for (size_t i = 0; i < devices->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, PCI_DEVICES "%s", devices->items[i]);
        if (access(path, F_OK) != 0)
            return hg_refuse(error,
                             "this machine has no PCI device %s; 'dpdk-devbind.py --status' lists its NICs",
                             devices->items[i]);
    }
    return 0;
}

/* rte_eal_init succeeds even if a device fails to probe, so each device must be seen to have a port. */
static int check_probed(const struct hg_strings *devices, const char *cure, struct hg_error *error)
{
    for (size_t i = 0; i < devices->count; i++) {
        const char *device = devices->items[i];
        /* The ports of net_vdev_netvsc are not named after it. */
        if (has_port(device) || strstr(device, "net_vdev_netvsc"))
            continue;
        hg_error_set(error, HG_FAILED, "the device %s gave no port (DPDK: %s); %s", device,
                     hg_eal_first_error("no driver took it"), cure);
        return list_ports(error);
    }
    return 0;
}

/* Explains a failure of rte_eal_init that no check foresaw, by its rte_errno and in DPDK's own words. */
static int explain_failure(const struct hg_eal_plan *plan, int number, struct hg_error *error)
{
    const char *line = hg_eal_first_error(rte_strerror(number));
    /* DPDK chooses the IOVA mode after it has looked up the devices, and before it touches memory. */
    bool reached_memory = rte_eal_iova_mode() != RTE_IOVA_DC;
    if (number == EINVAL)
        return hg_refuse(error, "the EAL flags are not valid (DPDK: %s); see 'EAL flags' in headgate(8)",
                         line);
    if (number == ENODEV && !reached_memory)
        return hg_refuse(
            error,
            "no driver knows a device in the EAL flags (DPDK: %s); write it like -a 0000:3b:00.0 "
            "or --vdev net_memif0, and install its driver",
            line);
    if (plan->secondary)
        return hg_fail(error,
                       "cannot attach to the primary process (DPDK: %s); use its user and its version of "
                       "DPDK, and " HG_PRIMARY_NEEDS_HUGEPAGES,
                       line);
    if (number == EACCES && reached_memory)
        return hg_fail(error, "no hugepages are both free and mounted (DPDK: %s); " HG_RESERVE_HUGEPAGES,
                       line);
    if (number == ENOMEM)
        return hg_fail(error,
                       "DPDK cannot map its memory (DPDK: %s); ask for less with -m or --socket-mem, lift "
                       "any limit on address space, or " HG_RESERVE_HUGEPAGES,
                       line);
    return hg_fail(error, "DPDK did not start (DPDK: %s); the EAL flag --log-level=lib.eal:debug shows more",
                   line);
}

static int init_eal(const struct hg_eal_plan *plan, struct hg_error *error)
{
    /* DPDK overwrites entries of its argv, so it gets a copy. */
    size_t count = plan->arguments.count;
    char **argv = hg_need(calloc(count + 1, sizeof(char *)));
    memcpy(argv, plan->arguments.items, count * sizeof(char *));
    hg_eal_log_hold(plan->verbose);
    int result = rte_eal_init((int)count, argv), number = rte_errno;
    hg_eal_log_release();
    free(argv);
    return result < 0 ? explain_failure(plan, number, error) : 0;
}

static int start(const struct hg_eal_plan *plan, struct hg_error *error)
{
    if (check_pci_devices_exist(&plan->pci, error) || hg_eal_check_lcores(plan, error) ||
        hg_eal_check_file_prefix(plan, error) || init_eal(plan, error))
        return -1;
    if (rte_eal_process_type() != RTE_PROC_PRIMARY)
        return 0;
    hg_eal_remove_hugepages_at_exit(plan);
    for (unsigned i = 0; i < plan->interface_count; i++)
        hg_eal_record_interface(&plan->interfaces[i]);
    if (check_probed(&plan->pci,
                     "bind it to vfio-pci, install its DPDK driver and see that no other process has it: "
                     "'headgate-host check' tells what is missing",
                     error))
        return -1;
    return check_probed(&plan->vdevs,
                        "check its --vdev arguments, and that this user may open what they name", error);
}

int hg_eal_start(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                 struct hg_error *error)
{
    struct hg_eal_plan plan;
    int result = hg_eal_plan(flags, flag_count, ports, port_count, &plan, error) ? -1 : start(&plan, error);
    hg_eal_plan_free(&plan);
    return result;
}

int hg_eal_start_on_any_memory(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                               size_t heap_bytes, struct hg_error *error)
{
    struct hg_eal_plan plan;
    int result = hg_eal_plan(flags, flag_count, ports, port_count, &plan, error);
    fell_back_to_ordinary_memory =
        !result && !plan.pci.count && !plan.chooses_memory && !hg_eal_has_hugepages(&plan, heap_bytes);
    if (fell_back_to_ordinary_memory)
        hg_eal_plan_without_hugepages(&plan, heap_bytes + SPARE_HEAP);
    result = result ? -1 : start(&plan, error);
    hg_eal_plan_free(&plan);
    return result;
}

bool hg_eal_chose_ordinary_memory(void)
{
    return fell_back_to_ordinary_memory;
}

int hg_eal_start_private(size_t heap_bytes, struct hg_error *error)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    char megabytes[24], lcore[32];
    snprintf(megabytes, sizeof megabytes, "%zu", (heap_bytes >> 20) + 2);
    snprintf(lcore, sizeof lcore, "--lcores=0@%d", sched_getcpu());
    char *flags[] = {"--no-huge", "--no-shconf", "--no-telemetry", "--iova-mode=va", "-m", megabytes, lcore};

    /* DPDK makes a runtime directory wherever it can, though it needs none here. */
    const char *setting = getenv("RUNTIME_DIRECTORY");
    char *directory = setting ? hg_need(strdup(setting)) : NULL;
    setenv("RUNTIME_DIRECTORY", "/dev/null", 1);
    int result = hg_eal_start(flags, RTE_DIM(flags), NULL, 0, error);
    if (directory)
        setenv("RUNTIME_DIRECTORY", directory, 1);
    else
        unsetenv("RUNTIME_DIRECTORY");
    free(directory);

    sched_setaffinity(0, sizeof cpus, &cpus);
    if (result == 0)
        return 0;
    return hg_fail(error, "cannot set up %s MB of working memory (DPDK: %s); lift the limit on memory",
                   megabytes, rte_strerror(rte_errno));
}

int hg_eal_find_port(const char *name, unsigned short *port, struct hg_error *error)
{
    uint64_t number;
    char address[HG_PCI_NAME_SIZE];
    if (hg_parse_number(name, 0, RTE_MAX_ETHPORTS - 1, &number, error) == 0 &&
        rte_eth_dev_is_valid_port((uint16_t)number)) {
        *port = (uint16_t)number;
        return 0;
    }
    if (rte_eth_dev_get_port_by_name(hg_pci_name(name, address) ? address : name, port) == 0)
        return 0;
    RTE_ETH_FOREACH_DEV (*port) {
        const struct hg_interface_spec *spec = hg_eal_interface_of(*port);
        if (spec && hg_is_interface_vdev(name) && strcmp(spec->port_name, name) == 0)
            return 0;
    }
    hg_error_set(error, HG_BAD_USAGE,
                 "there is no port '%.80s'; name a kernel interface as 'ip link' lists it, a NIC by its PCI "
                 "address, or a device that the EAL flag --vdev makes",
                 name);
    return list_ports(error);
}

int hg_eal_take_port(const char *name, unsigned short *port, struct hg_error *error)
{
    if (hg_eal_find_port(name, port, error) == 0)
        return 0;
    return name[strspn(name, "0123456789")] && if_nametoindex(name) ? hg_eal_add_interface(name, port, error)
                                                                    : -1;
}
