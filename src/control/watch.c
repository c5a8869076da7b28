#include "control/watch.h"

#include <err.h>

#include <systemd/sd-daemon.h>

#include "control/agent_health.h"
#include "control/feed_server.h"
#include "control/reload.h"
#include "control/shunt_list.h"
#include "port/device_clocks.h"

#define UNREAD_TIMEOUT (200 * HG_MILLISECOND)
#define RETRY_WRITING_AFTER HG_SECOND
#define RETIRE_AFTER (500 * HG_MILLISECOND)
#define RECOVERY_HOLD_DOWN (3 * HG_PROBE_INTERVAL_MS * HG_MILLISECOND)
#define LINK_INTERVAL (100 * HG_MILLISECOND)
#define LCORE_INTERVAL (500 * HG_MILLISECOND)

/* Each of these returns why a sensor does not work, or NULL. */

static const char *stall_fault(struct hg_sensor_entry *entry, bool waiting, uint64_t position, uint64_t now)
{
    if (!waiting || position != entry->position)
        entry->unread_since = 0;
    if (waiting && !entry->unread_since)
        entry->unread_since = now;
    entry->position = position;
    return entry->unread_since && now - entry->unread_since >= UNREAD_TIMEOUT
               ? "its frames are not being read"
               : NULL;
}

static const char *ring_fault(struct hg_sensor_entry *entry, uint64_t now)
{
    bool waiting = hg_shared_ring_unread(entry->sensor.ring) != 0;
    return stall_fault(entry, waiting, hg_shared_ring_position(entry->sensor.ring), now);
}

static const char *feed_fault(struct hg_sensor_entry *entry, uint64_t now)
{
    const struct hg_feed_queue *feed = entry->sensor.feed;
    bool has_reader = feed->reader, waiting = has_reader && hg_feed_queue_unread(feed);
    const char *stalled = stall_fault(entry, waiting, feed->read, now);
    return has_reader ? stalled : "nothing reads it";
}

static const char *write_fault(struct hg_sensor_entry *entry, uint64_t now)
{
    const struct hg_io_thread *io_thread = &entry->sensor.io_thread;
    if (io_thread->failed != entry->failures)
        entry->failed_at = now;
    entry->failures = io_thread->failed;
    /* A tap refuses a runt, which says nothing about the tap. */
    bool failing =
        entry->failed_at && now - entry->failed_at < RETRY_WRITING_AFTER && io_thread->failure != EINVAL;
    return failing ? strerror(io_thread->failure) : NULL;
}

static const char *fault_of(const struct hg_control *control, struct hg_sensor_entry *entry, uint64_t now)
{
    if (entry->sensor.config.kind == HG_SENSOR_FEED)
        return feed_fault(entry, now);
    if (hg_entry_has_ring(entry)) {
        const char *unread = ring_fault(entry, now), *unwritten = write_fault(entry, now);
        return unwritten ? unwritten : unread;
    }
    if (control->link_down[entry->sensor.port])
        return "its port has no link";
    if (!hg_entry_is_probed(entry))
        return NULL;
    if (hg_path_is_silent(&entry->path))
        return "it does not answer";
    if (entry->path.state == HG_WIRE_STOPPING)
        return "it is stopping";
    return entry->path.state == HG_WIRE_READY ? NULL : "no sensor behind it is reading";
}

/* Each field says whether at least one sensor of the group is in that condition. */
struct group_health {
    /* A sensor is up if its health says so, and working if it shows no fault at this moment. */
    bool up, working;
    /* These two count only sensors that are both up and working. */
    bool answering, missing_answers;
};

static void add_to_group_health(struct group_health *group_health, const struct hg_sensor_entry *entry,
                                bool working)
{
    bool used = working && !entry->health.down;
    bool missing_answers = hg_entry_is_probed(entry) && hg_path_is_missing_answers(&entry->path);
    group_health->up |= !entry->health.down;
    group_health->working |= working;
    group_health->answering |= used && !missing_answers;
    group_health->missing_answers |= used && missing_answers;
}

/*
 * Agents behind one link fail and recover together, but are not seen to do so in the same instant. Their
 * states are therefore held until the others have had time to follow. Otherwise the last to go down, or the
 * first to come up, would get the connections of all.
 */
static bool should_hold_state(const struct group_health *group_health, uint64_t since_unreachable)
{
    return group_health->up ? group_health->missing_answers && !group_health->answering
                            : since_unreachable < RECOVERY_HOLD_DOWN;
}

