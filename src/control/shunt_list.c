#include "control/shunt_list.h"

#include <stdlib.h>

#include "control/endpoints.h"
#include "control/shunt_key.h"

#define ALL_GROUPS UINT8_MAX
#define MAX_SHUNT_SECONDS (366 * 86400)

struct shunt {
    struct hg_kept_tuple ends;
    uint64_t signature, expiry;
    uint8_t groups;
};

struct hg_shunt_list {
    unsigned count;
    struct shunt shunts[HG_MAX_SHUNTS];
};

struct hg_shunt_list *hg_shunt_list_create(void)
{
    return hg_need(calloc(1, sizeof(struct hg_shunt_list)));
}

struct hg_shunts *hg_shunt_list_compile(const struct hg_shunt_list *list)
{
    struct hg_shunts *shunts = list->count ? hg_shunts_create(list->count) : NULL;
    for (unsigned i = 0; i < list->count; i++)
        hg_shunts_add(shunts, list->shunts[i].signature, list->shunts[i].groups);
    return shunts;
}

bool hg_shunt_list_expire(struct hg_shunt_list *list, uint64_t now)
{
    unsigned before = list->count;
    for (unsigned i = list->count; i-- > 0;)
        if (list->shunts[i].expiry <= now)
            list->shunts[i] = list->shunts[--list->count];
    return list->count != before;
}

/* Returns the bit of the group with this name, or 0. */
static uint8_t group_named(const struct hg_config *config, const char *name)
{
    for (unsigned group = 0; group < config->group_count; group++)
        if (strcmp(name, config->groups[group].name) == 0)
            return (uint8_t)(1u << group);
    return 0;
}

/* Returns "" for a shunt in all groups. */
static const char *group_of(const struct hg_control *control, const struct shunt *shunt)
{
    return shunt->groups == ALL_GROUPS ? "" : control->config->groups[__builtin_ctz(shunt->groups)].name;
}

static void sign(const struct hg_control *control, struct shunt *shunt)
{
    const struct hg_secret *secret = &control->dataplane->secret;
    struct hg_tuple tuple = hg_tuple_of(&shunt->ends);
    shunt->signature =
        tuple.has_ports ? hg_sign(secret, &tuple).value : hg_sign_pair(secret, tuple.addresses, tuple.width);
}

/* Brings the state file up to date with the shunt. One that simply expires needs no entry. */
static void keep(struct hg_control *control, const struct shunt *shunt)
{
    char key[HG_JOURNAL_KEY_SIZE];
    uint64_t now = hg_dataplane_now(control->dataplane);
    uint64_t expiry = shunt->expiry > now ? hg_journal_now() + (shunt->expiry - now) / HG_MILLISECOND : 0;
    hg_shunt_key_format(key, &shunt->ends, group_of(control, shunt));
    hg_state_keep(control, (struct hg_journal_record){key, expiry});
}

void hg_shunt_list_keep_all(struct hg_control *control)
{
    for (unsigned i = 0; i < control->shunts->count; i++)
        keep(control, &control->shunts->shunts[i]);
}

bool hg_shunt_list_restore(struct hg_control *control, struct hg_journal_record record)
{
    struct hg_shunt_list *list = control->shunts;
    struct shunt shunt;
    const char *group = hg_shunt_key_parse(record.key, &shunt.ends);
    if (!group || list->count == HG_MAX_SHUNTS ||
        !(shunt.groups = *group ? group_named(control->config, group) : ALL_GROUPS))
        return false;
    sign(control, &shunt);
    uint64_t left = record.expiry - RTE_MIN(record.expiry, hg_journal_now());
    shunt.expiry = hg_dataplane_now(control->dataplane) +
                   RTE_MIN(left, MAX_SHUNT_SECONDS * UINT64_C(1000)) * HG_MILLISECOND;
    list->shunts[list->count++] = shunt;
    return true;
}

void hg_shunt_list_regroup(struct hg_control *control, const struct hg_config *next)
{
    struct hg_shunt_list *list = control->shunts;
    for (struct shunt *shunt = list->shunts; shunt < list->shunts + list->count; shunt++) {
        uint8_t groups =
            shunt->groups == ALL_GROUPS ? ALL_GROUPS : group_named(next, group_of(control, shunt));
        if (!groups) {
            shunt->expiry = 0;
            keep(control, shunt);
        }
        shunt->groups = groups;
    }
    hg_shunt_list_expire(list, 0);
}

