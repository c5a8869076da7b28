#include "ctl/history.h"

#include <stdlib.h>
#include <string.h>

#include <bsd/string.h>

#include "base/clock.h"
#include "ctl/history_search.h"
#include "ctl/history_view.h"
#include "ctl/moment.h"
#include "ctl/reply.h"
#include "ctl/table.h"
#include "serve/connection.h"

/* "Meanwhile" reaches this far before a host's first record and after its last, if no time is given. */
#define MARGIN (60 * HG_SECOND)

/* What a host's own records say about which other records concern it. */
struct context {
    json_t *sensors; /* their names are the keys */
    size_t records;
    struct hg_history_time from, to;
};

static int read_limit(const struct hg_invocation *invocation, enum hg_ctl_option option,
                      struct hg_history_time *limit, struct hg_error *error)
{
    const char *text = invocation->options[option];
    uint64_t moment;
    if (!text)
        return 0;
    if (hg_parse_moment(text, hg_wall_clock_now(), option == HG_CTL_UNTIL, &moment, error))
        return hg_error_locate(error, option == HG_CTL_UNTIL ? "--until" : "--since");
    *limit = hg_history_time(moment);
    return 0;
}

static int read_question(const struct hg_invocation *invocation, struct hg_history_search *search,
                         struct hg_error *error)
{
    if ((invocation->operands[0] && hg_host_parse(invocation->operands[0], &search->host, error)) ||
        read_limit(invocation, HG_CTL_SINCE, &search->since, error) ||
        read_limit(invocation, HG_CTL_UNTIL, &search->until, error))
        return -1;
    if (*search->until.text && strcmp(search->since.text, search->until.text) > 0)
        return hg_refuse(error, "--since is %s, which is after --until, %s; give each its date",
                         search->since.text, search->until.text);
    return 0;
}

/* Returns the path in fresh memory, or NULL. */
static char *find_file(struct hg_invocation *invocation, struct hg_error *error)
{
    if (invocation->options[HG_CTL_HISTORY])
        return hg_format("%s", invocation->options[HG_CTL_HISTORY]);
    json_t *ledger = hg_ctl_ask(&invocation->client, "stats", NULL, error);
    const char *file = hg_text_at(json_object_get(ledger, "history"), "file");
    char *path = *file ? hg_format("%s", file) : NULL;
    if (!ledger)
        strlcat(error->text, ". To read a history while it is down, give --history FILE", sizeof error->text);
    else if (!path)
        hg_error_set(error, HG_FAILED, "no history is kept; start headgate with --history FILE");
    json_decref(ledger);
    return path;
}

static json_t *parse(struct hg_history_line line)
{
    return json_loadb(line.text, line.length, 0, NULL);
}

static struct hg_history_time shifted_time(const json_t *record, int64_t shift)
{
    uint64_t time = 0;
    struct hg_error ignored;
    hg_parse_moment(hg_text_at(record, "time"), 0, false, &time, &ignored);
    return hg_history_time(time + (uint64_t)shift);
}

static struct context context_of(const struct hg_history_search *search)
{
    struct context context = {.sensors = json_object()};
    for (size_t i = 0; i < search->count; i++) {
        json_t *record = hg_history_line_has_addresses(search->lines[i]) ? parse(search->lines[i]) : NULL;
        if (!record)
            continue;
        json_object_set(context.sensors, hg_text_at(record, "sensor"), json_true());
        json_object_set(context.sensors, hg_text_at(record, "from_sensor"), json_true());
        if (!context.records++)
            context.from = shifted_time(record, -(int64_t)MARGIN);
        context.to = shifted_time(record, MARGIN);
        json_decref(record);
    }
    return context;
}

/* Loss at an input or before the sensors, and skipped records, may have hit any host. */
static bool concerns_host(const json_t *record, const struct context *context)
{
    size_t index;
    json_t *count, *counts = json_object_get(record, "counts");
    json_array_foreach (counts, index, count)
        if (concerns_host(count, context))
            return true;
    if (counts)
        return hg_count_at(record, "skipped") > 0;
    const char *sensor = hg_text_at(record, "sensor");
    return !*sensor || json_object_get(context->sensors, sensor);
}

/* There can be a record of loss for every second of months, so those are shown only near the host's own. */
static bool is_distant_loss(const struct hg_history_search *search, struct hg_history_line line,
                            const struct context *context)
{
    const char *time = line.text + strlen(HG_HISTORY_TIME);
    return hg_history_line_is(line, "loss") && !*search->since.text && !*search->until.text &&
           context->records &&
           (memcmp(time, context->from.text, HG_HISTORY_TIME_LENGTH) < 0 ||
            memcmp(time, context->to.text, HG_HISTORY_TIME_LENGTH) > 0);
}

static void print_records(struct hg_history_search *search, const char *host, bool as_json)
{
    struct context context = host ? context_of(search) : (struct context){0};
    for (size_t i = 0; i < search->count && !ferror(stdout); i++) {
        struct hg_history_line line = search->lines[i];
        if (host && is_distant_loss(search, line, &context))
            continue;
        json_t *record = parse(line);
        search->damaged += !record;
        if (record && (!host || hg_history_line_has_addresses(line) || concerns_host(record, &context))) {
            if (as_json)
                printf("%.*s\n", (int)line.length, line.text);
            else
                hg_print_record(stdout, record);
        }
        json_decref(record);
    }
    if (host && !context.records && !as_json)
        hg_print_line(stdout, "No record names %s. The history reaches back to %s.", host,
                      *search->oldest.text ? search->oldest.text : "no time yet");
    if (search->damaged)
        fprintf(stderr, "headgatectl: damaged lines that were left out: %zu\n", search->damaged);
    json_decref(context.sensors);
}

int hg_ctl_history(struct hg_invocation *invocation, struct hg_error *error)
{
    struct hg_history_search search = {0};
    char *path = read_question(invocation, &search, error) ? NULL : find_file(invocation, error);
    int result = path ? hg_history_search(path, &search, error) : -1;
    if (!result)
        print_records(&search, invocation->operands[0], invocation->options[HG_CTL_JSON] != NULL);
    hg_history_search_free(&search);
    free(path);
    return result;
}
