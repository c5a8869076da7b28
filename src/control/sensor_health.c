#include "control/sensor_health.h"

#include <err.h>

#include "control/group_table.h"
#include "control/incidents.h"

#define RECOVERY_HOLD_DOWN (3 * HG_PROBE_INTERVAL_MS * HG_MILLISECOND)

static const char *agent_fault(const struct hg_sensor_entry *entry)
{
    if (hg_path_is_silent(&entry->path) || (entry->health.down && !entry->path.boot))
        return "it does not answer";
    if (entry->path.state == HG_WIRE_STOPPING)
        return "it is stopping";
    return entry->path.state == HG_WIRE_READY ? NULL : "no sensor behind it is reading, in one of its groups";
}

/* Returns why the sensor does not work, or NULL. */
static const char *fault_of(const struct hg_control *control, struct hg_sensor_entry *entry, uint64_t now)
{
    const struct hg_sensor_ops *ops = hg_entry_ops(entry);
    if (ops->shared)
        entry->sensor.has_reader = hg_readers_present(control->readers, &entry->sensor);
    if (ops->fault)
        return ops->fault(&entry->sensor, now);
    if (control->link_down[entry->sensor.port])
        return "its port has no link";
    return hg_entry_is_probed(entry) ? agent_fault(entry) : NULL;
}

/* If all of a Suricata pauses, a thread that has no frames just then must not get the others' connections. */
static bool has_paused_with_another_thread(const struct hg_sensor_table *table,
                                           const struct hg_sensor *sensor, uint64_t now)
{
    if (sensor->config.kind != HG_SENSOR_SURICATA)
        return false;
    HG_FOR_EACH_SENSOR (entry, table) {
        const struct hg_sensor *other = &entry->sensor;
        if (!entry->removed && other->config.kind == HG_SENSOR_SURICATA && other->port == sensor->port &&
            other->has_reader && hg_stall_is_shared(&other->watch.stall, &sensor->watch.stall, now))
            return true;
    }
    return false;
}

static void log_state(const struct hg_control *control, const struct hg_sensor_entry *entry,
                      const char *fault)
{
    warnx("sensor %s is %s%s", entry->sensor.config.name, fault ? "down: " : "up", fault ? fault : "");
    hg_record_sensor_state(control, entry, fault);
}

/*
 * At the start, agents are taken to be up, so that each gets its share from the first frame. One that is
 * added later must answer first, or a dead one would swallow the start of connections that then move.
 */
void hg_check_new_sensors(struct hg_control *control)
{
    uint64_t now = hg_dataplane_now(control->dataplane);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (entry->removed || !entry->is_new)
            continue;
        const char *fault = fault_of(control, entry, now);
        entry->is_new = false;
        entry->on_trial = !fault && hg_entry_is_probed(entry) && control->dataplane->running;
        entry->health.down = fault || entry->on_trial;
        if (fault)
            log_state(control, entry, fault);
    }
}

/* Each field says whether at least one sensor of the group is in that condition. */
struct group_health {
    /* A sensor is up if its health says so, and working if it shows no fault at this moment. */
    bool up, working, failing;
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
    group_health->failing |= !working;
    group_health->answering |= used && !missing_answers;
    group_health->missing_answers |= used && missing_answers;
}

/*
 * Agents behind one link fail together, and they or the readers of a restarted primary return together, but
 * are not seen to do so in the same instant. Their states are therefore held until the others have had time
 * to follow. Otherwise the last to go down, or the first to come up, would briefly get the connections of
 * all.
 */
static bool should_hold_state(const struct hg_sensor_entry *entry, const struct group_health *group_health,
                              uint64_t since_unreachable)
{
    if (!group_health->up)
        return group_health->failing && since_unreachable < RECOVERY_HOLD_DOWN && !entry->on_trial;
    return hg_entry_is_probed(entry) && !entry->on_trial && group_health->missing_answers &&
           !group_health->answering;
}

/* What happened to the sensors of one group in this check. */
struct group_news {
    bool up, down;     /* at least one is so now */
    bool awaited_fell; /* an agent that was taken to be up at the start turned out not to be */
    bool awaited_returned, other_fell;
};

