#include "sensor/sensor.h"

const struct hg_sensor_ops *hg_sensor_ops(enum hg_sensor_kind kind)
{
    static const struct hg_sensor_ops *const kinds[HG_SENSOR_KIND_COUNT] = {
        [HG_SENSOR_AGENT] = &hg_agent_ops, [HG_SENSOR_RING] = &hg_ring_ops,
        [HG_SENSOR_TAP] = &hg_tap_ops,     [HG_SENSOR_SURICATA] = &hg_suricata_ops,
        [HG_SENSOR_VXLAN] = &hg_vxlan_ops, [HG_SENSOR_PORT] = &hg_port_ops,
        [HG_SENSOR_PCAP] = &hg_pcap_ops,
    };
    return kinds[kind];
}

struct hg_framing hg_sensor_framing(const struct hg_sensor *sensor, unsigned mtu)
{
    struct hg_wire_ethernet header = {.type = rte_cpu_to_be_16(sensor->ethertype)};
    memcpy(header.destination, sensor->config.mac, sizeof header.destination);
    memcpy(header.source, sensor->port_mac, sizeof header.source);

    const struct hg_sensor_config *config = &sensor->config;
    struct hg_framing framing = {.longest_wrapped = config->kind == HG_SENSOR_AGENT ? (int32_t)mtu : -1,
                                 .mtu = (uint16_t)mtu,
                                 .ethertype = sensor->ethertype,
                                 .frame = hg_sensor_ops(config->kind)->frame,
                                 .vxlan = {config->local, config->remote, config->vni}};
    memcpy(framing.wrapper + sizeof framing.wrapper - sizeof header, &header, sizeof header);
    return framing;
}

unsigned hg_cut(const struct hg_pools *pools, struct rte_mbuf *frame, unsigned size,
                struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    unsigned count = 1, length = frame->data_len;
    for (unsigned offset = size; offset < length; offset += size, count++) {
        pieces[count] = hg_buffer_of(pools, hg_bytes(frame) + offset, RTE_MIN(size, length - offset));
        if (!pieces[count]) {
            rte_pktmbuf_free_bulk(pieces + 1, count - 1);
            return 0;
        }
    }
    frame->pkt_len = frame->data_len = (uint16_t)RTE_MIN(size, length);
    pieces[0] = frame;
    return count;
}
