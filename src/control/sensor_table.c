#include "control/sensor_table.h"

#include <unistd.h>

#include "control/dataplane_builder.h"
#include "control/group_table.h"
#include "datapath/buffer_budget.h"

#define CLOSE_TIMEOUT (5 * HG_SECOND)
/* Waiting blocks the probes, so this is less than it takes for an agent to count as silent. */
#define REOPEN_TIMEOUT (200 * HG_MILLISECOND)
#define MIN_QUEUE_DEPTH 128u

static struct hg_sensor_stats slot_stats(const struct hg_sensor_table *table,
                                         const struct hg_sensor_entry *entry)
{
    const struct hg_io_thread *io_thread = &entry->sensor.io_thread;
    struct hg_sensor_stats stats = hg_dataplane_sensor_stats(table->dataplane, entry->sensor.slot);
    if (hg_entry_has_ring(entry) && !hg_entry_ops(entry)->shared) {
        stats.delivered = io_thread->written;
        stats.bytes = io_thread->written_bytes;
        stats.dropped[HG_GROUP_DROP_SEND_FAILED] += io_thread->failed;
    }
    return stats;
}

struct hg_sensor_stats hg_entry_stats(const struct hg_sensor_table *table,
                                      const struct hg_sensor_entry *entry)
{
    struct hg_sensor_stats stats = slot_stats(table, entry);
    hg_sensor_stats_add(&stats, &entry->baseline, -1);
    return stats;
}

uint64_t hg_entry_queued(const struct hg_sensor_entry *entry)
{
    if (entry->sensor.feed)
        return hg_feed_queue_unread(entry->sensor.feed);
    return entry->sensor.ring ? rte_ring_count(entry->sensor.ring->ring) : 0;
}

uint64_t hg_entry_stranded(const struct hg_sensor_entry *entry)
{
    /* All that waits in a silent agent counts as lost already. */
    if (hg_entry_is_probed(entry))
        return hg_path_is_silent(&entry->path) ? 0 : entry->path.agent_stranded;
    return entry->health.down || entry->retired ? hg_entry_queued(entry) : 0;
}

struct hg_path_loss hg_entry_loss(const struct hg_sensor_table *table, const struct hg_sensor_entry *entry)
{
    if (hg_entry_is_probed(entry))
        return hg_path_loss(&entry->path, hg_entry_stats(table, entry).delivered);
    return (struct hg_path_loss){entry->path.lost + entry->sensor.watch.lost, entry->path.agent_lost};
}

static uint64_t all_loss(const struct hg_sensor_table *table, const struct hg_sensor_entry *entry)
{
    struct hg_path_loss loss = hg_entry_loss(table, entry);
    return loss.on_wire + loss.in_agent;
}

uint64_t hg_sensor_table_retired_loss(const struct hg_sensor_table *table)
{
    uint64_t lost = table->past_lost;
    HG_FOR_EACH_SENSOR (entry, table)
        lost += entry->removed ? all_loss(table, entry) : 0;
    return lost;
}

/* An agent that is no longer probed can confirm nothing, so what counts as lost now stays so. */
static void make_loss_final(const struct hg_sensor_table *table, struct hg_sensor_entry *entry)
{
    if (!hg_entry_is_probed(entry))
        return;
    hg_path_stop_waiting(&entry->path);
    struct hg_path_loss loss = hg_entry_loss(table, entry);
    entry->path.lost = loss.on_wire;
    entry->path.agent_lost = loss.in_agent + hg_entry_stranded(entry);
    entry->path.agent_waiting = entry->path.agent_stranded = 0;
}

const char *hg_entry_state(const struct hg_sensor_entry *entry)
{
    return entry->health.down ? "down" : entry->draining ? "draining" : "up";
}

static struct hg_sensor_entry *find_by_identity(struct hg_sensor_table *table, const char *identity)
{
    HG_FOR_EACH_SENSOR (entry, table)
        if (strcmp(entry->sensor.config.identity, identity) == 0)
            return entry;
    return NULL;
}

/*
 * Returns an unused slot, or else the longest retired one that can be reused, or NULL. A slot with a shared
 * ring is never reused, since a reader may keep a pointer to it. A slot with a private ring cannot go to a
 * sensor that needs a shared one.
 */
static struct hg_sensor_entry *find_free_slot(struct hg_sensor_table *table,
                                              const struct hg_sensor_config *config, const bool wanted[])
{
    if (table->slots < HG_MAX_SENSORS) {
        struct hg_sensor_entry *entry = &table->entries[table->slots];
        entry->sensor.slot = (uint8_t)table->slots++;
        entry->removed = entry->retired = true;
        entry->group = HG_REMOVED_GROUPS;
        return entry;
    }
    struct hg_sensor_entry *oldest = NULL;
    HG_FOR_EACH_SENSOR (entry, table) {
        bool ring_in_way =
            entry->sensor.ring && (hg_entry_ops(entry)->shared || hg_sensor_ops(config->kind)->shared);
        if (entry->retired && !wanted[entry->sensor.slot] && !ring_in_way &&
            (!oldest || entry->removed_at < oldest->removed_at))
            oldest = entry;
    }
    return oldest;
}

