#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bsd/string.h>

#include "config/checks.h"
#include "config/paths.h"
#include "config/sensors.h"
#include "config/values.h"

static const char *const private_networks[] = {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"};

static void *base_of(const struct hg_option *option, struct hg_config *config, struct hg_group_config *group)
{
    return option->scopes & HG_IN_GROUP ? (void *)group : (void *)config;
}

/* Reads the settings of one group or of the top level, but for the sensors. */
static int apply(const struct hg_settings *settings, int origin, struct hg_config *config,
                 struct hg_group_config *group, struct hg_error *error)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct hg_setting *setting = &settings->items[i];
        if (setting->group == origin && setting->option->size &&
            hg_option_read(setting->option, setting->text, base_of(setting->option, config, group), error))
            return hg_setting_locate_error(settings, setting, error);
    }
    group->key_given |= hg_settings_find(settings, "key", origin) != NULL;
    return 0;
}

/* common gets what every group starts from. */
static int read_top_level(const struct hg_settings *settings, struct hg_config *config,
                          struct hg_group_config *common, struct hg_error *error)
{
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++)
        if (option->preset && hg_option_read(option, option->preset, base_of(option, config, common), error))
            return -1;
    for (size_t i = 0; i < settings->eal.count; i++)
        hg_strings_add(&config->eal, settings->eal.items[i]);
    if (apply(settings, HG_TOP_LEVEL, config, common, error))
        return -1;

    config->tunnels_given = hg_settings_find(settings, "tunnels", HG_TOP_LEVEL) != NULL;
    config->home_given = config->home.count > 0;
    for (size_t i = 0; i < HG_LENGTH(private_networks) && !config->home_given; i++)
        if (hg_option_read(hg_option_find("home", HG_IN_FILE), private_networks[i], config, error))
            return -1;
    if (!config->control)
        config->control = hg_default_control_path(hg_program_names[config->program]);
    return 0;
}

static int add_group(const struct hg_settings *settings, int origin, const struct hg_group_config *common,
                     struct hg_config *config, struct hg_error *error)
{
    if (config->group_count == HG_MAX_GROUPS)
        return hg_refuse(error,
                         "%s:%u: there are too many groups; keep at most %d, counting 'default' for the "
                         "sensors outside them",
                         settings->file, settings->group_lines[origin], HG_MAX_GROUPS);
    struct hg_group_config *group = &config->groups[config->group_count++];
    *group = *common;
    strlcpy(group->name, origin == HG_TOP_LEVEL ? HG_DEFAULT_GROUP : settings->group_names.items[origin],
            sizeof group->name);
    if (origin != HG_TOP_LEVEL && apply(settings, origin, config, group, error))
        return -1;
    if (group->placement != HG_PLACE_BALANCED || group->key == HG_KEY_PAIR || group->key == HG_KEY_FLOW)
        return 0;
    hg_error_set(error, HG_BAD_USAGE,
                 "balanced does not go with the key %s of the group '%s'; choose the key pair or flow, or "
                 "hash placement",
                 hg_key_names[group->key], group->name);
    const struct hg_setting *own = hg_settings_find(settings, "placement", origin);
    return hg_setting_locate_error(settings,
                                   own ? own : hg_settings_find(settings, "placement", HG_TOP_LEVEL), error);
}

static unsigned group_index(const struct hg_config *config, const char *name)
{
    unsigned index = 0;
    while (strcmp(config->groups[index].name, name) != 0)
        index++;
    return index;
}

static int read_sensors(const struct hg_settings *settings, struct hg_config *config, struct hg_error *error)
{
    bool served[HG_MAX_GROUPS] = {false};
    for (size_t i = 0; i < settings->count; i++) {
        const struct hg_setting *setting = &settings->items[i];
        if (setting->option->type != &hg_sensors_value)
            continue;
        unsigned group =
            group_index(config, setting->group == HG_TOP_LEVEL ? HG_DEFAULT_GROUP
                                                               : settings->group_names.items[setting->group]);
        served[group] = true;
        if (hg_add_sensors(config, group, setting->text, setting->line ? settings->file : NULL, error))
            return hg_setting_locate_error(settings, setting, error);
    }
    for (size_t i = 0; i < settings->group_names.count; i++)
        if (!served[group_index(config, settings->group_names.items[i])])
            return hg_refuse(error,
                             "%s:%u: the group '%s' has no sensor; list some under 'sensors:', or remove it",
                             settings->file, settings->group_lines[i], settings->group_names.items[i]);
    return 0;
}

