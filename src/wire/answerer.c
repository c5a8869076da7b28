#include "wire/answerer.h"

#include <endian.h>
#include <err.h>

#include <bsd/stdlib.h>

#include "base/text.h"
#include "wire/control_frame.h"
#include "wire/path.h"

#define MAX_PROBES_PER_POLL 1024
#define DAEMON_TIMEOUT (2 * HG_SECOND)

/* A daemon that probes several inputs is here once for each. */
struct daemon {
    uint8_t mac[HG_MAC];
    const struct hg_port *port;
    uint32_t session;
    uint64_t sent; /* from its last probe, in network order */
    uint64_t heard_at, answered_at, arrived;
};

struct hg_answerer {
    struct hg_answerer_conf conf;
    uint32_t boot;
    struct hg_agent_report report;
    struct daemon daemons[HG_MAX_DAEMONS];
    /* The daemon whose key settings are in use. No other's are adopted until it falls silent. */
    const struct daemon *adopted_from;
    struct hg_key_settings key_settings;
};

struct hg_answerer *hg_answerer_create(struct hg_answerer_conf conf)
{
    struct hg_answerer *answerer = hg_need(calloc(1, sizeof *answerer));
    answerer->conf = conf;
    answerer->boot = htobe32(HG_WIRE_REPORTS_LOSS << 24 | arc4random() >> 8);
    return answerer;
}

void hg_answerer_set_ethertype(struct hg_answerer *answerer, uint16_t ethertype)
{
    answerer->conf.ethertype = ethertype;
}

const struct hg_key_settings *hg_answerer_adopted(const struct hg_answerer *answerer)
{
    return answerer->adopted_from ? &answerer->key_settings : NULL;
}

static uint64_t arrived_from(const struct hg_answerer *answerer, const struct daemon *daemon)
{
    size_t input = (size_t)(daemon->port - answerer->conf.ports->all);
    uint64_t arrived = 0;
    for (const struct hg_wire_stats *const *stats = answerer->conf.arrived[input]; *stats; stats++)
        arrived += hg_wire_arrived(*stats, daemon->mac, daemon->port->mac);
    return arrived;
}

static void send_answer(struct hg_answerer *answerer, struct daemon *daemon, uint16_t probe_length,
                        uint64_t now)
{
    daemon->answered_at = now;
    daemon->arrived = arrived_from(answerer, daemon);

    const struct hg_port *port = daemon->port;
    const struct hg_agent_report *report = &answerer->report;
    struct hg_wire_long_answer whole = {.lost = htobe64(report->lost),
                                        .waiting = htobe64(report->waiting),
                                        .stranded = htobe64(report->stranded)};
    uint32_t size = report->lost || report->waiting ? sizeof whole : sizeof whole.answer;
    whole.answer = (struct hg_wire_answer){
        .session = daemon->session,
        .sent = daemon->sent,
        .probe_length = probe_length,
        .state = (uint8_t)report->state,
        .boot = answerer->boot,
        .arrived = htobe64(daemon->arrived),
        .delivered = htobe64(report->delivered),
        .dropped = htobe64(report->dropped),
    };
    hg_write_control_header(&whole.answer.control, daemon->mac, port->mac, answerer->conf.ethertype,
                            HG_WIRE_ANSWER, size);
    struct rte_mbuf *frame = port->tx_queues ? hg_buffer_of(&port->pools, &whole, size) : NULL;
    if (frame && rte_eth_tx_burst(port->id, 0, &frame, 1) == 0)
        rte_pktmbuf_free(frame);
}

static struct daemon *find_or_add_daemon(struct hg_answerer *answerer, const struct hg_wire_ethernet *header)
{
    /* Only what is addressed to an input gets this far. */
    const struct hg_port *port = answerer->conf.ports->all;
    while (memcmp(port->mac, header->destination, HG_MAC) != 0)
        port++;
    struct daemon *oldest = answerer->daemons;
    for (struct daemon *daemon = oldest; daemon < answerer->daemons + HG_MAX_DAEMONS; daemon++) {
        if (daemon->port == port && memcmp(daemon->mac, header->source, HG_MAC) == 0)
            return daemon;
        oldest = daemon->heard_at < oldest->heard_at ? daemon : oldest;
    }
    memcpy(oldest->mac, header->source, HG_MAC);
    oldest->port = port;
    return oldest;
}

