#include "control/prober.h"

#include <endian.h>

#include "engine/control_frame.h"

/* Bounds the time that a busy sensor network can take from the event loop. */
#define BURSTS_READ 32

static void take_answer(struct hg_control *control, const struct hg_port *port, const struct rte_mbuf *frame)
{
    const struct hg_wire_answer *answer = (const void *)hg_bytes(frame);
    const struct hg_wire_ethernet *header = &answer->control.ethernet;
    if (hg_control_frame_type(hg_bytes(frame), frame->data_len) != HG_WIRE_ANSWER ||
        be16toh(header->type) != control->config->ethertype + 1 ||
        memcmp(header->destination, port->mac, HG_MAC) != 0)
        return;
    HG_FOR_EACH_MEMBER (member, &control->roster)
        if (hg_member_is_probed(member) && member->sensor.port == port->id &&
            memcmp(member->sensor.config.mac, header->source, HG_MAC) == 0)
            hg_path_take_answer(&member->path, answer);
}

static void read_port(struct hg_control *control, const struct hg_port *port)
{
    for (uint16_t queue = 0; queue < port->rx_queues; queue++) {
        struct rte_mbuf *frames[HG_BURST];
        for (unsigned burst = 0, count = 1; count && burst < BURSTS_READ; burst++) {
            count = rte_eth_rx_burst(port->id, queue, frames, HG_BURST);
            for (unsigned i = 0; i < count; i++)
                take_answer(control, port, frames[i]);
            rte_pktmbuf_free_bulk(frames, count);
        }
    }
}

static void send_probe(struct hg_control *control, const struct hg_member *member, const struct hg_port *port,
                       unsigned padded_to)
{
    const struct hg_parser *parser = &control->snapshot->parser;
    size_t size = sizeof(struct hg_wire_probe) + parser->home.count * sizeof(struct hg_wire_prefix);
    size = RTE_MAX(size, sizeof(struct hg_wire_ethernet) + padded_to);
    struct rte_mbuf *frame = hg_buffer_take(&port->pools, (uint32_t)size);
    if (!frame)
        return;

    struct hg_wire_probe *probe = memset(hg_bytes(frame), 0, size);
    probe->control =
        hg_control_header(member->sensor.config.mac, port->mac, parser->ethertype, HG_WIRE_PROBE, size);
    probe->session = member->path.session;
    probe->sent = htobe64(hg_member_tally(&control->roster, member).delivered);
    probe->key = (uint8_t)control->snapshot->groups[member->sensor.config.group].key;
    probe->inner = parser->inner;
    probe->home_count = (uint8_t)parser->home.count;
    for (unsigned i = 0; i < parser->home.count; i++) {
        const struct hg_prefix *prefix = &parser->home.prefixes[i];
        probe->home[i].width = prefix->width;
        probe->home[i].length = prefix->length;
        memcpy(probe->home[i].bytes, prefix->bytes, sizeof prefix->bytes);
    }
    if (rte_ring_enqueue(port->urgent, frame))
        rte_pktmbuf_free(frame);
}

static void send_round(struct hg_control *control, const struct hg_port *port)
{
    HG_FOR_EACH_MEMBER (member, &control->roster) {
        if (!hg_member_is_probed(member) || member->sensor.port != port->id)
            continue;
        unsigned lengths[2];
        unsigned count =
            hg_path_next_round(&member->path, member->sensor.config.mtu ? 0 : port->mtu, lengths);
        for (unsigned i = 0; i < count; i++)
            send_probe(control, member, port, lengths[i]);
    }
}

void hg_probe_newcomers(struct hg_control *control)
{
    const struct hg_engine *engine = control->engine;
    for (const struct hg_port *port = engine->ports; port < engine->ports + engine->port_count; port++)
        HG_FOR_EACH_MEMBER (member, &control->roster)
            if (hg_member_is_probed(member) && member->sensor.port == port->id &&
                hg_path_is_new(&member->path))
                send_probe(control, member, port, 0);
}

bool hg_probe(struct hg_control *control, uint64_t now)
{
    const struct hg_engine *engine = control->engine;
    bool due = now - control->probed_at >= (HG_PROBE_INTERVAL_MS - 5) * HG_MILLISECOND, changed = false;
    for (unsigned i = engine->input_count; i < engine->input_count + control->config->outputs.count; i++) {
        read_port(control, &engine->ports[i]);
        if (due)
            send_round(control, &engine->ports[i]);
    }
    if (due)
        control->probed_at = now;
    HG_FOR_EACH_MEMBER (member, &control->roster)
        changed |= hg_member_is_probed(member) &&
                   control->snapshot->framings[member->sensor.slot].mtu != hg_member_mtu(member);
    return changed;
}