static int read_groups(const struct hg_config *config, const json_t *request, uint8_t *groups,
                       struct hg_error *error)
{
    const json_t *given = json_object_get(request, "group");
    const char *name = json_string_value(given);
    if (given && !name && !json_is_null(given))
        return hg_refuse(error, "group must be a name in quotes; leave it out to mean every group");
    *groups = name ? group_named(config, name) : ALL_GROUPS;
    return *groups ? 0 : hg_refuse(error, "there is no group '%.100s'; status lists them", name);
}

static int read_shunt(const struct hg_control *control, const json_t *request, struct shunt *shunt,
                      struct hg_error *error)
{
    struct hg_endpoints endpoints;
    if (hg_endpoints_read(request, &endpoints, error) ||
        read_groups(control->config, request, &shunt->groups, error))
        return -1;
    if (endpoints.ports_given == 1 || (!endpoints.ports_given && endpoints.protocol_given))
        return hg_refuse(error,
                         "give both ports for a connection, or neither and no protocol for a pair of hosts");

    shunt->ends = endpoints.kept;
    sign(control, shunt);
    return 0;
}

static int add_shunt(struct hg_control *control, const json_t *request, struct hg_error *error)
{
    struct hg_shunt_list *list = control->shunts;
    struct shunt shunt;
    if (read_shunt(control, request, &shunt, error))
        return -1;
    double seconds = json_number_value(json_object_get(request, "seconds"));
    if (!(seconds > 0 && seconds <= MAX_SHUNT_SECONDS))
        return hg_refuse(error, "a shunt lasts more than no time, and a year at most");
    shunt.expiry = hg_dataplane_now(control->dataplane) + (uint64_t)(seconds * HG_SECOND);

    unsigned at = 0;
    while (at < list->count &&
           (list->shunts[at].signature != shunt.signature || list->shunts[at].groups != shunt.groups))
        at++;
    if (at == HG_MAX_SHUNTS)
        return hg_refuse(error,
                         "there are %d shunts already; delete some, or write rules for the lasting ones",
                         HG_MAX_SHUNTS);
    /* A shunt that is renewed with its ends the other way round keeps its key in the state file. */
    if (at < list->count)
        shunt.ends = list->shunts[at].ends;
    list->shunts[at] = shunt;
    keep(control, &shunt);
    list->count += at == list->count;
    return 0;
}

static int delete_matching(struct hg_control *control, const json_t *request, struct hg_error *error)
{
    struct hg_shunt_list *list = control->shunts;
    struct shunt named;
    if (read_shunt(control, request, &named, error))
        return -1;
    for (struct shunt *shunt = list->shunts; shunt < list->shunts + list->count; shunt++)
        if (shunt->signature == named.signature &&
            (named.groups == ALL_GROUPS || named.groups == shunt->groups)) {
            shunt->expiry = 0;
            keep(control, shunt);
        }
    return hg_shunt_list_expire(list, 0) ? 0
                                         : hg_fail(error, "there is no such shunt; shunt list shows them");
}

void hg_command_shunt_add(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_error error;
    add_shunt(context, request, &error) ? hg_call_fail(call, &error)
                                        : hg_publish_and_answer(context, call, json_object());
}

void hg_command_shunt_del(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_error error;
    delete_matching(context, request, &error) ? hg_call_fail(call, &error)
                                              : hg_publish_and_answer(context, call, json_object());
}

void hg_command_shunt_list(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    const struct hg_control *control = context;
    const struct hg_shunt_list *list = control->shunts;
    uint64_t now = hg_dataplane_now(control->dataplane);
    json_t *shunts = json_array();
    for (const struct shunt *shunt = list->shunts; shunt < list->shunts + list->count; shunt++) {
        struct hg_tuple tuple = hg_tuple_of(&shunt->ends);
        json_t *object = hg_endpoints_json(&tuple, tuple.has_ports);
        uint64_t left = shunt->expiry - RTE_MIN(now, shunt->expiry);
        json_object_set_new(object, "seconds",
                            json_integer((json_int_t)((left + HG_SECOND - 1) / HG_SECOND)));
        json_object_set_new(object, "group",
                            shunt->groups == ALL_GROUPS ? json_null()
                                                        : hg_json_text(group_of(control, shunt)));
        json_array_append_new(shunts, object);
    }
    hg_call_answer(call, json_pack("{so}", "shunts", shunts));
}
