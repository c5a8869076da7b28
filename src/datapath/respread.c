/*
 * The pass that spreads a group's live connections by the hash, after the whole group was down or when a
 * reload has added it. Sensors return one after another, so a connection whose own sensor is still awaited is
 * marked as away. It sticks to a stand-in like any other, and moves once its own is up.
 *
 * An entry has no room for its key, so each connection is dealt with at its next packet. The pass runs only
 * while the table can hold a connection from before the latest epoch.
 */
#include "datapath/passes.h"
#include "datapath/side_tables.h"

void hg_follow_epoch(struct hg_worker *worker)
{
    struct hg_flows *flows = &worker->flows;
    if (worker->epoch != worker->snapshot->epoch) {
        worker->epoch = worker->snapshot->epoch;
        worker->epoch_began_at = worker->now;
        flows->refresh_due = true;
    }
    bool is_empty = !flows->stats->active && !hg_flows_crowded(flows);
    bool all_seen_or_expired = worker->now - worker->epoch_began_at > (flows->timeout + 2) * HG_SECOND;
    bool awaits_inheriting_sensor = worker->snapshot->awaits_sensors && worker->snapshot->inherited_count;
    if ((is_empty && !awaits_inheriting_sensor) ||
        (all_seen_or_expired && !worker->snapshot->awaits_sensors)) {
        worker->settled_epoch = worker->epoch;
        hg_flows_leave_side(flows, HG_SIDE_RESPREAD);
    }
}

/* Gives a connection that is older than a group its first sensor there, which is no move. */
static void join_group(struct hg_worker *worker, size_t i, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    worker->burst.entries[i]->sensors[group->history.column] =
        hg_rendezvous_pick(&group->rendezvous, hg_key_of(worker, i, group->key));
}

/* Returns whether the connection's own sensor is up, and so has it now. */
static bool send_home(struct hg_worker *worker, size_t i, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    const uint8_t *accepts_in = worker->snapshot->keeps_flows_in;
    unsigned home = hg_inherited_sensor(worker, i, index);
    if (home == HG_NO_SENSOR) {
        accepts_in = worker->snapshot->takes_new_flows_in;
        home = hg_rendezvous_pick(&group->homes, hg_key_of(worker, i, group->key));
    }
    if (accepts_in[home] != index + 1)
        return false;
    uint8_t *sensor = &worker->burst.entries[i]->sensors[group->history.column];
    worker->conf.stats->moved += *sensor != home;
    if (worker->snapshot->recording && *sensor != home)
        hg_record_move(worker, i, index, *sensor, (uint8_t)home);
    *sensor = (uint8_t)home;
    return true;
}

/* Returns the columns in which the connection is still away. */
static unsigned catch_up(struct hg_worker *worker, size_t i, struct hg_respread_mark mark)
{
    unsigned away = mark.away;
    for (unsigned index = 0; index < worker->snapshot->group_count; index++) {
        const struct hg_group *group = &worker->snapshot->groups[index];
        unsigned column = 1u << group->history.column;
        if (mark.epoch < group->history.added)
            join_group(worker, i, index);
        if (mark.epoch < group->history.spread)
            away |= column;
        if ((away & column) && mark.epoch < group->history.returned && send_home(worker, i, index))
            away &= ~column;
        if (group->key == HG_KEY_MAC && mark.epoch < group->history.by_macs && !(away & column))
            hg_keep_sensor_for_key(worker, i, index);
    }
    return away;
}

/* Returns the columns in which a connection from before the restart must wait for its sensor to return. */
static unsigned away_from_inherited(struct hg_worker *worker, size_t i)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    unsigned away = 0;
    for (unsigned index = 0; snapshot->inherited_count && index < snapshot->group_count; index++) {
        unsigned sensor = hg_inherited_sensor(worker, i, index);
        if (sensor != HG_NO_SENSOR && snapshot->keeps_flows_in[sensor] != index + 1)
            away |= 1u << snapshot->groups[index].history.column;
    }
    return away;
}

void hg_respread(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    struct hg_respread_mark *marks = hg_flows_side(&worker->flows, HG_SIDE_RESPREAD);
    HG_FOR_EACH_FRAME (i, burst->created)
        marks[hg_flow_index(&worker->flows, burst->entries[i])] =
            (struct hg_respread_mark){.epoch = worker->epoch, .away = away_from_inherited(worker, i)};

    /* From the next second on, a connection that has not been seen in this epoch is among the refreshed. */
    HG_FOR_EACH_FRAME (i, worker->flows.refresh_due ? burst->owned : burst->refreshed) {
        struct hg_respread_mark *mark = &marks[hg_flow_index(&worker->flows, burst->entries[i])];
        if (mark->epoch <= worker->settled_epoch)
            *mark = (struct hg_respread_mark){.epoch = worker->settled_epoch};
        if (mark->epoch != worker->epoch)
            *mark = (struct hg_respread_mark){.away = catch_up(worker, i, *mark), .epoch = worker->epoch};
    }
}
