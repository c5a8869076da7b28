#include "control/ledger.h"

#include <stdlib.h>

#include "config/options.h"
#include "control/connection_keeper.h"
#include "control/control.h"
#include "control/group_table.h"
#include "control/shunt_list.h"
#include "control/state.h"
#include "control/unseen.h"
#include "history/writer.h"
#include "port/counters.h"
#include "port/notices.h"
#include "secondary/stopped.h"

#define NAME_OF(constant, name, is_loss) name,
static const char *const input_drops[] = {HG_INPUT_DROPS(NAME_OF)};
static const char *const group_drops[] = {HG_GROUP_DROPS(NAME_OF)};

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new_nocheck(object, name, json_integer((json_int_t)count));
}

static json_t *drops_json(const char *const names[], const uint64_t counts[], unsigned first, unsigned end)
{
    json_t *object = json_object();
    for (unsigned reason = first; reason < end; reason++)
        set_count(object, names[reason], counts[reason]);
    return object;
}

static json_t *port_json(const struct hg_control *control, const struct hg_port *port)
{
    char text[HG_PREFIX_TEXT_SIZE];
    struct hg_prefix mac = hg_prefix_of(port->mac, HG_MAC);
    return json_pack("{so si ss ss}", "name", hg_json_text(port->name), "port", port->id, "mac",
                     hg_prefix_format(&mac, text), "link", control->link_down[port->id] ? "down" : "up");
}

static uint64_t received_on(const struct hg_dataplane *dataplane, unsigned input)
{
    uint64_t received = 0;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        received += dataplane->lcore_info[i].stats->received[input];
    return received;
}

static void add_spread(json_t *object, const struct hg_port *input)
{
    char *limit = hg_port_spread_limit(input);
    if (input->is_hardware)
        set_count(object, "nic_queues", input->rx_queues);
    if (limit)
        json_object_set_new(object, "spread_limit", json_string(limit));
    free(limit);
}

static void add_ports(json_t *ledger, const struct hg_control *control)
{
    struct hg_dataplane *dataplane = control->dataplane;
    json_t *inputs = json_array(), *outputs = json_array();
    uint64_t all_received = 0, all_missed = 0;
    for (unsigned i = 0; i < dataplane->ports.count; i++) {
        struct hg_port *port = &dataplane->ports.all[i];
        json_t *object = port_json(control, port);
        json_array_append_new(i < dataplane->ports.input_count ? inputs : outputs, object);
        if (i >= dataplane->ports.input_count)
            continue;
        struct hg_port_counts counts = hg_port_read_counts(port);
        uint64_t received = received_on(dataplane, i);
        set_count(object, "received", received);
        set_count(object, "bytes", counts.bytes);
        set_count(object, "missed", counts.missed);
        set_count(object, "outages", port->outages);
        add_spread(object, port);
        if (hg_port_hides_loss(port))
            json_object_set_new(object, "hides_loss", json_true());
        all_received += received;
        all_missed += counts.missed;
    }
    set_count(ledger, "received", all_received);
    set_count(ledger, "missed", all_missed);
    json_object_set_new(ledger, "inputs", inputs);
    json_object_set_new(ledger, "outputs", outputs);
}

static void add_input_drops(json_t *ledger, const struct hg_dataplane *dataplane)
{
    uint64_t dropped[HG_INPUT_DROP_COUNT] = {0};
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        for (unsigned reason = 0; reason < HG_INPUT_DROP_COUNT; reason++)
            dropped[reason] += dataplane->lcore_info[i].stats->dropped[reason];
    json_object_set_new(ledger, "dropped", drops_json(input_drops, dropped, 0, HG_INPUT_DROP_COUNT));
}

static void add_kind_specific_counts(json_t *object, const struct hg_sensor_entry *entry,
                                     const struct hg_sensor_stats *stats)
{
    const struct hg_shared_ring *ring = entry->sensor.ring;
    const struct hg_path *path = &entry->path;
    if (hg_entry_ops(entry)->open)
        set_count(object, "queued", hg_entry_queued(entry));
    if (hg_entry_has_ring(entry)) {
        set_count(object, "lent", hg_shared_ring_lent(ring));
        set_count(object, "reclaimed", ring->reclaimed);
    }
    if (entry->sensor.config.kind == HG_SENSOR_PCAP) {
        char *file = hg_capture_files_path(&entry->sensor.files);
        json_object_set_new(object, "file", hg_json_text(file));
        free(file);
    }
    if (entry->sensor.config.kind == HG_SENSOR_AGENT)
        set_count(object, "mtu", hg_entry_mtu(entry));
    if (hg_entry_is_probed(entry)) {
        set_count(object, "sent", stats->delivered + entry->before_group.delivered);
        set_count(object, "arrived", path->arrived_earlier + path->arrived);
        set_count(object, "agent_delivered", path->agent_delivered);
        set_count(object, "agent_dropped", path->agent_dropped);
    }
}

