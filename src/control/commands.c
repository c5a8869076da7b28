#include "control/commands.h"

#include <err.h>
#include <stdlib.h>

#include "control/captures.h"
#include "control/incidents.h"
#include "control/inspect.h"
#include "control/ledger.h"
#include "control/port_report.h"
#include "control/reload.h"
#include "control/shunt_commands.h"
#include "control/state.h"
#include "secondary/attach.h"

static void command_stats(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    hg_call_answer(call, hg_ledger(context));
}

static void command_reload(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    struct hg_control *control = context;
    hg_reloader_request(control->reloader, call);
}

/*
 * Finds the sensors in the request's comma-separated list, and returns their number. If a name is unknown, it
 * fails the call and returns 0.
 */
static unsigned named_sensors(struct hg_control *control, struct hg_call *call, const json_t *request,
                              struct hg_sensor_entry *entries[HG_MAX_SENSORS])
{
    const char *given = json_string_value(json_object_get(request, "sensor"));
    char *names = hg_need(strdup(given ? given : "")), *rest = names;
    bool named[HG_MAX_SENSORS] = {0};
    struct hg_error error;
    unsigned count = 1;
    while (rest && count) {
        count = hg_sensor_table_find(&control->sensor_table, strsep(&rest, ","), entries, &error);
        for (unsigned i = 0; i < count; i++)
            named[entries[i]->sensor.slot] = true;
    }
    free(names);
    if (!count) {
        hg_call_fail(call, &error);
        return 0;
    }
    count = 0;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (named[entry->sensor.slot])
            entries[count++] = entry;
    return count;
}

static bool group_keeps_a_sensor(const struct hg_sensor_table *sensor_table,
                                 struct hg_sensor_entry *const leaving[], unsigned count, unsigned group)
{
    unsigned remaining = 0;
    HG_FOR_EACH_SENSOR (entry, sensor_table)
        remaining += !entry->removed && !entry->draining && entry->sensor.config.group == group;
    for (unsigned i = 0; i < count; i++)
        remaining -= !leaving[i]->draining && leaving[i]->sensor.config.group == group;
    return remaining > 0;
}

static void set_draining(struct hg_control *control, struct hg_call *call, const json_t *request,
                         bool draining)
{
    struct hg_sensor_entry *entries[HG_MAX_SENSORS];
    unsigned count = named_sensors(control, call, request, entries);
    for (unsigned i = 0; draining && i < count; i++) {
        unsigned group = entries[i]->sensor.config.group;
        if (group_keeps_a_sensor(&control->sensor_table, entries, count, group))
            continue;
        struct hg_error error;
        hg_error_set(
            &error, HG_BAD_USAGE,
            "that would leave the group '%s' no sensor for new connections; resume or add another first",
            control->config->groups[group].name);
        hg_call_fail(call, &error);
        return;
    }
    if (!count)
        return;

    json_t *names = json_array();
    pthread_mutex_lock(&control->lock);
    for (unsigned i = 0; i < count; i++) {
        hg_set_draining(control, entries[i], draining);
        hg_record_drain(control, entries[i]);
        json_array_append_new(names, hg_json_text(entries[i]->sensor.config.name));
        warnx("sensor %s %s", entries[i]->sensor.config.name,
              draining ? "is draining" : "takes new connections again");
    }
    pthread_mutex_unlock(&control->lock);
    hg_publish_and_answer(control, call, json_pack("{so}", "sensors", names));
}

static void command_drain(void *context, struct hg_call *call, const json_t *request)
{
    set_draining(context, call, request, true);
}

static void command_resume(void *context, struct hg_call *call, const json_t *request)
{
    set_draining(context, call, request, false);
}

/* Suricata reads all the rings of its port, whichever was named. */
static unsigned expand_to_whole_port(struct hg_control *control,
                                     struct hg_sensor_entry *entries[HG_MAX_SENSORS], unsigned count)
{
    if (count != 1 || entries[0]->sensor.config.kind != HG_SENSOR_SURICATA)
        return count;
    const char *port = entries[0]->sensor.config.target;
    count = 0;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (!entry->removed && entry->sensor.config.kind == HG_SENSOR_SURICATA &&
            strcmp(entry->sensor.config.target, port) == 0)
            entries[count++] = entry;
    return count;
}

static void command_attach(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_control *control = context;
    struct hg_sensor_entry *entries[HG_MAX_SENSORS];
    const struct hg_sensor_config *sensors[HG_MAX_SENSORS];
    struct hg_error error;
    unsigned count = expand_to_whole_port(control, entries, named_sensors(control, call, request, entries));
    for (unsigned i = 0; i < count; i++) {
        sensors[i] = &entries[i]->sensor.config;
        if (strcmp(sensors[i]->family, sensors[0]->family) == 0)
            continue;
        hg_error_set(&error, HG_BAD_USAGE, "attach takes one sensor at a time");
        hg_call_fail(call, &error);
        return;
    }
    struct hg_sensor_config with_open_file;
    if (count && sensors[0]->kind == HG_SENSOR_PCAP) {
        char *file = hg_capture_files_path(&entries[0]->sensor.files);
        with_open_file = *sensors[0];
        snprintf(with_open_file.target, sizeof with_open_file.target, "%s", file);
        sensors[0] = &with_open_file;
        free(file);
    }
    if (!count)
        return;
    json_t *answer =
        hg_attach_describe(control->reader_programs, sensors, count, control->config->control, &error);
    if (answer)
        hg_call_answer(call, answer);
    else
        hg_call_fail(call, &error);
}

static void command_run(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_control *control = context;
    struct hg_sensor_entry *entries[HG_MAX_SENSORS];
    const struct hg_sensor *sensors[HG_MAX_SENSORS];
    struct hg_error error;
    unsigned count = expand_to_whole_port(control, entries, named_sensors(control, call, request, entries));
    /* The reader of a feed makes itself known on the feed socket. */
    unsigned feeds = 0;
    for (unsigned i = 0; i < count; i++)
        feeds += entries[i]->sensor.config.kind == HG_SENSOR_FEED;
    if (count && feeds == count) {
        hg_call_answer(call, json_pack("{sb}", "feed", true));
        return;
    }
    int result = 0;
    for (unsigned i = 0; i < count; i++) {
        sensors[i] = &entries[i]->sensor;
        if (!hg_entry_ops(entries[i])->shared)
            result = hg_refuse(
                &error,
                "sensor %s has no shared ring; run is for ring: and suricata: sensors, or else for feeds",
                entries[i]->sensor.config.name);
    }
    if (!count)
        return;
    if (result || hg_readers_register(control->readers, sensors, count, hg_call_pid(call), &error))
        hg_call_fail(call, &error);
    else
        hg_call_answer(call, json_object());
}

const struct hg_command hg_commands[] = {
    {"stats", command_stats},
    {"ports", hg_command_ports},
    {"reload", command_reload},
    {"drain", command_drain},
    {"resume", command_resume},
    {"explain", hg_command_explain},
    {"rules", hg_command_rules},
    {"flows", hg_command_flows},
    {"shunt-add", hg_command_shunt_add},
    {"shunt-add-lines", hg_command_shunt_add_lines},
    {"shunt-del", hg_command_shunt_del},
    {"shunt-list", hg_command_shunt_list},
    {"capture", hg_command_capture},
    {"attach", command_attach},
    {"run", command_run},
    {0},
};
