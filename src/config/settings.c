#include "config/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "config/values.h"

enum { MAX_SETTINGS = 10000 };

/* Whether the command line, whose settings come first, gives what a line of the file would. */
static bool overridden(const struct hg_settings *settings, const struct hg_setting *setting)
{
    if (setting->option->type == &hg_words_value)
        return settings->eal.count > 0;
    if (setting->group != HG_TOP_LEVEL &&
        (setting->option->type != &hg_sensors_value ||
         strcmp(settings->group_names.items[setting->group], HG_DEFAULT_GROUP) != 0))
        return false;
    for (size_t i = 0; i < settings->count && !settings->items[i].line; i++)
        if (settings->items[i].option == setting->option)
            return true;
    return false;
}

static void remove_option(struct hg_settings *settings, const struct hg_option *option)
{
    size_t kept = 0;
    for (size_t i = 0; i < settings->count; i++)
        if (settings->items[i].option == option)
            free(settings->items[i].text);
        else
            settings->items[kept++] = settings->items[i];
    settings->count = kept;
}

/* Where "off" is a value, users also try "on". */
static bool means_on(const struct hg_option *option, const char *text)
{
    struct hg_error ignored;
    bool on;
    return option->may_be_off && hg_read_switch(text, &on, &ignored) == 0 && on;
}

int hg_settings_add(struct hg_settings *settings, const struct hg_option *option, const char *text,
                    unsigned line, int group, struct hg_error *error)
{
    struct hg_setting setting = {.option = option, .line = line, .group = group};
    if (!*text) {
        hg_error_set(error, HG_BAD_USAGE, "the value is empty; write %s",
                     option->argument ? option->argument : "true or false");
        return hg_setting_locate_error(settings, &setting, error);
    }
    if (option->type->path && means_on(option, text)) {
        hg_error_set(error, HG_BAD_USAGE, "'%s' names no file; write a path, or off", text);
        return hg_setting_locate_error(settings, &setting, error);
    }
    if (settings->count == MAX_SETTINGS) {
        hg_error_set(error, HG_BAD_USAGE, "there are more than %d values; keep long lists in rules files",
                     MAX_SETTINGS);
        return hg_setting_locate_error(settings, &setting, error);
    }
    bool ring = strcmp(option->name, "ring") == 0;
    if (ring)
        setting.option = hg_option_find("sensor", HG_IN_FILE);
    if (line && overridden(settings, &setting))
        return 0;
    if (!line && !option->type->list)
        remove_option(settings, option);

    if (line && option->type->path && !hg_means_off(option, text))
        setting.text = hg_path_beside(settings->file, text);
    else
        setting.text = hg_format("%s%s", ring ? "ring:" : "", text);
    settings->items = hg_need(reallocarray(settings->items, settings->count + 1, sizeof setting));
    settings->items[settings->count++] = setting;
    return 0;
}

const struct hg_setting *hg_settings_find(const struct hg_settings *settings, const char *name, int group)
{
    for (size_t i = 0; i < settings->count; i++)
        if (settings->items[i].group == group && strcmp(settings->items[i].option->name, name) == 0)
            return &settings->items[i];
    return NULL;
}

int hg_settings_apply(const struct hg_settings *settings, int origin, struct hg_config *config,
                      struct hg_group_config *group, struct hg_error *error)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct hg_setting *setting = &settings->items[i];
        if (setting->group == origin && setting->option->size &&
            hg_option_read(setting->option, setting->text, hg_option_base(setting->option, config, group),
                           error))
            return hg_setting_locate_error(settings, setting, error);
    }
    group->key_given |= hg_settings_find(settings, "key", origin) != NULL;
    return 0;
}

int hg_setting_locate_error(const struct hg_settings *settings, const struct hg_setting *setting,
                            struct hg_error *error)
{
    if (setting->line)
        return hg_error_locate(error, "%s:%u: %s", settings->file, setting->line, setting->option->name);
    return hg_error_locate(error, "--%s", setting->option->name);
}

void hg_settings_free(struct hg_settings *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        free(settings->items[i].text);
    free(settings->items);
    hg_strings_clear(&settings->eal);
    hg_strings_clear(&settings->operands);
    hg_strings_clear(&settings->group_names);
}
