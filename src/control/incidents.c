#include "control/incidents.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include <bsd/string.h>

#include "config/options.h"
#include "control/captures.h"
#include "control/ledger.h"
#include "history/loss_watch.h"

static bool is_on(const struct hg_control *control)
{
    return control->history && hg_history_queues(control->history);
}

/* Frames for a ring or a feed wait for its next reader, and a file's own thread counts what it loses. */
static bool loses_frames_while_down(const struct hg_sensor_entry *entry)
{
    return !hg_entry_ops(entry)->open || entry->sensor.config.kind == HG_SENSOR_TAP;
}

struct hg_recording *hg_recording_create(struct hg_control *control)
{
    if (!is_on(control) && !control->captures)
        return NULL;
    const struct hg_config *config = control->config;
    struct hg_recording *recording = hg_need(calloc(1, sizeof *recording));
    recording->history = hg_history_queues(control->history);
    hg_captures_fill_in(control, recording);
    for (unsigned set = 0; set < HG_RULESETS; set++)
        recording->has_log_rules |=
            control->policy->sets[set].rules && hg_rules_logs(control->policy->sets[set].rules);
    for (unsigned group = 0; group < config->group_count; group++)
        strlcpy(recording->groups[group], config->groups[group].name, sizeof recording->groups[group]);
    for (unsigned slot = 0; slot <= HG_NO_SENSOR; slot++)
        recording->sensors[slot].group = HG_MAX_GROUPS;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        struct hg_recorded_sensor *sensor = &recording->sensors[entry->sensor.slot];
        strlcpy(sensor->name, entry->sensor.config.name, sizeof sensor->name);
        sensor->group = (uint8_t)entry->group;
        sensor->is_dead = !entry->removed && entry->health.down && loses_frames_while_down(entry);
        recording->has_dead_sensors |= sensor->is_dead;
    }
    return recording;
}

static json_t *sensor_fields(const struct hg_config *config, const struct hg_sensor_config *sensor)
{
    return json_pack("{so so}", "sensor", hg_json_text(sensor->name), "group",
                     hg_json_text(config->groups[sensor->group].name));
}

static json_t *checksum_of(const struct hg_ruleset *set)
{
    return json_sprintf("%016" PRIx64, hg_rules_checksum(set->rules));
}

static json_t *rules_json(const struct hg_config *config, const struct hg_policy *policy)
{
    json_t *sets = json_array();
    for (unsigned index = 0; index <= config->group_count; index++) {
        const struct hg_ruleset *set = &policy->sets[index];
        if (set->rules)
            json_array_append_new(sets, json_pack("{so* si so}", "group",
                                                  index ? hg_json_text(config->groups[index - 1].name) : NULL,
                                                  "count", hg_rules_count(set->rules), "checksum",
                                                  checksum_of(set)));
    }
    return sets;
}

int hg_incidents_check(const struct hg_config *running, const struct hg_config *next, struct hg_error *error)
{
    bool unchanged =
        running && running->history && next->history && strcmp(running->history, next->history) == 0;
    return next->history && !unchanged ? hg_history_check(next->history, next->history_size, error) : 0;
}

int hg_incidents_open(struct hg_control *control, struct hg_error *error)
{
    const struct hg_config *config = control->config;
    if (hg_incidents_check(NULL, config, error)) {
        /* The user did not ask for the packaged units' history, so it must not cost the sensors traffic. */
        const char *packaged = getenv("HEADGATE_HISTORY");
        if (!packaged || strcmp(packaged, config->history) != 0)
            return -1;
        warnx("starting without a history until this is put right: %s", error->text);
    }
    control->history = hg_history_create(control->dataplane->roles.lcores);
    hg_history_configure(control->history, config->history, config->history_size);
    json_t *sensors = json_array();
    for (unsigned i = 0; i < config->sensor_count; i++)
        json_array_append_new(sensors, sensor_fields(config, &config->sensors[i]));
    hg_history_add(control->history, "start",
                   json_pack("{ss ss so so}", "program", hg_program_names[config->program], "release",
                             HG_VERSION, "rules", rules_json(config, control->policy), "sensors", sensors));
    return 0;
}

void hg_incidents_start(struct hg_control *control)
{
    control->loss_watch = hg_loss_watch_start(hg_ledger, control, control->history);
}

void hg_incidents_stop(struct hg_control *control, json_int_t stranded)
{
    struct hg_history *history = control->history;
    if (!history)
        return;
    hg_captures_close(control);
    if (control->loss_watch)
        hg_loss_watch_stop(control->loss_watch);
    hg_history_add(
        history, "stop",
        json_pack("{so sI}", "rules", rules_json(control->config, control->policy), "stranded", stranded));
    pthread_mutex_lock(&control->lock);
    control->history = NULL;
    pthread_mutex_unlock(&control->lock);
    hg_history_close(history);
}

