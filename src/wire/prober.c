#include "wire/prober.h"

#include <endian.h>

#include "wire/control_frame.h"

/* Bounds the time that a busy sensor network can take from the event loop. */
#define MAX_BURSTS_PER_POLL 32

void hg_send_probe(const struct hg_port *port, uint16_t ethertype, const struct hg_probe *probe,
                   unsigned padded_to)
{
    const struct hg_home *home = &probe->key_settings.home;
    const struct hg_tunnel_ports *ports = &probe->key_settings.tunnel_ports;
    size_t size = sizeof(struct hg_wire_probe) + home->count * sizeof(struct hg_wire_prefix) +
                  ports->count * sizeof(struct hg_wire_tunnel_port);
    size = RTE_MAX(size, sizeof(struct hg_wire_ethernet) + padded_to);
    struct rte_mbuf *frame = hg_buffer_take(&port->pools, (uint32_t)size);
    if (!frame)
        return;

    struct hg_wire_probe *wire = memset(hg_bytes(frame), 0, size);
    hg_write_control_header(&wire->control, probe->agent_mac, port->mac, ethertype, HG_WIRE_PROBE, size);
    wire->session = probe->session;
    wire->sent = htobe64(probe->sent);
    wire->key = (uint8_t)probe->key_settings.key;
    wire->inner = probe->key_settings.inner;
    wire->home_count = (uint8_t)home->count;
    for (unsigned i = 0; i < home->count; i++) {
        wire->home[i].width = home->prefixes[i].width;
        wire->home[i].length = home->prefixes[i].length;
        memcpy(wire->home[i].bytes, home->prefixes[i].bytes, sizeof wire->home[i].bytes);
    }
    wire->tunnel_port_count = (uint8_t)ports->count;
    struct hg_wire_tunnel_port *wire_ports = (void *)(wire->home + home->count);
    for (unsigned i = 0; i < ports->count; i++)
        wire_ports[i] =
            (struct hg_wire_tunnel_port){(uint8_t)ports->all[i].kind, htobe16(ports->all[i].port)};
    if (rte_ring_enqueue(port->urgent, frame))
        rte_pktmbuf_free(frame);
}

static bool is_answer_for(const struct hg_port *port, uint16_t ethertype, const struct rte_mbuf *frame)
{
    const struct hg_wire_ethernet *header = (const void *)hg_bytes(frame);
    return hg_control_frame_type(hg_bytes(frame), frame->data_len) == HG_WIRE_ANSWER &&
           be16toh(header->type) == ethertype + 1 && memcmp(header->destination, port->mac, HG_MAC) == 0;
}

void hg_read_answers(const struct hg_port *port, uint16_t ethertype, hg_answer_fn *take, void *context)
{
    for (uint16_t queue = 0; queue < port->rx_queues; queue++) {
        struct rte_mbuf *frames[HG_BURST];
        for (unsigned burst = 0, count = 1; count && burst < MAX_BURSTS_PER_POLL; burst++) {
            count = rte_eth_rx_burst(port->id, queue, frames, HG_BURST);
            for (unsigned i = 0; i < count; i++)
                if (is_answer_for(port, ethertype, frames[i]))
                    take(context, port, (const void *)hg_bytes(frames[i]));
            rte_pktmbuf_free_bulk(frames, count);
        }
    }
}
