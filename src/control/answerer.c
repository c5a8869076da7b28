#include "control/answerer.h"

#include <endian.h>
#include <err.h>

#include <bsd/stdlib.h>

#include "engine/control_frame.h"

#define PROBES_READ 1024
#define FORGET_AFTER (2 * HG_SECOND)

struct daemon {
    uint8_t mac[HG_MAC];
    const struct hg_port *port;
    uint32_t session;
    uint64_t sent; /* as the wire has it */
    uint64_t heard_at, answered_at, arrived;
};

struct hg_answerer {
    uint32_t boot;
    enum hg_wire_state state;
    struct daemon daemons[HG_MAX_DAEMONS];
    const struct daemon *teacher; /* whose keying is adopted, so that two that differ do not take turns */
    struct hg_keying keying;
};

struct hg_answerer *hg_answerer_create(void)
{
    struct hg_answerer *answerer = hg_need(calloc(1, sizeof *answerer));
    answerer->boot = arc4random() | 1;
    return answerer;
}

const struct hg_keying *hg_answerer_adopted(const struct hg_answerer *answerer)
{
    return answerer->teacher ? &answerer->keying : NULL;
}

static uint64_t arrived_from(const struct hg_control *control, const struct daemon *daemon)
{
    return hg_unwrapper_arrived(control->engine->crew.lcores[0]->receiver.unwrapper, daemon->mac);
}

static void send_answer(struct hg_control *control, struct daemon *daemon, uint16_t probe_length,
                        uint64_t now)
{
    uint64_t delivered = 0, dropped = 0;
    HG_FOR_EACH_MEMBER (member, &control->roster) {
        struct hg_tally tally = hg_member_tally(&control->roster, member);
        delivered += tally.delivered;
        for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
            dropped += reason == HG_GROUP_DROP_PARKED ? 0 : tally.dropped[reason];
    }
    daemon->answered_at = now;
    daemon->arrived = arrived_from(control, daemon);

    const struct hg_port *port = daemon->port;
    struct hg_wire_answer answer = {
        .control = hg_control_header(daemon->mac, port->mac, control->config->ethertype, HG_WIRE_ANSWER,
                                     sizeof answer),
        .session = daemon->session,
        .sent = daemon->sent,
        .probe_length = probe_length,
        .state = (uint8_t)control->answerer->state,
        .boot = control->answerer->boot,
        .arrived = htobe64(daemon->arrived),
        .delivered = htobe64(delivered),
        .dropped = htobe64(dropped),
    };
    struct rte_mbuf *frame = port->tx_queues ? hg_buffer_of(&port->pools, &answer, sizeof answer) : NULL;
    if (frame && rte_eth_tx_burst(port->id, 0, &frame, 1) == 0)
        rte_pktmbuf_free(frame);
}

static struct daemon *daemon_of(struct hg_control *control, const struct hg_wire_ethernet *header)
{
    struct daemon *daemons = control->answerer->daemons, *daemon = daemons, *oldest = daemons;
    for (; daemon < daemons + HG_MAX_DAEMONS && memcmp(daemon->mac, header->source, HG_MAC) != 0; daemon++)
        oldest = daemon->heard_at < oldest->heard_at ? daemon : oldest;
    daemon = daemon < daemons + HG_MAX_DAEMONS ? daemon : oldest;
    memcpy(daemon->mac, header->source, HG_MAC);
    /* Only what is addressed to an input gets this far. */
    for (daemon->port = control->engine->ports; memcmp(daemon->port->mac, header->destination, HG_MAC) != 0;)
        daemon->port++;
    return daemon;
}

static bool adopt(struct hg_answerer *answerer, const struct daemon *daemon,
                  const struct hg_wire_probe *probe)
{
    const struct daemon *teacher = answerer->teacher;
    if (teacher && teacher != daemon && daemon->heard_at - teacher->heard_at < FORGET_AFTER)
        return false;
    struct hg_keying keying = {.key = probe->key, .inner = probe->inner};
    for (const struct hg_wire_prefix *sent = probe->home; sent < probe->home + probe->home_count; sent++) {
        struct hg_prefix prefix = hg_prefix_of(sent->bytes, sent->width);
        prefix.length = sent->length;
        hg_home_add(&keying.home, &prefix);
    }
    const struct hg_keying *old = &answerer->keying;
    bool changed = !teacher || keying.key != old->key || keying.inner != old->inner ||
                   keying.home.count != old->home.count ||
                   memcmp(keying.home.prefixes, old->home.prefixes, sizeof old->home.prefixes) != 0;
    answerer->teacher = daemon;
    answerer->keying = keying;
    return changed;
}

static bool take_probe(struct hg_control *control, const struct hg_wire_probe *probe, uint64_t now)
{
    struct daemon *daemon = daemon_of(control, &probe->control.ethernet);
    if (daemon->session != probe->session) {
        char text[HG_PREFIX_TEXT_SIZE];
        struct hg_prefix mac = hg_prefix_of(daemon->mac, HG_MAC);
        warnx("the daemon at %s probes this agent; its key is %s", hg_prefix_format(&mac, text),
              hg_key_names[probe->key]);
    }
    daemon->session = probe->session;
    daemon->sent = probe->sent;
    daemon->heard_at = now;
    send_answer(control, daemon, probe->control.length, now);
    return adopt(control->answerer, daemon, probe);
}

bool hg_answer(struct hg_control *control, enum hg_wire_state state, uint64_t now)
{
    struct hg_answerer *answerer = control->answerer;
    bool news = state != answerer->state, adopted = false;
    answerer->state = state;
    void *frame;
    for (unsigned i = 0; i < PROBES_READ && rte_ring_sc_dequeue(control->engine->probes, &frame) == 0; i++) {
        adopted |= take_probe(control, (const void *)hg_bytes(frame), now);
        rte_pktmbuf_free(frame);
    }

    /* An overloaded input loses probes too. Frames that still arrive show that the way is open. */
    for (struct daemon *daemon = answerer->daemons; daemon < answerer->daemons + HG_MAX_DAEMONS; daemon++) {
        if (!daemon->port || daemon->answered_at == now)
            continue;
        bool overdue = now - daemon->answered_at > 3 * HG_PROBE_INTERVAL_MS * HG_MILLISECOND / 2;
        if ((news && now - daemon->answered_at < FORGET_AFTER) ||
            (overdue && daemon->arrived != arrived_from(control, daemon)))
            send_answer(control, daemon, 0, now);
    }
    return adopted;
}