/* Returns the port that a sensor is fed out of, or NULL if that is not open. */
static const struct hg_port *port_of(const struct hg_sensor_table *table, const struct hg_config *config,
                                     const struct hg_sensor_config *sensor)
{
    const char *name = sensor->kind == HG_SENSOR_PORT ? sensor->target
                       : *sensor->output              ? sensor->output
                                                      : config->outputs.items[0];
    const struct hg_port *port = hg_port_table_find(&table->dataplane->ports, name);
    return port && hg_port_is_output(port) ? port : NULL;
}

static void route_to_port(struct hg_sensor_entry *entry, const struct hg_config *config,
                          const struct hg_port *port)
{
    struct hg_sensor *sensor = &entry->sensor;
    if (!entry->is_new && sensor->port != port->id)
        hg_path_reroute(&entry->path);
    sensor->port = port->id;
    sensor->ethertype = config->ethertype;
    memcpy(sensor->port_mac, port->mac, sizeof sensor->port_mac);
}

/* The kernel takes a moment to remove a tap. Returns false if the sensor's thread has still not ended. */
static bool finish_closing(struct hg_sensor_table *table, struct hg_sensor_entry *entry)
{
    uint64_t deadline = hg_dataplane_now(table->dataplane) + REOPEN_TIMEOUT;
    while (!hg_io_thread_stop(&entry->sensor.io_thread) && hg_dataplane_now(table->dataplane) < deadline)
        usleep(1000);
    return !entry->sensor.io_thread.running;
}

/*
 * Puts the sensor in a free slot, and opens it unless it is still open. The entry stays marked as
 * removed until commit_sensors.
 */
static int fill_slot(struct hg_sensor_table *table, struct hg_sensor_entry *entry,
                     const struct hg_sensor_config *sensor, struct hg_error *error)
{
    hg_entry_join_group(table, entry, entry->group);
    make_loss_final(table, entry);
    table->past_lost += all_loss(table, entry);

    entry->sensor.config = *sensor;
    entry->sensor.socket = table->dataplane->ports.all[0].socket;
    entry->baseline = slot_stats(table, entry);
    entry->baseline.dropped[HG_GROUP_DROP_PARKED] = 0;
    entry->before_group = (struct hg_sensor_stats){0};
    entry->health = (struct hg_health){0};
    entry->draining = false;
    entry->is_new = true;
    entry->awaited = !table->dataplane->running;
    entry->on_trial = false;
    entry->sensor.watch = (struct hg_sensor_watch){0};
    hg_path_init(&entry->path);

    if (!hg_entry_ops(entry)->open) {
        /* Snapshots name a port for every slot, even if this reload fails before the right one is set. */
        entry->sensor.port = table->dataplane->ports.all[table->dataplane->ports.input_count].id;
        return 0;
    }
    if (entry->sensor.io_thread.stopping && !finish_closing(table, entry))
        return hg_fail(error, "it is still being closed; reload again in a moment");
    if (sensor->kind == HG_SENSOR_FEED && !entry->sensor.feed)
        entry->sensor.feed = hg_feed_reserve_take(&table->feed_reserve, sensor->feed_size);
    return entry->sensor.io_thread.running ? 0 : hg_entry_ops(entry)->open(&entry->sensor, error);
}

static void commit_sensors(struct hg_sensor_table *table, const struct hg_config *config,
                           struct hg_sensor_entry *const chosen[], const bool wanted[])
{
    hg_groups_apply(table, config);
    for (unsigned i = 0; i < config->sensor_count; i++)
        if (chosen[i]->group != config->sensors[i].group)
            hg_entry_join_group(table, chosen[i], config->sensors[i].group);
    HG_FOR_EACH_SENSOR (entry, table) {
        if (!entry->removed && !wanted[entry->sensor.slot])
            entry->removed_at = hg_dataplane_now(table->dataplane);
        entry->removed = !wanted[entry->sensor.slot];
        entry->retired &= entry->removed;
    }
    for (unsigned i = 0; i < config->sensor_count; i++) {
        if (!config->sensors[i].health)
            make_loss_final(table, chosen[i]);
        chosen[i]->sensor.config = config->sensors[i];
        if (!hg_entry_ops(chosen[i])->open)
            route_to_port(chosen[i], config, port_of(table, config, &config->sensors[i]));
        if (hg_entry_ops(chosen[i])->configure)
            hg_entry_ops(chosen[i])->configure(&chosen[i]->sensor);
    }
}

/* After a failure, closes the sensors that were opened for the new configuration. */
static void close_new_sensors(struct hg_sensor_entry *const chosen[], unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (!chosen[i]->retired || !chosen[i]->sensor.io_thread.running)
            continue;
        while (!hg_io_thread_stop(&chosen[i]->sensor.io_thread))
            usleep(100);
        if (hg_entry_ops(chosen[i])->undo)
            hg_entry_ops(chosen[i])->undo(&chosen[i]->sensor);
    }
}