static bool watch_sensors(struct hg_control *control, uint64_t now)
{
    struct group_health groups[HG_MAX_GROUPS] = {0};
    const char *faults[HG_MAX_SENSORS] = {0};
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (entry->removed)
            continue;
        faults[entry->sensor.slot] = fault_of(control, entry, now);
        add_to_group_health(&groups[entry->sensor.config.group], entry, !faults[entry->sensor.slot]);
    }
    for (unsigned group = 0; group < HG_MAX_GROUPS; group++)
        if (!groups[group].working)
            control->unreachable_at[group] = now;

    bool changed = false;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        unsigned group = entry->sensor.config.group;
        if (entry->removed || (hg_entry_is_probed(entry) &&
                               should_hold_state(&groups[group], now - control->unreachable_at[group])))
            continue;
        /* When the whole group is down, a sensor that recovers is used without the delay for flapping. */
        if (!groups[group].up)
            entry->health.failures = 0;
        const char *fault = faults[entry->sensor.slot];
        if (!hg_health_update(&entry->health, !fault, now))
            continue;
        warnx("sensor %s is %s%s", entry->sensor.config.name, fault ? "down: " : "up", fault ? fault : "");
        changed = true;
    }
    return changed;
}

static void empty_abandoned_rings(struct hg_control *control)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        struct hg_shared_ring *ring = entry->sensor.ring;
        if (entry->retired && ring && hg_entry_ops(entry)->shared && hg_shared_ring_unread(ring) &&
            !hg_readers_present(control->readers, &entry->sensor))
            hg_shared_ring_empty(ring);
    }
}

static bool has_a_reader(struct hg_control *control)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (!entry->removed && !entry->health.down &&
            (!hg_entry_ops(entry)->shared || hg_readers_present(control->readers, &entry->sensor)))
            return true;
    return false;
}

static void watch_links(struct hg_control *control, uint64_t now)
{
    const struct hg_dataplane *dataplane = control->dataplane;
    if (now - control->links_seen_at < LINK_INTERVAL)
        return;
    control->links_seen_at = now;
    HG_FOR_EACH_PORT (port, &dataplane->ports) {
        bool down = !hg_port_has_link(port);
        if (down != control->link_down[port->id])
            warnx("port %s: the link is %s", port->name, down ? "down" : "up");
        control->link_down[port->id] = down;
    }
}

/* Measures each lcore's load, and feeds systemd's watchdog only while every forwarding lcore is polling. */
static void watch_lcores(struct hg_control *control, uint64_t now)
{
    const struct hg_dataplane *dataplane = control->dataplane;
    uint64_t elapsed = now - control->lcores_seen_at;
    if (elapsed < LCORE_INTERVAL)
        return;
    control->lcores_seen_at = now;
    bool all_polling = true;
    for (unsigned i = 0; i < dataplane->roles.lcores; i++) {
        struct hg_lcore_watch *watch = &control->lcores[i];
        const struct hg_lcore_info *lcore = &dataplane->lcore_info[i];
        uint64_t polls = lcore->stats->polls, busy = lcore->stats->busy_ns;
        bool stuck = polls == watch->polls;
        if (stuck != watch->stuck)
            warnx("lcore %u %s", lcore->id, stuck ? "has stopped forwarding" : "forwards again");
        double load = (double)(busy - watch->busy) / (double)elapsed;
        *watch = (struct hg_lcore_watch){polls, busy, stuck || load > 1 ? 1 : load, stuck};
        all_polling &= !stuck;
    }
    if (all_polling)
        sd_notify(0, "WATCHDOG=1");
}

void hg_watch(struct hg_control *control)
{
    pthread_mutex_lock(&control->lock);
    uint64_t now = hg_dataplane_now(control->dataplane);
    watch_links(control, now);
    hg_device_clocks_follow(&control->dataplane->ports);
    watch_lcores(control, now);

    bool changed = hg_probe_agents(control, now);
    changed |= watch_sensors(control, now);
    changed |= hg_sensor_table_update_depth(&control->sensor_table);
    changed |= hg_shunt_list_expire(control->shunts, now);
    if (control->answerer)
        changed |= hg_answer_daemons(control, has_a_reader(control) ? HG_WIRE_READY : HG_WIRE_NOT_READY, now);
    if (changed)
        hg_publish(control);

    hg_reloader_advance(control);
    hg_free_retired_snapshots(control);
    hg_sensor_table_retire(&control->sensor_table, now - RETIRE_AFTER);
    empty_abandoned_rings(control);
    hg_feed_server_watch(control->feed_server);
    pthread_mutex_unlock(&control->lock);
}
