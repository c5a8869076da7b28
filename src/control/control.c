#include "control/control.h"

#include <stdlib.h>

#include "control/connection_keeper.h"
#include "control/feed_server.h"
#include "control/group_table.h"
#include "control/incidents.h"
#include "control/sensor_health.h"
#include "control/shunt_list.h"
#include "control/state.h"
#include "wire/answerer.h"

#define LONGEST_WAIT_FOR_DISK (3 * HG_SECOND)

unsigned hg_entry_mtu(const struct hg_sensor_entry *entry)
{
    return entry->sensor.config.mtu ? entry->sensor.config.mtu : entry->path.mtu;
}

uint64_t hg_publish(struct hg_control *control)
{
    struct hg_sensor_state states[HG_MAX_SENSORS];
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        states[entry->sensor.slot] = (struct hg_sensor_state){.sensor = &entry->sensor,
                                                              .removed = entry->removed,
                                                              .down = entry->health.down,
                                                              .draining = entry->draining,
                                                              .awaited = entry->awaited && entry->health.down,
                                                              .mtu = hg_entry_mtu(entry)};

    const struct hg_key_settings *adopted = control->answerer ? hg_answerer_adopted(control->answerer) : NULL;
    struct hg_group_history histories[HG_MAX_GROUPS];
    for (unsigned group = 0; group < control->config->group_count; group++) {
        hg_group_note_key(&control->sensor_table, group,
                          hg_key_of_group(&control->config->groups[group], adopted));
        histories[group] = control->sensor_table.groups[group].history;
    }

    struct hg_retired_snapshot *old = hg_need(malloc(sizeof *old));
    *old = (struct hg_retired_snapshot){.snapshot = control->snapshot, .next = control->retired};
    control->retired = old;
    control->snapshot = hg_snapshot_create(&(struct hg_snapshot_parts){
        .config = control->config,
        .policy = control->policy,
        .adopted = adopted,
        .recording = hg_recording_create(control),
        .link = HG_LINK_ETHERNET,
        .states = states,
        .histories = histories,
        .epoch = control->sensor_table.epoch,
        .slots = control->sensor_table.slots,
        .depth = control->sensor_table.depth,
        .shunts = hg_shunt_list_view(control),
    });
    control->snapshot->inherited_count = hg_connection_keeper_view(control, control->snapshot->inherited);
    old->token = control->sensor_table.published =
        hg_dataplane_publish(control->dataplane, control->snapshot);
    return old->token;
}

void hg_publish_and_answer(struct hg_control *control, struct hg_call *call, json_t *result)
{
    pthread_mutex_lock(&control->lock);
    hg_publish(control);
    pthread_mutex_unlock(&control->lock);
    control->retired->call = call;
    control->retired->result = result;
    control->retired->state_token = hg_state_token(control->state);
    control->retired->called_at = hg_dataplane_now(control->dataplane);
}

bool hg_waits_for_disk(const struct hg_control *control, uint64_t state_token, uint64_t since)
{
    return !control->closed && !hg_state_is_past(control->state, state_token) &&
           hg_dataplane_now(control->dataplane) - since < LONGEST_WAIT_FOR_DISK;
}

void hg_free_retired_snapshots(struct hg_control *control)
{
    for (struct hg_retired_snapshot **link = &control->retired, *old; (old = *link);) {
        if (!hg_dataplane_has_passed(control->dataplane, old->token) ||
            (old->call && hg_waits_for_disk(control, old->state_token, old->called_at))) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        if (old->call)
            hg_call_answer(old->call, old->result);
        hg_snapshot_free(old->snapshot);
        free(old);
    }
}

int hg_apply_sensors(struct hg_control *control, const struct hg_config *config, struct hg_error *error)
{
    for (unsigned i = 0; i < config->sensor_count && !control->feed_server; i++)
        if (config->sensors[i].kind == HG_SENSOR_FEED &&
            !(control->feed_server = hg_feed_server_open(control, error)))
            return -1;
    if (hg_sensor_table_apply(&control->sensor_table, config, error))
        return -1;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (!entry->removed && hg_entry_ops(entry)->shared)
            hg_readers_watch(control->readers, &entry->sensor);
        if (entry->removed && entry->draining)
            hg_set_draining(control, entry, false);
    }
    hg_check_new_sensors(control);
    return 0;
}
