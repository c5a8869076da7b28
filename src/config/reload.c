#include <string.h>

#include "config/options.h"

/* The first option that cannot be reloaded, and whose field differs. */
static const char *changed_option(const struct hg_config *running, const struct hg_config *next)
{
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++) {
        if (option->reloads || option->scopes & HG_IN_GROUP || !hg_option_serves(option, HG_AGENT))
            continue;
        if (hg_option_differs(option, running, next))
            return option->name;
    }
    return NULL;
}

static bool has_port_sensor(const struct hg_config *config, const char *port)
{
    for (unsigned i = 0; i < config->sensor_count; i++)
        if (config->sensors[i].kind == HG_SENSOR_PORT && strcmp(config->sensors[i].target, port) == 0)
            return true;
    return false;
}

/* Whether each output of one configuration is an output or a port: sensor of the other. */
static bool sends_on_outputs_of(const struct hg_config *config, const struct hg_config *other)
{
    for (size_t i = 0; i < other->outputs.count; i++)
        if (!hg_strings_hold(&config->outputs, other->outputs.items[i]) &&
            !has_port_sensor(config, other->outputs.items[i]))
            return false;
    return true;
}

/* Fills in how alike each two groups are. The sensors that they share count for more than their names. */
static void compare_groups(const struct hg_config *running, const struct hg_config *next,
                           unsigned likeness[HG_MAX_GROUPS][HG_MAX_GROUPS])
{
    for (unsigned from = 0; from < running->group_count; from++)
        for (unsigned to = 0; to < next->group_count; to++)
            likeness[from][to] = strcmp(running->groups[from].name, next->groups[to].name) == 0;
    for (const struct hg_sensor_config *a = running->sensors; a < running->sensors + running->sensor_count;
         a++)
        for (const struct hg_sensor_config *b = next->sensors; b < next->sensors + next->sensor_count; b++)
            likeness[a->group][b->group] += 2 * (strcmp(a->identity, b->identity) == 0);
}

/* Pairs the groups off, the most alike first, so that a renamed group's connections keep their sensors. */
static void find_predecessors(const struct hg_config *running, struct hg_config *next)
{
    unsigned likeness[HG_MAX_GROUPS][HG_MAX_GROUPS] = {0};
    compare_groups(running, next, likeness);
    for (;;) {
        unsigned best_from = 0, best_to = 0;
        for (unsigned from = 0; from < HG_MAX_GROUPS; from++)
            for (unsigned to = 0; to < HG_MAX_GROUPS; to++)
                if (likeness[from][to] > likeness[best_from][best_to]) {
                    best_from = from;
                    best_to = to;
                }
        if (!likeness[best_from][best_to])
            return;
        next->groups[best_to].has_predecessor = true;
        next->groups[best_to].predecessor = best_from;
        for (unsigned other = 0; other < HG_MAX_GROUPS; other++)
            likeness[best_from][other] = likeness[other][best_to] = 0;
    }
}

int hg_config_check_reload(const struct hg_config *running, struct hg_config *next, struct hg_error *error)
{
    const char *name = changed_option(running, next);
    if (!name && !(sends_on_outputs_of(next, running) && sends_on_outputs_of(running, next)))
        name = "output";
    if (name)
        return hg_refuse(error, "%s: changed, which needs a restart; undo it to reload the rest", name);
    find_predecessors(running, next);
    return 0;
}