int hg_sensor_table_apply(struct hg_sensor_table *table, const struct hg_config *config,
                          struct hg_error *error)
{
    unsigned depth = hg_budget_queue_depth(table->dataplane, hg_sensor_rings_of(config), error);
    if (!depth)
        return -1;
    for (const struct hg_sensor_config *sensor = config->sensors;
         sensor < config->sensors + config->sensor_count; sensor++)
        if (!hg_sensor_ops(sensor->kind)->open && !port_of(table, config, sensor))
            return hg_refuse(error, "sensor %s: its port is not open for sending, which needs a restart",
                             sensor->identity);
    struct hg_sensor_entry *chosen[HG_MAX_SENSORS];
    bool wanted[HG_MAX_SENSORS] = {0};
    for (unsigned i = 0; i < config->sensor_count; i++)
        if ((chosen[i] = find_by_identity(table, config->sensors[i].identity)))
            wanted[chosen[i]->sensor.slot] = true;

    for (unsigned i = 0; i < config->sensor_count; i++) {
        const struct hg_sensor_config *sensor = &config->sensors[i];
        if (!chosen[i] && !(chosen[i] = find_free_slot(table, sensor, wanted)))
            hg_error_set(
                error, HG_BAD_USAGE,
                "there is room for %d sensors, with rings that were removed and sensors that are being "
                "removed; remove first and add in another reload, or restart",
                HG_MAX_SENSORS);
        if (chosen[i])
            chosen[i]->sensor.may_open_later = !table->dataplane->running && config->sensor_count > 1;
        if (!chosen[i] || (chosen[i]->removed && fill_slot(table, chosen[i], sensor, error))) {
            close_new_sensors(chosen, i);
            return hg_error_locate(error, "sensor %s", sensor->identity);
        }
        wanted[chosen[i]->sensor.slot] = true;
    }
    commit_sensors(table, config, chosen, wanted);
    table->full_depth = depth;
    hg_sensor_table_update_depth(table);
    return 0;
}

bool hg_sensor_table_update_depth(struct hg_sensor_table *table)
{
    unsigned spare = table->dataplane->buffers_for_queues, queues = spare / table->full_depth;
    HG_FOR_EACH_SENSOR (entry, table) {
        unsigned held = entry->sensor.ring ? entry->sensor.ring->admission.load : 0;
        if (held <= (entry->removed ? 0 : table->full_depth + HG_BURST))
            continue;
        spare -= RTE_MIN(held, spare);
        queues -= !entry->removed && queues > 1;
    }
    unsigned before = table->depth, left = RTE_MAX(spare / queues, MIN_QUEUE_DEPTH);
    table->depth = RTE_MIN(left, table->full_depth);
    return table->depth != before;
}

bool hg_sensor_table_retire(struct hg_sensor_table *table, uint64_t removed_before)
{
    bool all = true;
    HG_FOR_EACH_SENSOR (entry, table) {
        if (!entry->removed || entry->retired)
            continue;
        if (entry->removed_at < removed_before &&
            hg_dataplane_has_passed(table->dataplane, table->published) &&
            hg_io_thread_stop(&entry->sensor.io_thread)) {
            make_loss_final(table, entry);
            entry->retired = true;
        }
        all &= entry->retired;
    }
    return all;
}

bool hg_sensor_table_close(struct hg_sensor_table *table)
{
    HG_FOR_EACH_SENSOR (entry, table)
        entry->removed = true;
    uint64_t deadline = hg_dataplane_now(table->dataplane) + CLOSE_TIMEOUT;
    while (!hg_sensor_table_retire(table, UINT64_MAX)) {
        if (hg_dataplane_now(table->dataplane) > deadline)
            return false;
        usleep(1000);
    }
    return true;
}

unsigned hg_sensor_table_find(struct hg_sensor_table *table, const char *name,
                              struct hg_sensor_entry *found[HG_MAX_SENSORS], struct hg_error *error)
{
    const char *names[HG_MAX_SENSORS];
    unsigned count = 0, present = 0;
    HG_FOR_EACH_SENSOR (entry, table) {
        const struct hg_sensor_config *config = &entry->sensor.config;
        if (entry->removed)
            continue;
        names[present++] = config->name;
        if (strcmp(name, config->name) == 0 || strcmp(name, config->identity) == 0) {
            found[0] = entry;
            return 1;
        }
        size_t kind = strlen(hg_sensor_kind_names[config->kind]) + 1;
        bool with_kind = strncmp(name, config->identity, kind) == 0;
        if (strcmp(name, config->family) == 0 || (with_kind && strcmp(name + kind, config->family) == 0))
            found[count++] = entry;
    }
    const char *meant = count ? NULL : hg_nearest(name, names, present);
    if (meant)
        hg_error_set(error, HG_BAD_USAGE,
                     "there is no sensor '%.100s'; did you mean '%s'? status lists them all", name, meant);
    else if (!count)
        hg_error_set(error, HG_BAD_USAGE, "there is no sensor '%.100s'; status lists them all", name);
    return count;
}
