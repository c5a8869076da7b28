/* suricata: one ring for each of Suricata's threads, behind a port that Suricata configures and starts. */
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "sensor/sensor.h"

struct ring_name {
    char text[RTE_RING_NAMESIZE];
};

static struct ring_name name_of_ring(const struct hg_sensor *sensor, unsigned thread)
{
    struct ring_name name;
    snprintf(name.text, sizeof name.text, "hg.%.20s/%hhu", sensor->config.target, (uint8_t)thread);
    return name;
}

/* A port cannot gain queues, so it gets one for each thread that a reload could ask for. */
static int find_or_make_port(struct hg_sensor *sensor, struct hg_error *error)
{
    enum { QUEUES = HG_MAX_SURICATA_THREADS };
    char name[sizeof HG_SURICATA_PORT_PREFIX + HG_TARGET_SIZE];
    snprintf(name, sizeof name, HG_SURICATA_PORT_PREFIX "%s", sensor->config.target);
    if (rte_eth_dev_get_port_by_name(name, &sensor->port) == 0)
        return rte_ring_lookup(name_of_ring(sensor, 0).text)
                   ? 0
                   : hg_refuse(error, "the EAL has a port %s already; choose another name", name);

    /* Suricata needs as many TX queues as RX queues. An IDS never sends, so they all share one ring. */
    struct rte_ring *rings[QUEUES], *unused[QUEUES];
    for (unsigned i = 0; i < QUEUES; i++)
        if (!(rings[i] = hg_ring_find_or_create(name_of_ring(sensor, i).text, sensor->socket, error)) ||
            !(unused[i] = hg_ring_find_or_create("hg.unused", sensor->socket, error)))
            return -1;
    int port =
        rte_eth_from_rings(sensor->config.target, rings, QUEUES, unused, QUEUES, (unsigned)sensor->socket);
    if (port < 0)
        return hg_fail(error, "cannot make the port %s (%s); DPDK has %d ports in all", name,
                       rte_strerror(rte_errno), RTE_MAX_ETHPORTS);
    sensor->port = (uint16_t)port;
    return 0;
}

static int open_suricata(struct hg_sensor *sensor, struct hg_error *error)
{
    if (find_or_make_port(sensor, error))
        return -1;
    if (!sensor->ring)
        sensor->ring = hg_shared_ring_create(name_of_ring(sensor, sensor->config.family_index).text,
                                             sensor->socket, error);
    return sensor->ring ? 0 : -1;
}

/* A Suricata reads only as many queues as it had threads when it started. */
static const char *suricata_fault(struct hg_sensor *sensor, uint64_t now)
{
    struct rte_eth_dev_info info;
    bool lacks_thread =
        rte_eth_dev_info_get(sensor->port, &info) == 0 && sensor->config.family_index >= info.nb_rx_queues;
    sensor->has_reader &= !lacks_thread;
    const char *fault = hg_ring_fault(sensor, now);
    return fault && lacks_thread ? "Suricata has no thread for it; restart Suricata with what attach prints"
                                 : fault;
}

const struct hg_sensor_ops hg_suricata_ops = {.open = open_suricata, .fault = suricata_fault, .shared = true};