static int check_complete(const struct hg_settings *settings, const struct hg_config *config,
                          struct hg_error *error)
{
    bool only_rules = config->check && !settings->file && config->rules.count && !config->inputs.count &&
                      !config->sensor_count;
    if (only_rules || (config->inputs.count && config->sensor_count))
        return 0;
    const char *name = config->inputs.count ? "sensor" : "input";
    const char *argument = hg_option_find(name, HG_IN_FILE)->argument;
    if (settings->file)
        return hg_refuse(error, "%s: there is no %s; add '%s: %s'", settings->file, name, name, argument);
    return hg_refuse(error,
                     "there is no %s; give --%s %s, or a file with --config ('%s --help' has examples)", name,
                     name, argument, hg_program_names[config->program]);
}

static int build_live(const struct hg_settings *settings, const struct hg_group_config *common,
                      struct hg_config *config, struct hg_error *error)
{
    if (settings->operands.count)
        return hg_refuse(
            error,
            "'%.80s' belongs to no option; repeat an option for each value, and name a file with --config",
            settings->operands.items[0]);
    bool ungrouped = !settings->group_names.count || hg_settings_find(settings, "sensor", HG_TOP_LEVEL);
    if (ungrouped && !hg_strings_hold(&settings->group_names, HG_DEFAULT_GROUP) &&
        add_group(settings, HG_TOP_LEVEL, common, config, error))
        return -1;
    for (size_t i = 0; i < settings->group_names.count; i++)
        if (add_group(settings, (int)i, common, config, error))
            return -1;
    if (read_sensors(settings, config, error) || hg_check_live(config, settings, error))
        return -1;
    return check_complete(settings, config, error);
}

static int build_splitter(const struct hg_settings *settings, const struct hg_group_config *common,
                          struct hg_config *config, struct hg_error *error)
{
    if (settings->operands.count > 1)
        return hg_refuse(error, "'%.80s' is a second capture; give one, or join them with mergecap",
                         settings->operands.items[1]);
    if (!settings->operands.count || !config->sensor_count || !config->directory)
        return hg_refuse(error, "%s is missing; write 'headgate-split CAPTURE -n COUNT -w DIR'",
                         !settings->operands.count ? "CAPTURE"
                         : config->directory       ? "-n COUNT"
                                                   : "-w DIR");
    config->capture = hg_need(strdup(settings->operands.items[0]));
    /* So far sensor_count holds the value of -n. hg_add_sensors counts it up again. */
    unsigned count = config->sensor_count;
    config->sensor_count = 0;
    for (unsigned i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "pcap:sensor-%u.pcap", i);
        if (hg_add_sensors(config, 0, text, NULL, error))
            return -1;
    }
    return add_group(settings, HG_TOP_LEVEL, common, config, error);
}

struct hg_config *hg_config_load(enum hg_program program, int argc, char *const argv[],
                                 struct hg_error *error)
{
    struct hg_config *config = hg_need(calloc(1, sizeof *config));
    struct hg_settings settings = {.program = program};
    struct hg_group_config common = {0};
    config->program = program;
    bool failed = hg_settings_from_arguments(&settings, argc, argv, error) ||
                  (settings.file && hg_settings_from_file(&settings, error)) ||
                  read_top_level(&settings, config, &common, error) ||
                  (program == HG_SPLITTER ? build_splitter : build_live)(&settings, &common, config, error);
    hg_settings_free(&settings);
    if (!failed)
        return config;
    hg_make_printable(error->text);
    hg_config_free(config);
    return NULL;
}

void hg_config_free(struct hg_config *config)
{
    if (!config)
        return;
    struct hg_strings *lists[] = {&config->eal,   &config->inputs,    &config->outputs,
                                  &config->rules, &config->drop_from, &config->drop_to};
    for (size_t i = 0; i < HG_LENGTH(lists); i++)
        hg_strings_clear(lists[i]);
    for (unsigned i = 0; i < config->group_count; i++)
        hg_strings_clear(&config->groups[i].rules);
    free(config->control);
    free(config->metrics);
    free(config->capture);
    free(config->directory);
    free(config);
}
