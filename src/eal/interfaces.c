#include "eal/interfaces.h"

#include <stdlib.h>
#include <string.h>

#include <bsd/string.h>
#include <rte_ethdev.h>

#include <headgate/limits.h>

#include "base/text.h"
#include "eal/plan.h"

#define DRIVER "net_af_packet"
#define OLD_DRIVER "eth_af_packet"
#define MOST_RING_FRAMES (1u << 20)

static struct hg_interface_spec recorded[HG_MAX_PORTS];
static unsigned recorded_count;

bool hg_is_interface_vdev(const char *value)
{
    return strncmp(value, DRIVER, strlen(DRIVER)) == 0 || strncmp(value, OLD_DRIVER, strlen(OLD_DRIVER)) == 0;
}

static int read_argument(const char *key, const char *value, struct hg_interface_spec *spec,
                         struct hg_error *error)
{
    uint64_t number = 0;
    int result = 0;
    if (strcmp(key, "iface") == 0) {
        if (strlcpy(spec->name, value, sizeof spec->name) >= sizeof spec->name)
            result = hg_refuse(error, "'%.80s' is too long for an interface; 'ip link' lists them", value);
    } else if (strcmp(key, "qpairs") == 0) {
        result = hg_parse_number(value, 1, RTE_MAX_QUEUES_PER_PORT, &number, error);
        spec->most_queues = (uint16_t)RTE_MIN(number, (uint64_t)HG_MAX_INTERFACE_QUEUES);
    } else if (strcmp(key, "framecnt") == 0) {
        result = hg_parse_number(value, 1, MOST_RING_FRAMES, &number, error);
        spec->ring_frames = (uint32_t)number;
    } else if (strcmp(key, "qdisc_bypass") == 0) {
        result = hg_parse_number(value, 0, 1, &number, error);
        spec->uses_qdisc = !number;
    } else if (strcmp(key, "framesz") == 0 || strcmp(key, "blocksz") == 0) {
        /* Frames arrive whole whatever these say. */
        result = hg_parse_number(value, 1, INT32_MAX, &number, error);
    } else {
        return hg_refuse(error, "'%.80s' is unknown; write iface, qpairs, framecnt or qdisc_bypass", key);
    }
    return result ? hg_error_locate(error, "%s", key) : 0;
}

int hg_interface_spec_parse(const char *value, struct hg_interface_spec *spec, struct hg_error *error)
{
    *spec = (struct hg_interface_spec){.most_queues = 1};
    char *words = hg_need(strdup(value)), *rest = words;
    strlcpy(spec->port_name, strsep(&rest, ","), sizeof spec->port_name);
    int result = 0;
    while (rest && !result) {
        char *argument = strsep(&rest, ","), *key = strsep(&argument, "=");
        if (*key)
            result = read_argument(key, argument ? argument : "", spec, error);
    }
    free(words);
    if (!result && !*spec->name)
        result = hg_refuse(error, "it names no interface; add ,iface=NAME");
    return result ? hg_error_locate(error, "--vdev %s", spec->port_name) : 0;
}

bool hg_is_interface_name(const char *name)
{
    char address[HG_PCI_NAME_SIZE];
    return strlen(name) < IF_NAMESIZE && name[strspn(name, "0123456789")] && !hg_pci_name(name, address) &&
           strncmp(name, "net_", strlen("net_")) != 0;
}

void hg_eal_record_interface(const struct hg_interface_spec *spec)
{
    recorded[recorded_count++] = *spec;
}

int hg_eal_add_interface(const char *name, uint16_t *port, struct hg_error *error)
{
    char placeholder[RTE_ETH_NAME_MAX_LEN];
    snprintf(placeholder, sizeof placeholder, HG_PLACEHOLDER_NAME, recorded_count);
    if (rte_eth_dev_count_total() >= HG_MAX_PORTS)
        return hg_refuse(error, "DPDK has only %d ports; name fewer devices", HG_MAX_PORTS);
    if (rte_eal_hotplug_add("vdev", placeholder, HG_PLACEHOLDER_ARGUMENTS) ||
        rte_eth_dev_get_port_by_name(placeholder, port))
        return hg_fail(error, "cannot make a port for the interface %s; install DPDK's net_null driver",
                       name);

    struct hg_interface_spec spec = {.most_queues = HG_MAX_INTERFACE_QUEUES};
    strlcpy(spec.port_name, name, sizeof spec.port_name);
    strlcpy(spec.name, name, sizeof spec.name);
    hg_eal_record_interface(&spec);
    return 0;
}

const struct hg_interface_spec *hg_eal_interface_of(uint16_t port)
{
    char name[RTE_ETH_NAME_MAX_LEN] = "", placeholder[RTE_ETH_NAME_MAX_LEN];
    rte_eth_dev_get_name_by_port(port, name);
    for (unsigned i = 0; i < recorded_count; i++) {
        snprintf(placeholder, sizeof placeholder, HG_PLACEHOLDER_NAME, i);
        if (strcmp(name, placeholder) == 0)
            return &recorded[i];
    }
    return NULL;
}