static bool update_state(const struct hg_control *control, struct hg_sensor_entry *entry, const char *fault,
                         uint64_t now, struct group_news *news)
{
    bool changed = hg_health_update(&entry->health, !fault, now), down = entry->health.down;
    bool heard = entry->path.boot || hg_path_is_silent(&entry->path) || !hg_entry_is_probed(entry);
    if (changed || (entry->on_trial && heard && fault))
        log_state(control, entry, fault);
    news->awaited_fell |= changed && down && entry->awaited;
    news->other_fell |= changed && down && !entry->awaited;
    news->awaited_returned |= changed && !down && entry->awaited;
    entry->on_trial &= !heard;
    entry->awaited &= down || !heard;
    return changed;
}

/* When a group that was down has a sensor again, its connections must not all stay with that one. */
static void follow_outage(struct hg_control *control, unsigned index, const struct group_news *news)
{
    struct hg_sensor_table *table = &control->sensor_table;
    struct hg_group_entry *group = &table->groups[index];
    /* If all fell and returned together, balanced placement's connections are still where it put them. */
    bool undisturbed = control->config->groups[index].placement == HG_PLACE_BALANCED && !news->down &&
                       !group->has_failed_over;
    if (news->up && (group->is_down ? !undisturbed : news->awaited_fell))
        hg_group_respread(table, index);
    else if (news->awaited_returned && !group->is_down)
        hg_group_note_return(table, index);
    group->has_failed_over |= news->up && news->other_fell;
    group->is_down = !news->up;
}

bool hg_watch_sensors(struct hg_control *control, uint64_t now)
{
    struct hg_sensor_table *table = &control->sensor_table;
    struct group_health groups[HG_MAX_GROUPS] = {0};
    const char *faults[HG_MAX_SENSORS] = {0};
    HG_FOR_EACH_SENSOR (entry, table)
        if (!entry->removed)
            faults[entry->sensor.slot] = fault_of(control, entry, now);
    HG_FOR_EACH_SENSOR (entry, table) {
        const char **fault = &faults[entry->sensor.slot];
        if (entry->removed)
            continue;
        if (!*fault && has_paused_with_another_thread(table, &entry->sensor, now))
            *fault = "its Suricata has stopped reading";
        add_to_group_health(&groups[entry->group], entry, !*fault);
    }
    for (unsigned group = 0; group < table->group_count; group++) {
        table->groups[group].is_down |= !groups[group].up;
        if (!groups[group].working || !table->groups[group].unreachable_at)
            table->groups[group].unreachable_at = now;
    }

    struct group_news news[HG_MAX_GROUPS] = {0};
    uint32_t epoch = table->epoch;
    bool changed = false;
    HG_FOR_EACH_SENSOR (entry, table) {
        unsigned group = entry->group;
        if (entry->removed)
            continue;
        /* When the whole group is down, a sensor that recovers is used without the delay for flapping. */
        if (!groups[group].up) {
            entry->health.failures = 0;
            entry->awaited = true;
        }
        if (!should_hold_state(entry, &groups[group], now - table->groups[group].unreachable_at))
            changed |= update_state(control, entry, faults[entry->sensor.slot], now, &news[group]);
        news[group].up |= !entry->health.down;
        news[group].down |= entry->health.down;
    }
    for (unsigned group = 0; group < table->group_count; group++)
        follow_outage(control, group, &news[group]);
    return changed || table->epoch != epoch;
}

bool hg_sensors_on_trial(const struct hg_control *control)
{
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (!entry->removed && entry->on_trial)
            return true;
    return false;
}

bool hg_groups_are_read(const struct hg_control *control)
{
    unsigned read = 0, needed = 0;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (!entry->removed && !entry->health.down)
            read |= 1u << entry->sensor.config.group;
    for (unsigned group = 0; group < control->config->group_count; group++)
        needed |= (unsigned)!control->config->groups[group].optional << group;
    return read && !(needed & ~read);
}
