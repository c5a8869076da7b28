#include "control/shunt_commands.h"

#include <stdlib.h>

#include "control/endpoints.h"
#include "control/shunt_list.h"
#include "serve/connection.h"

static int read_group(const struct hg_control *control, const json_t *request, struct hg_shunt *shunt,
                      struct hg_error *error)
{
    const json_t *given = json_object_get(request, "group");
    const char *name = json_string_value(given);
    if (given && !name && !json_is_null(given))
        return hg_refuse(error, "group must be a name in quotes; leave it out to mean every group");
    if (name && !hg_config_has_group(control->config, name))
        return hg_refuse(error, "there is no group '%.100s'; status lists them", name);
    shunt->group = name ? name : "";
    return 0;
}

static int read_expiry(const struct hg_control *control, const json_t *request, struct hg_shunt *shunt,
                       struct hg_error *error)
{
    double duration = json_number_value(json_object_get(request, "seconds")) * HG_SECOND;
    if (!(duration > 0 && duration <= (double)HG_LONGEST_SHUNT))
        return hg_refuse(error, "a shunt lasts more than no time, and a year at most");
    shunt->expiry = hg_dataplane_now(control->dataplane) + (uint64_t)duration;
    return 0;
}

static int read_ends(const json_t *request, struct hg_shunt *shunt, struct hg_error *error)
{
    struct hg_endpoints endpoints;
    if (hg_endpoints_read(request, &endpoints, error))
        return -1;
    if (endpoints.ports_given == 1 || (!endpoints.ports_given && endpoints.protocol_given))
        return hg_refuse(error,
                         "give both ports for a connection, or neither and no protocol for a pair of hosts");
    shunt->ends = endpoints.kept;
    return 0;
}

void hg_command_shunt_add(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_shunt shunt;
    struct hg_error error;
    if (read_ends(request, &shunt, &error) || read_group(context, request, &shunt, &error) ||
        read_expiry(context, request, &shunt, &error) || hg_shunt_list_add(context, &shunt, &error))
        hg_call_fail(call, &error);
    else
        hg_publish_and_answer(context, call, json_object());
}

static int add_line(struct hg_control *control, const char *line, struct hg_shunt *shunt,
                    struct hg_error *error)
{
    enum { LEAST_WORDS = 2, MOST_WORDS = 3 };
    char *copy = hg_need(strdup(line)), *rest, *words[MOST_WORDS + 1];
    for (unsigned i = 0; i <= MOST_WORDS; i++)
        words[i] = strtok_r(i ? NULL : copy, " \t", &rest);
    json_t *ends = NULL;
    if (!words[LEAST_WORDS - 1] || words[MOST_WORDS])
        hg_error_set(error, HG_BAD_USAGE, "'%.120s' is no shunt; write SRC[:PORT] DST[:PORT] [PROTO]", line);
    else
        ends = hg_connection_parse(words, error);
    int result = !ends || read_ends(ends, shunt, error) ? -1 : hg_shunt_list_add(control, shunt, error);
    json_decref(ends);
    free(copy);
    return result;
}

static int check_lines(const json_t *lines, struct hg_error *error)
{
    size_t texts = 0;
    while (json_is_string(json_array_get(lines, texts)))
        texts++;
    if (!json_is_array(lines) || texts != json_array_size(lines))
        return hg_refuse(error, "lines must be a list of texts, such as [\"10.0.0.1 10.0.0.2\"]");
    return 0;
}

void hg_command_shunt_add_lines(void *context, struct hg_call *call, const json_t *request)
{
    json_t *lines = json_object_get(request, "lines"), *line;
    struct hg_shunt shunt;
    struct hg_error error;
    if (check_lines(lines, &error) || read_group(context, request, &shunt, &error) ||
        read_expiry(context, request, &shunt, &error)) {
        hg_call_fail(call, &error);
        return;
    }
    json_t *refused = json_array(), *result = json_pack("{so}", "refused", refused);
    size_t index;
    json_array_foreach (lines, index, line)
        if (json_string_length(line) && add_line(context, json_string_value(line), &shunt, &error))
            json_array_append_new(
                refused, json_pack("{sI so}", "index", (json_int_t)index, "error", hg_json_text(error.text)));
    /* The next round of hg_watch publishes what has been added by then. */
    if (json_is_true(json_object_get(request, "more")))
        hg_call_answer(call, result);
    else
        hg_publish_and_answer(context, call, result);
}

static int remove_named(struct hg_control *control, const json_t *request, struct hg_error *error)
{
    struct hg_shunt shunt;
    if (read_ends(request, &shunt, error) || read_group(control, request, &shunt, error))
        return -1;
    return hg_shunt_list_remove(control, &shunt)
               ? 0
               : hg_fail(error, "there is no such shunt; shunt list shows them");
}

void hg_command_shunt_del(void *context, struct hg_call *call, const json_t *request)
{
    struct hg_error error;
    remove_named(context, request, &error) ? hg_call_fail(call, &error)
                                           : hg_publish_and_answer(context, call, json_object());
}

/* A page takes the control thread a millisecond or two. */
#define SHUNTS_A_PAGE 1000

static json_t *shunt_json(const struct hg_shunt *shunt, uint64_t now)
{
    struct hg_tuple tuple = hg_tuple_of(&shunt->ends);
    uint64_t left = shunt->expiry - RTE_MIN(now, shunt->expiry);
    json_t *element = hg_endpoints_json(&tuple, tuple.has_ports);
    json_object_set_new(element, "seconds", json_integer((json_int_t)((left + HG_SECOND - 1) / HG_SECOND)));
    json_object_set_new(element, "group", *shunt->group ? hg_json_text(shunt->group) : json_null());
    return element;
}

static int read_cursor(const json_t *request, struct hg_shunt_cursor *cursor, struct hg_error *error)
{
    json_t *from = json_object_get(request, "from");
    json_int_t scope = 0, signature = 0;
    if (from && !json_is_null(from) &&
        (json_unpack(from, "[II!]", &scope, &signature) || scope < 0 || scope > HG_SHUNT_SCOPES))
        return hg_refuse(error, "from must be null for the first page, or the last page's next");
    *cursor = (struct hg_shunt_cursor){(unsigned)scope, (uint64_t)signature};
    return 0;
}

void hg_command_shunt_list(void *context, struct hg_call *call, const json_t *request)
{
    const struct hg_control *control = context;
    struct hg_shunt_cursor cursor;
    struct hg_error error;
    if (read_cursor(request, &cursor, &error)) {
        hg_call_fail(call, &error);
        return;
    }
    uint64_t now = hg_dataplane_now(control->dataplane);
    json_t *shunts = json_array(), *result = json_pack("{so}", "shunts", shunts);
    struct hg_shunt shunt;
    while (json_array_size(shunts) < SHUNTS_A_PAGE && hg_shunt_list_next(control->shunts, &cursor, &shunt))
        json_array_append_new(shunts, shunt_json(&shunt, now));
    if (json_array_size(shunts) == SHUNTS_A_PAGE)
        json_object_set_new(result, "next",
                            json_pack("[II]", (json_int_t)cursor.scope, (json_int_t)cursor.signature));
    hg_call_answer(call, result);
}
