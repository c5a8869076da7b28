#include "config/checks.h"

#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "config/values.h"
#include "eal/plan.h"

/* Prefixes the error with where a top-level option was set, or with its name if it was not. */
static int locate_option(const struct hg_settings *settings, const char *name, struct hg_error *error)
{
    const struct hg_setting *setting = hg_settings_find(settings, name, HG_TOP_LEVEL);
    return setting ? hg_setting_locate_error(settings, setting, error) : hg_error_locate(error, "--%s", name);
}

/* The port that a setting takes for itself, if any. */
static bool port_of(const struct hg_setting *setting, const struct hg_sensor_config *sensor,
                    char port[HG_NAME_SIZE])
{
    struct hg_error unused;
    uint16_t mtu;
    if (setting->option->type == &hg_inputs_value)
        return hg_read_input(setting->text, port, &mtu, &unused) == 0;
    if (sensor && sensor->kind == HG_SENSOR_SURICATA)
        return snprintf(port, HG_NAME_SIZE, HG_SURICATA_PORT_PREFIX "%.32s", sensor->target) > 0;
    if (sensor ? sensor->kind != HG_SENSOR_PORT : setting->option->type != &hg_ports_value)
        return false;
    return hg_read_port(sensor ? sensor->target : setting->text, port, &unused) == 0;
}

/* The sensors stand in the order of their settings. */
static int collect_ports(const struct hg_config *config, const struct hg_settings *settings,
                         struct hg_strings *ports, struct hg_error *error)
{
    const struct hg_sensor_config *next = config->sensors;
    for (size_t i = 0; i < settings->count; i++) {
        const struct hg_setting *setting = &settings->items[i];
        const struct hg_sensor_config *sensor = setting->option->type == &hg_sensors_value ? next : NULL;
        char port[HG_NAME_SIZE];
        next += sensor ? sensor->family_size : 0;
        if (!port_of(setting, sensor, port))
            continue;
        /* A kernel interface can be an input and also send. */
        if (setting->option->type == &hg_inputs_value && hg_is_interface_name(port))
            memcpy(port + strlen(port), " (an input)", sizeof " (an input)");
        if (hg_strings_hold(ports, port)) {
            hg_error_set(error, HG_BAD_USAGE,
                         "port %s is named twice; a port can be one input, one output or one sensor", port);
            return hg_setting_locate_error(settings, setting, error);
        }
        if (ports->count == HG_MAX_PORTS) {
            hg_error_set(error, HG_BAD_USAGE,
                         "DPDK has only %d ports; use fewer inputs, outputs, port: and suricata: sensors",
                         HG_MAX_PORTS);
            return hg_setting_locate_error(settings, setting, error);
        }
        hg_strings_add(ports, port);
    }
    return 0;
}

static int check_eal(const struct hg_config *config, const struct hg_settings *settings,
                     const struct hg_strings *ports, struct hg_error *error)
{
    struct hg_eal_plan plan;
    int result = hg_eal_plan(config->eal.items, config->eal.count, ports->items, ports->count, &plan, error);
    if (!result && (plan.secondary || plan.auto_proc_type))
        result = hg_refuse(error, "%s is always a primary process; remove the EAL flag --proc-type",
                           hg_program_names[config->program]);
    hg_eal_plan_free(&plan);
    return result && !settings->eal.count ? locate_option(settings, "eal", error) : result;
}

int hg_check_live(const struct hg_config *config, const struct hg_settings *settings, struct hg_error *error)
{
    const size_t longest_path = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (strlen(config->control) > longest_path) {
        hg_error_set(error, HG_BAD_USAGE,
                     "'%.200s' is too long for a socket; give a path of at most %zu bytes", config->control,
                     longest_path);
        return locate_option(settings, "control", error);
    }
    if (config->mode == HG_MODE_PARALLEL && (config->rx_lcores || config->tx_lcores)) {
        hg_error_set(error, HG_BAD_USAGE,
                     "parallel mode has no stages; remove this, or choose --mode pipeline");
        return locate_option(settings, config->rx_lcores ? "rx-lcores" : "tx-lcores", error);
    }
    struct hg_strings ports = {0};
    bool failed =
        collect_ports(config, settings, &ports, error) || check_eal(config, settings, &ports, error);
    hg_strings_clear(&ports);
    return failed ? -1 : 0;
}
