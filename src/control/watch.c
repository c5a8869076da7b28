#include "control/watch.h"

#include <err.h>

#include <systemd/sd-daemon.h>

#include "control/answerer.h"
#include "control/prober.h"
#include "control/reload.h"
#include "control/shunt_list.h"

#define LONGEST_UNREAD (200 * HG_MILLISECOND)
#define RETRY_WRITING_AFTER HG_SECOND
#define RETIRE_AFTER (500 * HG_MILLISECOND)
#define REUNION (3 * HG_PROBE_INTERVAL_MS * HG_MILLISECOND)
#define LINK_INTERVAL (100 * HG_MILLISECOND)
#define LCORE_INTERVAL (500 * HG_MILLISECOND)

/* Each of these returns why a sensor does not work, or NULL. */

static const char *ring_fault(struct hg_member *member, uint64_t now)
{
    struct hg_shared_ring *ring = member->sensor.ring;
    bool waiting = hg_shared_ring_unread(ring) != 0;
    uint64_t position = hg_shared_ring_position(ring);
    if (!waiting || position != member->position)
        member->unread_since = 0;
    if (waiting && !member->unread_since)
        member->unread_since = now;
    member->position = position;
    return member->unread_since && now - member->unread_since >= LONGEST_UNREAD
               ? "its frames are not being read"
               : NULL;
}

static const char *relay_fault(struct hg_member *member, uint64_t now)
{
    const struct hg_relay *relay = &member->sensor.relay;
    if (relay->failed != member->failures)
        member->failed_at = now;
    member->failures = relay->failed;
    /* A tap refuses a runt, which says nothing about the tap. */
    bool failing =
        member->failed_at && now - member->failed_at < RETRY_WRITING_AFTER && relay->failure != EINVAL;
    return failing ? strerror(relay->failure) : NULL;
}

static const char *fault_of(const struct hg_control *control, struct hg_member *member, uint64_t now)
{
    if (hg_member_ops(member)->open) {
        const char *unread = ring_fault(member, now), *unwritten = relay_fault(member, now);
        return unwritten ? unwritten : unread;
    }
    if (control->link_down[member->sensor.port])
        return "its port has no link";
    if (!hg_member_is_probed(member))
        return NULL;
    if (hg_path_is_silent(&member->path))
        return "it does not answer";
    if (member->path.state == HG_WIRE_STOPPING)
        return "it is stopping";
    return member->path.state == HG_WIRE_READY ? NULL : "no sensor behind it is reading";
}

/* What a group has, at least one of. */
struct outlook {
    bool up, working;
    bool steady, fading; /* of those that are up and work */
};

static void look_at(struct outlook *outlook, const struct hg_member *member, bool working)
{
    bool used = working && !member->standing.down;
    bool fading = hg_member_is_probed(member) && hg_path_is_fading(&member->path);
    outlook->up |= !member->standing.down;
    outlook->working |= working;
    outlook->steady |= used && !fading;
    outlook->fading |= used && fading;
}

/*
 * Agents fall and return with their common link, but not in the same instant. Unless the first waits for the
 * others, the last to fall or the first to return gets all their connections.
 */
static bool awaits_others(const struct outlook *outlook, uint64_t since_unreachable)
{
    return outlook->up ? outlook->fading && !outlook->steady : since_unreachable < REUNION;
}

