/* suricata: one ring for each of Suricata's threads, behind a port that Suricata configures and starts. */
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "sensor/sensor.h"

static int check_port(uint16_t port, const struct hg_sensor_config *config, struct hg_error *error)
{
    struct rte_eth_dev_info info;
    if (rte_eth_dev_info_get(port, &info) == 0 && info.max_rx_queues == config->family_size)
        return 0;
    return hg_refuse(error, "the port net_ring_%s exists with other threads; choose another name, or restart",
                     config->target);
}

static int make_port(const struct hg_sensor *sensor, struct rte_ring *const rings[], struct hg_error *error)
{
    const struct hg_sensor_config *config = &sensor->config;
    char name[sizeof "net_ring_" + HG_TARGET_SIZE];
    snprintf(name, sizeof name, "net_ring_%s", config->target);
    uint16_t port;
    if (rte_eth_dev_get_port_by_name(name, &port) == 0)
        return check_port(port, config, error);

    /* Suricata needs as many TX queues as RX queues. An IDS never sends, so they all share one ring. */
    struct rte_ring *unused[HG_MAX_SURICATA_THREADS] = {
        hg_ring_find_or_create("hg.unused", sensor->socket, error)};
    if (!unused[0])
        return -1;
    for (unsigned i = 1; i < config->family_size; i++)
        unused[i] = unused[0];
    if (rte_eth_from_rings(config->target, rings, config->family_size, unused, config->family_size,
                           (unsigned)sensor->socket) < 0)
        return hg_fail(error, "cannot make the port %s (%s); DPDK has %d ports in all", name,
                       rte_strerror(rte_errno), RTE_MAX_ETHPORTS);
    return 0;
}

static int open_suricata(struct hg_sensor *sensor, struct hg_error *error)
{
    const struct hg_sensor_config *config = &sensor->config;
    struct rte_ring *rings[HG_MAX_SURICATA_THREADS] = {0};
    for (unsigned i = 0; i < config->family_size; i++) {
        char name[RTE_RING_NAMESIZE];
        snprintf(name, sizeof name, "hg.%.20s/%hhu", config->target, (uint8_t)i);
        rings[i] = hg_ring_find_or_create(name, sensor->socket, error);
        if (!rings[i])
            return -1;
        if (i == config->family_index && !sensor->ring)
            sensor->ring = hg_shared_ring_create(name, sensor->socket, error);
    }
    return sensor->ring ? make_port(sensor, rings, error) : -1;
}

const struct hg_sensor_ops hg_suricata_ops = {.open = open_suricata, .shared = true};
