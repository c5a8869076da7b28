#include <string.h>

#include "config/options.h"

#define NEEDS_RESTART "which needs a restart; undo it to reload the rest"

/* The first option whose field differs between two configurations, or between two groups. */
static const char *changed_option(const void *running, const void *next, bool of_group)
{
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++) {
        if (option->reloads || !option->size || !(option->scopes & HG_IN_GROUP) == of_group ||
            !hg_option_serves(option, HG_AGENT))
            continue;
        const void *a = (const char *)running + option->offset, *b = (const char *)next + option->offset;
        if (option->type->same ? !option->type->same(a, b) : memcmp(a, b, option->size) != 0)
            return option->name;
    }
    return NULL;
}

static const char *output_of(const struct hg_config *config, const struct hg_sensor_config *sensor)
{
    return *sensor->output || !config->outputs.count ? sensor->output : config->outputs.items[0];
}

static const char *changed_parameter(const struct hg_config *config, const struct hg_sensor_config *a,
                                     const struct hg_sensor_config *b)
{
    if (a->group != b->group)
        return "group";
    if (strcmp(output_of(config, a), output_of(config, b)) != 0)
        return "output";
    if (memcmp(a->mac, b->mac, sizeof a->mac) != 0)
        return "mac";
    if (memcmp(&a->local, &b->local, sizeof a->local) != 0)
        return "src";
    return a->vni != b->vni ? "vni" : NULL;
}

static int check_groups(const struct hg_config *running, const struct hg_config *next, struct hg_error *error)
{
    /* Groups past the count have empty names. */
    for (unsigned i = 0; i < HG_MAX_GROUPS; i++)
        if (strcmp(running->groups[i].name, next->groups[i].name) != 0)
            return hg_refuse(error, "groups: a group was added, removed, renamed or moved, " NEEDS_RESTART);
    for (unsigned i = 0; i < running->group_count; i++) {
        const struct hg_group_config *a = &running->groups[i], *b = &next->groups[i];
        const char *name = changed_option(a, b, true);
        if (running->program == HG_AGENT && a->key_given != b->key_given)
            name = "key";
        if (name)
            return hg_refuse(error, "%s: changed for the group '%s', " NEEDS_RESTART, name, a->name);
    }
    return 0;
}

int hg_config_check_reload(const struct hg_config *running, const struct hg_config *next,
                           struct hg_error *error)
{
    const char *name = changed_option(running, next, false);
    /* An agent adopts from the daemon what it is not given, so even giving the default is a change. */
    if (running->program == HG_AGENT && running->home_given != next->home_given)
        name = "home";
    if (running->program == HG_AGENT && running->tunnels_given != next->tunnels_given)
        name = "tunnels";
    if (name)
        return hg_refuse(error, "%s: changed, " NEEDS_RESTART, name);
    if (check_groups(running, next, error))
        return -1;

    for (const struct hg_sensor_config *a = running->sensors; a < running->sensors + running->sensor_count;
         a++)
        for (const struct hg_sensor_config *b = next->sensors; b < next->sensors + next->sensor_count; b++) {
            name = strcmp(a->identity, b->identity) == 0 ? changed_parameter(running, a, b) : NULL;
            if (name)
                return hg_refuse(error, "sensor %s: its %s changed, " NEEDS_RESTART, b->name, name);
        }
    return 0;
}
