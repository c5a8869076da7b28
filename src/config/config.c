#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "config/checks.h"
#include "config/groups.h"
#include "config/paths.h"
#include "config/sensors.h"
#include "config/values.h"

static const char *const private_networks[] = {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"};

/* common gets what every group starts from. */
static int read_top_level(const struct hg_settings *settings, struct hg_config *config,
                          struct hg_group_config *common, struct hg_error *error)
{
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++)
        if (option->preset &&
            hg_option_read(option, option->preset, hg_option_base(option, config, common), error))
            return -1;
    for (size_t i = 0; i < settings->eal.count; i++)
        hg_strings_add(&config->eal, settings->eal.items[i]);
    if (hg_settings_apply(settings, HG_TOP_LEVEL, config, common, error))
        return -1;

    config->tunnels_given = hg_settings_find(settings, "tunnels", HG_TOP_LEVEL) != NULL;
    config->home_given = config->home.count > 0;
    for (size_t i = 0; i < HG_LENGTH(private_networks) && !config->home_given; i++)
        if (hg_option_read(hg_option_find("home", HG_IN_FILE), private_networks[i], config, error))
            return -1;
    /* The packaged units turn the history on here, so that the YAML file can move it or turn it off. */
    const char *history = getenv("HEADGATE_HISTORY");
    if (history && *history && !hg_settings_find(settings, "history", HG_TOP_LEVEL) &&
        hg_option_read(hg_option_find("history", HG_IN_FILE), history, config, error))
        return -1;
    if (!config->control)
        config->control = hg_default_control_path(hg_program_names[config->program]);
    config->state_file = hg_state_path(config->state, config->control, hg_program_names[config->program]);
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
    if (hg_read_sensors_and_groups(settings, common, config, error) || hg_check_live(config, settings, error))
        return -1;
    return check_complete(settings, config, error);
}

static int build_splitter(const struct hg_settings *settings, const struct hg_group_config *common,
                          struct hg_config *config, struct hg_error *error)
{
    if (settings->operands.count > HG_MAX_CAPTURES)
        return hg_refuse(error, "there are too many captures; give at most %d, or join some with mergecap",
                         HG_MAX_CAPTURES);
    if (!settings->operands.count || !config->sensor_count || !config->directory)
        return hg_refuse(error, "%s is missing; write 'headgate-split CAPTURE -n COUNT -w DIR'",
                         !settings->operands.count ? "CAPTURE"
                         : config->directory       ? "-n COUNT"
                                                   : "-w DIR");
    for (size_t i = 0; i < settings->operands.count; i++) {
        const char *path = settings->operands.items[i];
        if (hg_strings_hold(&config->captures, path))
            return hg_refuse(error, "'%.80s' is given twice; name each capture once", path);
        hg_strings_add(&config->captures, path);
    }
    /* So far sensor_count holds the value of -n. hg_add_sensors counts it up again. */
    unsigned count = config->sensor_count;
    config->sensor_count = 0;
    for (unsigned i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "pcap:sensor-%u.pcap", i);
        if (hg_add_sensors(config, text, NULL, error))
            return -1;
    }
    return hg_add_group(settings, HG_DEFAULT_GROUP, HG_TOP_LEVEL, common, config, error);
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
    free(config->state);
    free(config->state_file);
    free(config->metrics);
    free(config->history);
    hg_strings_clear(&config->captures);
    free(config->directory);
    free(config);
}