/* Whether the sensor's receiver or reader can drop frames without telling headgate. */
static bool hides_loss(const struct hg_sensor_entry *entry)
{
    return hg_entry_ops(entry)->open ? entry->sensor.config.kind == HG_SENSOR_TAP
                                     : !hg_entry_is_probed(entry);
}

static json_t *sensor_json(const struct hg_control *control, const struct hg_sensor_entry *entry,
                           const struct hg_sensor_stats *stats)
{
    const struct hg_sensor_config *config = &entry->sensor.config;
    const struct hg_dataplane *dataplane = control->dataplane;
    json_t *object = json_pack("{so so ss so si ss}", "name", hg_json_text(config->name), "identity",
                               hg_json_text(config->identity), "kind", hg_sensor_kind_names[config->kind],
                               "group", hg_json_text(control->config->groups[config->group].name), "weight",
                               config->weight, "state", hg_entry_state(entry));
    uint64_t connections = hg_connection_keeper_unseen(control, entry->sensor.slot);
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        connections += dataplane->lcore_info[i].stats->flows.connections[entry->sensor.slot];
    set_count(object, "delivered", stats->delivered);
    set_count(object, "bytes", stats->bytes);
    set_count(object, "shunted_bytes", stats->shunted_bytes);
    set_count(object, "connections", connections);
    json_object_set_new(
        object, "dropped",
        drops_json(group_drops, stats->dropped, HG_GROUP_DROP_RULE + 1, HG_GROUP_DROP_RETIRED));
    add_kind_specific_counts(object, entry, stats);
    struct hg_path_loss loss = hg_entry_loss(&control->sensor_table, entry);
    if (hg_entry_is_probed(entry) || hg_entry_ops(entry)->open || loss.on_wire)
        set_count(object, "lost", loss.on_wire);
    if (hg_entry_is_probed(entry) || loss.in_agent)
        set_count(object, "agent_lost", loss.in_agent);
    if (hg_entry_is_probed(entry) || hg_entry_ops(entry)->open)
        set_count(object, "stranded", hg_entry_stranded(entry));
    if (hides_loss(entry))
        json_object_set_new(object, "hides_loss", json_true());
    return object;
}

static json_t *group_json(const struct hg_control *control, unsigned group, const struct hg_sensor_stats *sum)
{
    const struct hg_group *live = &control->snapshot->groups[group];
    return json_pack("{ss ss sI so}", "key", hg_key_names[live->key], "placement",
                     hg_placement_names[live->balanced ? HG_PLACE_BALANCED : HG_PLACE_HASH], "shunted_bytes",
                     (json_int_t)sum->shunted_bytes, "dropped",
                     drops_json(group_drops, sum->dropped, 0, HG_GROUP_DROP_COUNT));
}

static void add_sensors_and_groups(json_t *ledger, struct hg_control *control)
{
    struct hg_sensor_table *sensor_table = &control->sensor_table;
    json_t *sensors = json_array(), *groups = json_object();
    struct hg_group_sums sums;
    hg_groups_add_up(sensor_table, &sums);
    HG_FOR_EACH_SENSOR (entry, sensor_table)
        if (!entry->removed)
            json_array_append_new(sensors, sensor_json(control, entry, &sums.sensors[entry->sensor.slot]));
    for (unsigned group = 0; group < control->config->group_count; group++)
        json_object_set_new(groups, control->config->groups[group].name,
                            group_json(control, group, &sums.groups[group]));
    json_object_set_new(ledger, "groups", groups);
    json_object_set_new(ledger, "sensors", sensors);
    set_count(ledger, "retired_lost",
              hg_sensor_table_retired_loss(sensor_table) +
                  hg_sensor_stats_loss(&sums.groups[HG_REMOVED_GROUPS]));
    uint64_t stranded = 0;
    HG_FOR_EACH_SENSOR (entry, sensor_table)
        stranded += hg_entry_stranded(entry);
    set_count(ledger, "stranded", stranded);
}

static void add_lcores(json_t *ledger, const struct hg_control *control)
{
    const struct hg_dataplane *dataplane = control->dataplane;
    json_t *lcores = json_array();
    uint64_t all_handed_over = 0;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        const struct hg_lcore_info *lcore = &dataplane->lcore_info[i];
        json_t *object = json_pack(
            "{si ss sf sf sI ss}", "id", lcore->id, "role", hg_roles_name(&dataplane->roles, i), "busy",
            control->lcores[i].load, "busy_seconds", (double)lcore->stats->busy_ns / HG_SECOND, "packets",
            (json_int_t)lcore->stats->packets, "idle", lcore->spins ? "spin" : "sleep");
        uint64_t received = 0, handed_over = lcore->stats->handed_over;
        for (unsigned input = 0; input < dataplane->ports.input_count; input++)
            received += lcore->stats->received[input];
        set_count(object, "received", received);
        set_count(object, "handed_over", handed_over);
        json_array_append_new(lcores, object);
        all_handed_over += handed_over;
    }
    set_count(ledger, "handed_over", all_handed_over);
    json_object_set_new(ledger, "lcores", lcores);
}