static bool adopt_key_settings(struct hg_answerer *answerer, const struct daemon *daemon,
                               const struct hg_wire_probe *probe)
{
    const struct daemon *adopted_from = answerer->adopted_from;
    if (adopted_from && adopted_from != daemon && daemon->heard_at - adopted_from->heard_at < DAEMON_TIMEOUT)
        return false;
    struct hg_key_settings key_settings = {.key = probe->key, .inner = probe->inner};
    for (const struct hg_wire_prefix *sent = probe->home; sent < probe->home + probe->home_count; sent++) {
        struct hg_prefix prefix = hg_prefix_of(sent->bytes, sent->width);
        prefix.length = sent->length;
        hg_home_add(&key_settings.home, &prefix);
    }
    const struct hg_wire_tunnel_port *sent_ports = (const void *)(probe->home + probe->home_count);
    struct hg_tunnel_ports *ports = &key_settings.tunnel_ports;
    for (unsigned i = 0; i < probe->tunnel_port_count; i++)
        if (sent_ports[i].kind < HG_TUNNEL_KIND_COUNT)
            ports->all[ports->count++] =
                (struct hg_tunnel_port){be16toh(sent_ports[i].port), sent_ports[i].kind};
    const struct hg_key_settings *old = &answerer->key_settings;
    bool changed = !adopted_from || key_settings.key != old->key || key_settings.inner != old->inner ||
                   memcmp(ports, &old->tunnel_ports, sizeof *ports) != 0 ||
                   key_settings.home.count != old->home.count ||
                   memcmp(key_settings.home.prefixes, old->home.prefixes, sizeof old->home.prefixes) != 0;
    answerer->adopted_from = daemon;
    answerer->key_settings = key_settings;
    return changed;
}

static bool take_probe(struct hg_answerer *answerer, const struct hg_wire_probe *probe, uint64_t now)
{
    struct daemon *daemon = find_or_add_daemon(answerer, &probe->control.ethernet);
    if (daemon->session != probe->session) {
        char text[HG_PREFIX_TEXT_SIZE];
        struct hg_prefix mac = hg_prefix_of(daemon->mac, HG_MAC);
        warnx("the daemon at %s probes this agent; its key is %s", hg_prefix_format(&mac, text),
              hg_key_names[probe->key]);
    }
    daemon->session = probe->session;
    daemon->sent = probe->sent;
    daemon->heard_at = now;
    send_answer(answerer, daemon, probe->control.length, now);
    return adopt_key_settings(answerer, daemon, probe);
}

bool hg_answerer_poll(struct hg_answerer *answerer, const struct hg_agent_report *report, uint64_t now)
{
    /* A stopping agent answers at every poll, so that the daemons have its last counts. */
    bool has_news = report->state != answerer->report.state || report->state == HG_WIRE_STOPPING;
    bool adopted = false;
    answerer->report = *report;
    void *frame;
    for (unsigned i = 0; i < MAX_PROBES_PER_POLL && rte_ring_sc_dequeue(answerer->conf.probes, &frame) == 0;
         i++) {
        adopted |= take_probe(answerer, (const void *)hg_bytes(frame), now);
        rte_pktmbuf_free(frame);
    }

    /* An overloaded input loses probes too, so a daemon whose frames still arrive is answered unasked. */
    for (struct daemon *daemon = answerer->daemons; daemon < answerer->daemons + HG_MAX_DAEMONS; daemon++) {
        if (!daemon->port || daemon->answered_at == now)
            continue;
        bool overdue = now - daemon->answered_at > 3 * HG_PROBE_INTERVAL_MS * HG_MILLISECOND / 2;
        if ((has_news && now - daemon->answered_at < DAEMON_TIMEOUT) ||
            (overdue && daemon->arrived != arrived_from(answerer, daemon)))
            send_answer(answerer, daemon, 0, now);
    }
    return adopted;
}