void hg_record_sensor_state(const struct hg_control *control, const struct hg_sensor_entry *entry,
                            const char *fault)
{
    if (is_on(control))
        hg_history_add(control->history, "sensor",
                       json_pack("{so ss so}", "sensor", hg_json_text(entry->sensor.config.name), "state",
                                 fault ? "down" : "up", "cause", hg_json_text(fault ? fault : "it works")));
}

void hg_record_drain(const struct hg_control *control, const struct hg_sensor_entry *entry)
{
    if (is_on(control))
        hg_history_add(control->history, entry->draining ? "drain" : "resume",
                       sensor_fields(control->config, &entry->sensor.config));
}

void hg_record_shunt(const struct hg_control *control, const char *action, const struct hg_kept_tuple *ends,
                     const char *group, uint64_t expiry)
{
    if (!is_on(control) || hg_history_skips_bulk_event(control->history))
        return;
    struct hg_tuple tuple = hg_tuple_of(ends);
    json_t *fields = hg_history_ends(&tuple);
    if (tuple.has_ports)
        json_object_set_new(fields, "proto", hg_history_protocol(tuple.protocol));
    json_object_set_new(fields, "action", json_string(action));
    if (*group)
        json_object_set_new(fields, "group", hg_json_text(group));
    uint64_t left = expiry - RTE_MIN(expiry, hg_dataplane_now(control->dataplane));
    if (expiry)
        json_object_set_new(fields, "seconds",
                            json_integer((json_int_t)((left + HG_SECOND - 1) / HG_SECOND)));
    hg_history_add(control->history, "shunt", fields);
}

void hg_record_failed_reload(const struct hg_control *control, const struct hg_error *error)
{
    if (is_on(control))
        hg_history_add(control->history, "reload", json_pack("{so}", "error", hg_json_text(error->text)));
}

static const struct hg_sensor_config *find_sensor(const struct hg_config *config, const char *identity)
{
    for (unsigned i = 0; i < config->sensor_count; i++)
        if (strcmp(config->sensors[i].identity, identity) == 0)
            return &config->sensors[i];
    return NULL;
}

static void add_change(json_t *changes, const struct hg_config *config, const struct hg_sensor_config *sensor,
                       const char *change)
{
    json_t *fields = sensor_fields(config, sensor);
    json_object_set_new(fields, "change", json_string(change));
    json_array_append_new(changes, fields);
}

static json_t *sensor_changes(const struct hg_config *old, const struct hg_config *new)
{
    json_t *changes = json_array();
    for (const struct hg_sensor_config *was = old->sensors; was < old->sensors + old->sensor_count; was++)
        if (!find_sensor(new, was->identity))
            add_change(changes, old, was, "removed");
    for (const struct hg_sensor_config *is = new->sensors; is < new->sensors + new->sensor_count; is++) {
        const struct hg_sensor_config *was = find_sensor(old, is->identity);
        if (!was)
            add_change(changes, new, is, "added");
        else if (was->weight != is->weight || strcmp(was->name, is->name) != 0 ||
                 strcmp(old->groups[was->group].name, new->groups[is->group].name) != 0)
            add_change(changes, new, is, "changed");
    }
    return changes;
}

static json_t *option_changes(const struct hg_config *old, const struct hg_config *new)
{
    json_t *names = json_array();
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++) {
        if (!hg_option_serves(option, new->program))
            continue;
        bool changed = !(option->scopes & HG_IN_GROUP) && hg_option_differs(option, old, new);
        for (unsigned i = 0; (option->scopes & HG_IN_GROUP) && i < new->group_count; i++)
            for (unsigned was = 0; was < old->group_count; was++)
                changed |= strcmp(old->groups[was].name, new->groups[i].name) == 0 &&
                           hg_option_differs(option, &old->groups[was], &new->groups[i]);
        if (changed)
            json_array_append_new(names, json_string(option->name));
    }
    return names;
}

void hg_record_reload(struct hg_control *control, const struct hg_config *old_config,
                      const struct hg_policy *old_policy)
{
    const struct hg_config *config = control->config;
    /* The record belongs in the history that begins with this reload, or else in the one that ends with it.
     */
    if (config->history)
        hg_history_configure(control->history, config->history, config->history_size);
    if (is_on(control))
        hg_history_add(control->history, "reload",
                       json_pack("{so so so so}", "rules", rules_json(config, control->policy),
                                 "rules_before", rules_json(old_config, old_policy), "sensors",
                                 sensor_changes(old_config, config), "options",
                                 option_changes(old_config, config)));
    hg_history_configure(control->history, config->history, config->history_size);
}
