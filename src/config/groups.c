#include "config/groups.h"

#include <string.h>

#include <bsd/string.h>

#include "config/sensors.h"
#include "config/values.h"

int hg_add_group(const struct hg_settings *settings, const char *name, int origin,
                 const struct hg_group_config *common, struct hg_config *config, struct hg_error *error)
{
    struct hg_group_config *group = &config->groups[config->group_count++];
    *group = *common;
    strlcpy(group->name, name, sizeof group->name);
    if (origin != HG_TOP_LEVEL && hg_settings_apply(settings, origin, config, group, error))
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

/* Returns the group's place among those of the file, or HG_TOP_LEVEL if the file does not describe it. */
static int origin_of(const struct hg_settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->group_names.count; i++)
        if (strcmp(settings->group_names.items[i], name) == 0)
            return (int)i;
    return HG_TOP_LEVEL;
}

static int refuse_too_many(struct hg_error *error)
{
    return hg_refuse(error,
                     "there are too many groups; keep at most %d, counting 'default' or each kind for the "
                     "sensors outside them",
                     HG_MAX_GROUPS);
}

/* written_in gets the setting of each sensor. */
static int read_sensors(const struct hg_settings *settings, struct hg_config *config,
                        const struct hg_setting *written_in[], struct hg_error *error)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct hg_setting *setting = &settings->items[i];
        unsigned first = config->sensor_count;
        if (setting->option->type != &hg_sensors_value)
            continue;
        if (hg_add_sensors(config, setting->text, setting->line ? settings->file : NULL, error))
            return hg_setting_locate_error(settings, setting, error);

        const char *under =
            setting->group == HG_TOP_LEVEL ? NULL : settings->group_names.items[setting->group];
        const char *named = config->sensors[first].group_name;
        if (under && *named && strcmp(named, under) != 0) {
            hg_error_set(
                error, HG_BAD_USAGE,
                "'%.100s' stands under the group '%s'; remove its group=, or move it to the top level",
                setting->text, under);
            return hg_setting_locate_error(settings, setting, error);
        }
        for (unsigned at = first; at < config->sensor_count; at++) {
            written_in[at] = setting;
            if (under)
                strlcpy(config->sensors[at].group_name, under, HG_NAME_SIZE);
        }
    }
    return 0;
}

/* Sensors of several kinds are different tools, each of which must see all the traffic. */
static bool ungrouped_kinds_differ(const struct hg_config *config)
{
    unsigned kinds = 0;
    for (unsigned i = 0; i < config->sensor_count; i++)
        kinds |= *config->sensors[i].group_name ? 0 : 1u << config->sensors[i].kind;
    return __builtin_popcount(kinds) > 1;
}

static unsigned index_of(const struct hg_config *config, const char *name)
{
    unsigned index = 0;
    while (index < config->group_count && strcmp(config->groups[index].name, name) != 0)
        index++;
    return index;
}

bool hg_config_has_group(const struct hg_config *config, const char *name)
{
    return index_of(config, name) < config->group_count;
}

static int add_groups_that_sensors_name(const struct hg_settings *settings,
                                        const struct hg_group_config *common, struct hg_config *config,
                                        const struct hg_setting *const written_in[], struct hg_error *error)
{
    bool by_kind = ungrouped_kinds_differ(config);
    for (unsigned i = 0; i < config->sensor_count; i++) {
        char *name = config->sensors[i].group_name;
        /* The groups of the kinds stand in for the group "default", and so take its settings. */
        int origin = *name ? HG_TOP_LEVEL : origin_of(settings, HG_DEFAULT_GROUP);
        if (!*name)
            strlcpy(name, by_kind ? hg_sensor_kind_names[config->sensors[i].kind] : HG_DEFAULT_GROUP,
                    HG_NAME_SIZE);
        if (origin_of(settings, name) != HG_TOP_LEVEL || index_of(config, name) < config->group_count)
            continue;
        if (config->group_count == HG_MAX_GROUPS) {
            refuse_too_many(error);
            return hg_setting_locate_error(settings, written_in[i], error);
        }
        if (hg_add_group(settings, name, origin, common, config, error))
            return -1;
    }
    return 0;
}

static bool has_sensor(const struct hg_config *config, const char *group)
{
    for (unsigned i = 0; i < config->sensor_count; i++)
        if (strcmp(config->sensors[i].group_name, group) == 0)
            return true;
    return false;
}

static int add_groups_of_file(const struct hg_settings *settings, const struct hg_group_config *common,
                              struct hg_config *config, struct hg_error *error)
{
    for (size_t i = 0; i < settings->group_names.count; i++) {
        const char *name = settings->group_names.items[i];
        bool replaced = strcmp(name, HG_DEFAULT_GROUP) == 0 && !has_sensor(config, name) &&
                        hg_settings_find(settings, "sensor", HG_TOP_LEVEL);
        if (replaced)
            continue;
        if (config->group_count == HG_MAX_GROUPS) {
            refuse_too_many(error);
            return hg_error_locate(error, "%s:%u", settings->file, settings->group_lines[i]);
        }
        if (hg_add_group(settings, name, (int)i, common, config, error))
            return -1;
    }
    return 0;
}

int hg_read_sensors_and_groups(const struct hg_settings *settings, const struct hg_group_config *common,
                               struct hg_config *config, struct hg_error *error)
{
    const struct hg_setting *written_in[HG_MAX_SENSORS] = {0};
    if (read_sensors(settings, config, written_in, error) ||
        add_groups_that_sensors_name(settings, common, config, written_in, error) ||
        add_groups_of_file(settings, common, config, error))
        return -1;
    for (unsigned i = 0; i < config->sensor_count; i++)
        config->sensors[i].group = index_of(config, config->sensors[i].group_name);
    for (unsigned i = 0; i < config->group_count; i++) {
        const char *name = config->groups[i].name;
        if (!has_sensor(config, name))
            return hg_refuse(error,
                             "%s:%u: the group '%s' has no sensor; list some under 'sensors:', or remove it",
                             settings->file, settings->group_lines[origin_of(settings, name)], name);
    }
    /* Rules can be checked without any sensor. */
    return config->group_count
               ? 0
               : hg_add_group(settings, HG_DEFAULT_GROUP, HG_TOP_LEVEL, common, config, error);
}
