#include "control/watch.h"

#include <err.h>

#include <systemd/sd-daemon.h>

#include "control/agent_health.h"
#include "control/captures.h"
#include "control/connection_keeper.h"
#include "control/feed_server.h"
#include "control/reload.h"
#include "control/sensor_health.h"
#include "control/shunt_list.h"
#include "port/device_clock.h"

#define RETIRE_AFTER (500 * HG_MILLISECOND)
#define LINK_INTERVAL (100 * HG_MILLISECOND)
#define LCORE_INTERVAL (500 * HG_MILLISECOND)

static void empty_abandoned_rings(struct hg_control *control, uint64_t now)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        struct hg_sensor *sensor = &entry->sensor;
        struct hg_shared_ring *ring = sensor->ring;
        if (!entry->retired || !ring || !hg_entry_ops(entry)->shared || !hg_shared_ring_unread(ring))
            continue;
        sensor->has_reader = hg_readers_present(control->readers, sensor);
        /* A reader that no scan finds shows itself only by reading. */
        if (hg_ring_fault(sensor, now) && !sensor->has_reader) {
            sensor->watch.lost += hg_shared_ring_unread(ring);
            hg_shared_ring_empty(ring);
        }
    }
}

/* A reader that has ended may not have looked at the frames that it still held. */
static void count_reclaimed_as_lost(struct hg_control *control)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        struct hg_sensor *sensor = &entry->sensor;
        uint64_t reclaimed = sensor->ring ? sensor->ring->reclaimed : 0;
        sensor->watch.lost += reclaimed - sensor->reclaimed_counted;
        sensor->reclaimed_counted = reclaimed;
    }
}

static void watch_links(struct hg_control *control, uint64_t now)
{
    struct hg_dataplane *dataplane = control->dataplane;
    if (now - control->links_seen_at < LINK_INTERVAL)
        return;
    control->links_seen_at = now;
    HG_FOR_EACH_PORT (port, &dataplane->ports) {
        bool down = !hg_port_has_link(port);
        if (down != control->link_down[port->id])
            warnx("port %s: the link is %s", port->name, down ? "down" : "up");
        port->outages += down && !control->link_down[port->id] && port->has_had_link;
        port->has_had_link |= !down;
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
    if (all_polling && !hg_readers_deadlocked(control->readers))
        sd_notify(0, "WATCHDOG=1");
}

void hg_watch(struct hg_control *control)
{
    pthread_mutex_lock(&control->lock);
    uint64_t now = hg_dataplane_now(control->dataplane);
    watch_links(control, now);
    HG_FOR_EACH_PORT (port, &control->dataplane->ports)
        hg_port_keep_promiscuous(port);
    hg_device_clock_follow(&control->dataplane->ports);
    watch_lcores(control, now);

    bool changed = hg_probe_agents(control, now);
    changed |= hg_watch_sensors(control, now);
    changed |= hg_sensor_table_update_depth(&control->sensor_table);
    changed |= hg_connection_keeper_watch(control);
    changed |= hg_shunt_list_expire(control, now);
    if (control->answerer)
        changed |=
            hg_answer_daemons(control, hg_groups_are_read(control) ? HG_WIRE_READY : HG_WIRE_NOT_READY, now);
    if (changed)
        hg_publish(control);

    hg_reloader_advance(control);
    hg_captures_advance(control);
    hg_free_retired_snapshots(control);
    hg_sensor_table_retire(&control->sensor_table, now - RETIRE_AFTER);
    empty_abandoned_rings(control, now);
    count_reclaimed_as_lost(control);
    hg_feed_server_watch(control->feed_server);
    pthread_mutex_unlock(&control->lock);
}