static void add_count(json_t *object, const char *name, uint64_t count)
{
    set_count(object, name, (uint64_t)json_integer_value(json_object_get(object, name)) + count);
}

static void add_flows_and_fragments(json_t *ledger, const struct hg_dataplane *dataplane)
{
    json_t *flows = json_object(), *fragments = json_object();
    /* Connections are counted by sweeping the table. The census is how many sweeps every worker has done. */
    uint64_t census = UINT64_MAX;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        const struct hg_lcore_stats *stats = dataplane->lcore_info[i].stats;
        const struct hg_flow_stats *counts = &stats->flows;
        uint32_t affinities = counts->affinities, active = counts->active;
        add_count(flows, "capacity", counts->capacity);
        add_count(flows, "active", active - RTE_MIN(affinities, active));
        add_count(flows, "created", counts->created);
        add_count(flows, "evicted", counts->evicted);
        add_count(flows, "moved", stats->moved);
        add_count(flows, "untracked", counts->untracked);
        add_count(fragments, "held", stats->fragments.held);
        add_count(fragments, "unmatched", stats->fragments.unmatched);
        if (hg_roles_is_worker(&dataplane->roles, i))
            census = RTE_MIN(census, counts->sweeps);
    }
    set_count(flows, "census", census);
    json_object_set_new(ledger, "flows", flows);
    json_object_set_new(ledger, "fragments", fragments);
}

static void add_unseen(json_t *ledger, const struct hg_dataplane *dataplane)
{
    const struct hg_unseen_stats *lcores[RTE_MAX_LCORE];
    for (unsigned i = 0; i < dataplane->roles.lcores; i++)
        lcores[i] = &dataplane->lcore_info[i].stats->unseen;
    json_object_set_new(ledger, "unseen", hg_unseen_json(lcores, dataplane->roles.lcores));
}

static void add_order(json_t *ledger, const struct hg_dataplane *dataplane)
{
    json_t *order = json_object();
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        add_count(order, "waited", dataplane->lcore_info[i].stats->order.waited);
        add_count(order, "gave_up", dataplane->lcore_info[i].stats->order.gave_up);
    }
    json_object_set_new(ledger, "order", order);
}

static void add_buffers(json_t *ledger, const struct hg_dataplane *dataplane)
{
    json_t *buffers = json_object();
    for (const struct hg_pools *pools = dataplane->pools; pools < dataplane->pools + dataplane->pool_count;
         pools++) {
        add_count(buffers, "total", pools->plain->size);
        add_count(buffers, "in_use", rte_mempool_in_use_count(pools->plain));
        add_count(buffers, "jumbo_total", pools->jumbo->size);
        add_count(buffers, "jumbo_in_use", rte_mempool_in_use_count(pools->jumbo));
    }
    json_object_set_new(ledger, "buffers", buffers);
}

static json_t *build_ledger(struct hg_control *control)
{
    const struct hg_dataplane *dataplane = control->dataplane;
    json_t *ledger =
        json_pack("{ss ss ss sf}", "program", hg_program_names[control->answerer ? HG_AGENT : HG_DAEMON],
                  "version", HG_VERSION, "mode", dataplane->roles.pipeline ? "pipeline" : "parallel",
                  "uptime", (double)(hg_dataplane_now(dataplane) - control->started_at) / HG_SECOND);
    add_ports(ledger, control);
    add_input_drops(ledger, dataplane);
    add_sensors_and_groups(ledger, control);
    add_lcores(ledger, control);
    add_flows_and_fragments(ledger, dataplane);
    add_unseen(ledger, dataplane);
    add_order(ledger, dataplane);
    add_buffers(ledger, dataplane);
    json_object_set_new(
        ledger, "shunts",
        json_pack("{si si}", "active", hg_shunt_list_count(control->shunts), "capacity", HG_MAX_SHUNTS));
    json_object_set_new(ledger, "stopped_readers", hg_stopped_readers());
    json_object_set_new(ledger, "dpdk_locked", json_boolean(hg_readers_blocked(control->readers)));
    if (hg_state_fault(control->state))
        json_object_set_new(ledger, "state_fault", hg_json_text(hg_state_fault(control->state)));
    if (control->history)
        json_object_set_new(ledger, "history", hg_history_stats(control->history));
    json_object_set_new(ledger, "reloads",
                        json_pack("{sI sI}", "done", (json_int_t)control->reloads_done, "failed",
                                  (json_int_t)control->reloads_failed));
    return ledger;
}

json_t *hg_ledger(void *context)
{
    struct hg_control *control = context;
    pthread_mutex_lock(&control->lock);
    json_t *ledger = control->closed ? json_object() : build_ledger(control);
    pthread_mutex_unlock(&control->lock);
    return ledger;
}
