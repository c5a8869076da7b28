#include "control/agent_health.h"

#include "control/group_table.h"
#include "wire/answerer.h"
#include "wire/prober.h"

static bool is_probed_on(const struct hg_sensor_entry *entry, const struct hg_port *port)
{
    return hg_entry_is_probed(entry) && entry->sensor.port == port->id;
}

/* Answers with the same boot come from one agent. Each group is still told of that agent's loss. */
static void count_loss_once(struct hg_sensor_table *table, const struct hg_sensor_entry *answered)
{
    HG_FOR_EACH_SENSOR (entry, table)
        if (entry != answered && hg_entry_is_probed(entry) && entry->group == answered->group &&
            entry->path.boot == answered->path.boot)
            hg_path_leave_loss_to(&entry->path, &answered->path);
}

static void take_answer(void *context, const struct hg_port *port, const struct hg_wire_answer *answer)
{
    struct hg_control *control = context;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (!is_probed_on(entry, port) ||
            memcmp(entry->sensor.config.mac, answer->control.ethernet.source, HG_MAC) != 0)
            continue;
        /* A first answer only says where the agent's count stands. */
        bool continues = answer->session == entry->path.session && answer->boot == entry->path.boot;
        hg_path_take_answer(&entry->path, answer, hg_entry_stats(&control->sensor_table, entry).delivered);
        if (continues)
            count_loss_once(&control->sensor_table, entry);
    }
}

static void send_probe(const struct hg_control *control, struct hg_sensor_entry *entry,
                       const struct hg_port *port, unsigned padded_to)
{
    const struct hg_snapshot *snapshot = control->snapshot;
    /* A removed agent's group may have gone with it. */
    if (!entry->removed)
        entry->probed_key = snapshot->groups[entry->sensor.config.group].key;
    struct hg_probe probe = {
        .agent_mac = entry->sensor.config.mac,
        .session = entry->path.session,
        .sent = hg_entry_stats(&control->sensor_table, entry).delivered,
        .key_settings = {.key = entry->probed_key,
                         .tunnel_ports = snapshot->parser.tunnel_ports.added,
                         .inner = snapshot->parser.inner,
                         .home = snapshot->parser.home},
    };
    hg_send_probe(port, control->config->ethertype, &probe, padded_to);
}

static void send_round(struct hg_control *control, const struct hg_port *port)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (!is_probed_on(entry, port))
            continue;
        unsigned lengths[2], highest_mtu = entry->sensor.config.mtu ? 0 : port->mtu;
        unsigned count = hg_path_next_round(&entry->path, highest_mtu, lengths);
        for (unsigned i = 0; i < count; i++)
            send_probe(control, entry, port, lengths[i]);
    }
}

void hg_probe_new_agents(struct hg_control *control)
{
    HG_FOR_EACH_OUTPUT (port, &control->dataplane->ports)
        HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
            if (is_probed_on(entry, port) && hg_path_is_new(&entry->path))
                send_probe(control, entry, port, 0);
}

bool hg_probe_agents(struct hg_control *control, uint64_t now)
{
    /* The caller's tick may come a little early, and a round must not slip to the next one. */
    bool due = now - control->probed_at >= (HG_PROBE_INTERVAL_MS - 5) * HG_MILLISECOND;
    HG_FOR_EACH_OUTPUT (port, &control->dataplane->ports) {
        if (port->use == HG_PORT_SENSOR)
            continue;
        hg_read_answers(port, control->config->ethertype, take_answer, control);
        if (due)
            send_round(control, port);
    }
    if (due)
        control->probed_at = now;

    bool changed = false;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        changed |= !entry->removed && hg_entry_is_probed(entry) &&
                   control->snapshot->encaps[entry->sensor.slot].mtu != hg_entry_mtu(entry);
    return changed;
}

struct hg_answerer *hg_answerer_for(const struct hg_control *control)
{
    const struct hg_dataplane *dataplane = control->dataplane;
    struct hg_answerer_conf conf = {
        .ports = &dataplane->ports, .probes = dataplane->probes, .ethertype = control->config->ethertype};
    const unsigned inputs = dataplane->ports.input_count;
    for (unsigned input = 0; input < inputs; input++) {
        for (unsigned queue = 0; queue < hg_roles_readers_of_input(&dataplane->roles, inputs); queue++) {
            unsigned reader = hg_roles_agent_reader(&dataplane->roles, inputs, input, queue);
            conf.arrived[input][queue] = &dataplane->lcore_info[reader].stats->wire;
        }
    }
    return hg_answerer_create(conf);
}

/* The other losses at an input happen before a frame counts as arrived, so the daemon knows of them. */
static uint64_t loss_after_arrival(const struct hg_control *control)
{
    const struct hg_sensor_table *table = &control->sensor_table;
    uint64_t lost = hg_sensor_table_retired_loss(table);
    for (unsigned i = 0; i < control->dataplane->roles.lcores; i++)
        lost += control->dataplane->lcore_info[i].stats->dropped[HG_DROP_QUEUE_FULL];
    lost += hg_sensor_stats_loss(&table->groups[HG_REMOVED_GROUPS].past);
    for (unsigned group = 0; group < table->group_count; group++)
        lost += hg_sensor_stats_loss(&table->groups[group].past);
    HG_FOR_EACH_SENSOR (entry, table) {
        struct hg_sensor_stats stats = hg_entry_stats_in_group(table, entry);
        struct hg_path_loss later = hg_entry_loss(table, entry);
        lost += hg_sensor_stats_loss(&stats) + (entry->removed ? 0 : later.on_wire + later.in_agent);
    }
    return lost;
}

bool hg_answer_daemons(struct hg_control *control, enum hg_wire_state state, uint64_t now)
{
    struct hg_agent_report report = {.state = state, .lost = loss_after_arrival(control)};
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        struct hg_sensor_stats stats = hg_entry_stats(&control->sensor_table, entry);
        report.delivered += stats.delivered;
        for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
            *(reason == HG_GROUP_DROP_PARKED ? &report.waiting : &report.dropped) += stats.dropped[reason];
        report.waiting += entry->removed ? hg_entry_stranded(entry) : hg_entry_queued(entry);
        report.stranded += hg_entry_stranded(entry);
    }
    return hg_answerer_poll(control->answerer, &report, now);
}