static bool watch_sensors(struct hg_control *control, uint64_t now)
{
    struct outlook outlooks[HG_MAX_GROUPS] = {0};
    const char *faults[HG_MAX_SENSORS] = {0};
    HG_FOR_EACH_MEMBER (member, &control->roster) {
        if (member->removed)
            continue;
        faults[member->sensor.slot] = fault_of(control, member, now);
        look_at(&outlooks[member->sensor.config.group], member, !faults[member->sensor.slot]);
    }
    for (unsigned group = 0; group < HG_MAX_GROUPS; group++)
        if (!outlooks[group].working)
            control->unreachable_at[group] = now;

    bool changed = false;
    HG_FOR_EACH_MEMBER (member, &control->roster) {
        unsigned group = member->sensor.config.group;
        if (member->removed || (hg_member_is_probed(member) &&
                                awaits_others(&outlooks[group], now - control->unreachable_at[group])))
            continue;
        /* With no other to turn to, there is no point in making it wait. */
        if (!outlooks[group].up)
            member->standing.falls = 0;
        const char *fault = faults[member->sensor.slot];
        if (!hg_standing_update(&member->standing, !fault, now))
            continue;
        warnx("sensor %s is %s%s", member->sensor.config.name, fault ? "down: " : "up", fault ? fault : "");
        changed = true;
    }
    return changed;
}

static void empty_abandoned_rings(struct hg_control *control)
{
    HG_FOR_EACH_MEMBER (member, &control->roster) {
        struct hg_shared_ring *ring = member->sensor.ring;
        if (member->retired && ring && hg_member_ops(member)->shared && hg_shared_ring_unread(ring) &&
            !hg_readers_present(control->readers, ring))
            hg_shared_ring_empty(ring);
    }
}

static bool has_a_reader(struct hg_control *control)
{
    HG_FOR_EACH_MEMBER (member, &control->roster)
        if (!member->removed && !member->standing.down &&
            (!hg_member_ops(member)->shared || hg_readers_present(control->readers, member->sensor.ring)))
            return true;
    return false;
}

static void watch_links(struct hg_control *control, uint64_t now)
{
    const struct hg_engine *engine = control->engine;
    if (now - control->links_seen_at < LINK_INTERVAL)
        return;
    control->links_seen_at = now;
    for (const struct hg_port *port = engine->ports; port < engine->ports + engine->port_count; port++) {
        bool down = !hg_port_has_link(port);
        if (down != control->link_down[port->id])
            warnx("port %s: the link is %s", port->name, down ? "down" : "up");
        control->link_down[port->id] = down;
    }
}

/* systemd's watchdog hears from us only while every forwarding lcore goes round. */
static void watch_lcores(struct hg_control *control, uint64_t now)
{
    const struct hg_crew *crew = &control->engine->crew;
    uint64_t elapsed = now - control->lcores_seen_at;
    if (elapsed < LCORE_INTERVAL)
        return;
    control->lcores_seen_at = now;
    bool all_going = true;
    for (unsigned i = 0; i < crew->plan.lcores; i++) {
        struct hg_lcore_watch *watch = &control->lcores[i];
        struct hg_pulse pulse = crew->lcores[i]->pulse;
        bool stuck = pulse.polls == watch->polls;
        if (stuck != watch->stuck)
            warnx("lcore %u %s", crew->lcores[i]->id, stuck ? "has stopped forwarding" : "forwards again");
        double load = (double)(pulse.busy - watch->busy) / (double)elapsed;
        *watch = (struct hg_lcore_watch){pulse.polls, pulse.busy, stuck || load > 1 ? 1 : load, stuck};
        all_going &= !stuck;
    }
    if (all_going)
        sd_notify(0, "WATCHDOG=1");
}

void hg_watch(struct hg_control *control)
{
    pthread_mutex_lock(&control->lock);
    uint64_t now = hg_engine_now(control->engine);
    watch_links(control, now);
    watch_lcores(control, now);

    bool changed = hg_probe(control, now);
    changed |= watch_sensors(control, now);
    changed |= hg_roster_share_out(&control->roster);
    changed |= hg_shunt_list_expire(control->shunts, now);
    if (control->answerer)
        changed |= hg_answer(control, has_a_reader(control) ? HG_WIRE_READY : HG_WIRE_NOT_READY, now);
    if (changed)
        hg_publish(control);

    hg_reloader_advance(control);
    hg_free_retired_snapshots(control);
    hg_roster_retire(&control->roster, now - RETIRE_AFTER);
    empty_abandoned_rings(control);
    pthread_mutex_unlock(&control->lock);
}
