#include "sensor/sensor.h"

const struct hg_sensor_ops *hg_sensor_ops(enum hg_sensor_kind kind)
{
    static const struct hg_sensor_ops *const kinds[HG_SENSOR_KIND_COUNT] = {
        [HG_SENSOR_AGENT] = &hg_agent_ops, [HG_SENSOR_RING] = &hg_ring_ops,
        [HG_SENSOR_TAP] = &hg_tap_ops,     [HG_SENSOR_SURICATA] = &hg_suricata_ops,
        [HG_SENSOR_VXLAN] = &hg_vxlan_ops, [HG_SENSOR_PORT] = &hg_port_ops,
        [HG_SENSOR_PCAP] = &hg_pcap_ops,   [HG_SENSOR_FEED] = &hg_feed_ops,
    };
    return kinds[kind];
}

struct hg_encap hg_sensor_encap(const struct hg_sensor *sensor, unsigned mtu)
{
    struct hg_wire_ethernet header = {.type = rte_cpu_to_be_16(sensor->ethertype)};
    memcpy(header.destination, sensor->config.mac, sizeof header.destination);
    memcpy(header.source, sensor->port_mac, sizeof header.source);

    const struct hg_sensor_config *config = &sensor->config;
    return (struct hg_encap){.wrapper.ethernet = header,
                             .longest_wrapped = config->kind == HG_SENSOR_AGENT ? (int32_t)mtu : -1,
                             .mtu = (uint16_t)mtu,
                             .encapsulate = hg_sensor_ops(config->kind)->encapsulate,
                             .vxlan = {config->local, config->remote, config->vni}};
}
