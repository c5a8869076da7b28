#include "ctl/commands.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include <bsd/string.h>

#include "base/text.h"
#include "ctl/capture.h"
#include "ctl/figure.h"
#include "ctl/history.h"
#include "ctl/reply.h"
#include "ctl/run_feed.h"
#include "ctl/run_guard.h"
#include "ctl/run_suricata.h"
#include "ctl/sample.h"
#include "ctl/shunt_lines.h"
#include "ctl/shunt_pages.h"
#include "ctl/table.h"
#include "ctl/top.h"
#include "serve/connection.h"

/* In microseconds. */
enum { SAMPLE_GAP = 500000, DRAIN_POLL = 200000, RUN_RETRY = 20000, RUN_TIMEOUT = 2000000 };

enum { MAX_FLOWS = 10000 };

/* Takes over the result, which is NULL after an error. */
static int show(const struct hg_invocation *invocation, json_t *result)
{
    hg_view_fn *view = invocation->options[HG_CTL_JSON] ? hg_view_json : invocation->command->view;
    if (!result)
        return -1;
    if (view)
        view(stdout, result);
    json_decref(result);
    return 0;
}

static json_t *ask(struct hg_invocation *invocation, json_t *arguments, struct hg_error *error)
{
    return hg_ctl_ask(&invocation->client, invocation->command->request, arguments, error);
}

static int ask_and_show(struct hg_invocation *invocation, struct hg_error *error)
{
    return show(invocation, ask(invocation, NULL, error));
}

static int reload(struct hg_invocation *invocation, struct hg_error *error)
{
    invocation->client.patient = true;
    return ask_and_show(invocation, error);
}

static int status(struct hg_invocation *invocation, struct hg_error *error)
{
    struct hg_sample sample = {0};
    if (hg_sample_renew(&sample, &invocation->client, error) < 0)
        return -1;
    usleep(SAMPLE_GAP);
    hg_sample_renew(&sample, &invocation->client, error);
    return show(invocation, sample.ledger);
}

static int top(struct hg_invocation *invocation, struct hg_error *error)
{
    return hg_top(&invocation->client, error);
}

/* Frees the request on error. */
static int add_name(json_t *request, const char *key, const char *name, struct hg_error *error)
{
    if (json_object_set_new(request, key, json_string(name)) == 0)
        return 0;
    json_decref(request);
    return hg_refuse(error, "no %s is called '%.80s', which is not UTF-8; see headgatectl status", key, name);
}

static json_t *ask_about_sensor(struct hg_invocation *invocation, struct hg_error *error)
{
    json_t *request = json_object();
    return add_name(request, "sensor", invocation->operands[0], error) < 0 ? NULL
                                                                           : ask(invocation, request, error);
}

static int attach(struct hg_invocation *invocation, struct hg_error *error)
{
    return show(invocation, ask_about_sensor(invocation, error));
}

/*
 * Counts the connections of the named sensors, or returns -1 if one was resumed. A sensor that a reload has
 * removed counts as 0.
 */
static long long connections_left(const json_t *ledger, const json_t *names, struct hg_error *error)
{
    long long left = 0;
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        json_t *sensor = hg_row_with(json_object_get(ledger, "sensors"), "name", json_string_value(name));
        if (strcmp(hg_text_at(sensor, "state"), "up") == 0)
            return hg_fail(error, "%s: it was resumed meanwhile; drain it again", json_string_value(name));
        left += hg_count_at(sensor, "connections");
    }
    return left;
}

/*
 * The daemon counts connections by scanning its tables. The scan that is under way at the start may miss
 * some, so this waits for the next one too.
 */
static int await_drained(struct hg_ctl_client *client, const json_t *names, struct hg_error *error)
{
    for (long long first = -1, shown = 0;; usleep(DRAIN_POLL)) {
        json_t *ledger = hg_ctl_ask(client, "stats", NULL, error);
        long long left = ledger ? connections_left(ledger, names, error) : -1;
        long long census = hg_count_at(json_object_get(ledger, "flows"), "census");
        json_decref(ledger);
        first = first < 0 ? census : first;
        if (left < 0 || (left == 0 && census >= first + 2))
            return left < 0 ? -1 : 0;
        if (left != shown && isatty(STDERR_FILENO))
            fprintf(stderr, "connections left: %s\n", hg_figure_count(shown = left).text);
    }
}

static int change_state(struct hg_invocation *invocation, struct hg_error *error)
{
    json_t *result = ask_about_sensor(invocation, error), *names = json_object_get(result, "sensors"), *name;
    bool wait = invocation->options[HG_CTL_WAIT],
         resume = strcmp(invocation->command->request, "resume") == 0;
    int outcome = !result ? -1 : wait ? await_drained(&invocation->client, names, error) : 0;
    size_t index;
    json_array_foreach (outcome == 0 ? names : NULL, index, name)
        hg_print_line(stdout, "%s: %s", json_string_value(name),
                      resume ? "resumed"
                      : wait ? "drained"
                             : "draining");
    json_decref(result);
    return outcome;
}

static int explain(struct hg_invocation *invocation, struct hg_error *error)
{
    json_t *request = hg_connection_parse(invocation->operands, error);
    if (!request)
        return -1;
    return show(invocation, ask(invocation, request, error));
}

static int flows(struct hg_invocation *invocation, struct hg_error *error)
{
    const char *text = invocation->options[HG_CTL_LIMIT];
    uint64_t limit = 20;
    if (text && hg_parse_count(text, 1, MAX_FLOWS, &limit, error) < 0)
        return hg_error_locate(error, "--limit");
    const char *host = invocation->operands[0];
    if (host && hg_host_parse(host, &(struct hg_prefix){0}, error))
        return -1;
    return show(invocation,
                ask(invocation, json_pack("{sI ss*}", "limit", (json_int_t)limit, "host", host), error));
}

/* Returns a request with the duration and the group, or NULL. */
static json_t *shunt_terms(const struct hg_invocation *invocation, struct hg_error *error)
{
    const char *text = invocation->options[HG_CTL_FOR], *group = invocation->options[HG_CTL_GROUP];
    uint64_t duration = 3600 * HG_SECOND;
    if (text && hg_parse_duration(text, HG_SECOND, HG_SECOND * 86400 * 30, &duration, error) < 0) {
        hg_error_locate(error, "--for");
        return NULL;
    }
    json_t *terms = json_object();
    if (invocation->command->options & 1 << HG_CTL_FOR)
        json_object_set_new(terms, "seconds", json_integer((json_int_t)(duration / HG_SECOND)));
    return group && add_name(terms, "group", group, error) < 0 ? NULL : terms;
}

static int shunt_operands(struct hg_invocation *invocation, json_t *terms, struct hg_error *error)
{
    if (!invocation->operands[1])
        return hg_refuse(error,
                         "shunt add: too few words; give two ends, or - to read them from standard input");
    json_t *request = hg_connection_parse(invocation->operands, error);
    if (!request)
        return -1;
    int ports = !!json_object_get(request, "source_port") + !!json_object_get(request, "destination_port");
    if (ports == 1 || (ports == 0 && invocation->operands[2])) {
        json_decref(request);
        return hg_refuse(error,
                         "shunt: give both ports for a connection, or for a host pair no port or protocol");
    }
    if (ports && !invocation->operands[2])
        json_object_set_new(request, "protocol", json_integer(IPPROTO_TCP));
    json_object_update(request, terms);
    return show(invocation, ask(invocation, request, error));
}

static int shunt(struct hg_invocation *invocation, struct hg_error *error)
{
    json_t *terms = shunt_terms(invocation, error);
    if (!terms)
        return -1;
    bool reads_input = strcmp(invocation->operands[0], "-") == 0 && !invocation->operands[1];
    int result = reads_input ? hg_send_shunt_lines(&invocation->client, terms, error)
                             : shunt_operands(invocation, terms, error);
    json_decref(terms);
    return result;
}

static int list_shunts(struct hg_invocation *invocation, struct hg_error *error)
{
    return hg_print_shunts(&invocation->client, invocation->options[HG_CTL_JSON] != NULL, error);
}

/* Tells the primary of the reader that is about to start, and learns whether it reads feeds. */
static int announce_reader(struct hg_invocation *invocation, bool *reads_feeds, struct hg_error *error)
{
    json_t *result;
    /* A predecessor that was just killed takes a moment to exit. */
    for (int waited = 0; !(result = ask_about_sensor(invocation, error)); waited += RUN_RETRY) {
        /* The reader of a feed may start before its primary. */
        if (!invocation->client.answered &&
            hg_names_a_feed(invocation->operands[0], invocation->operands + 1)) {
            *reads_feeds = true;
            return 0;
        }
        if (!invocation->client.answered)
            strlcat(error->text, ". The reader of a feed can start first, as run feed:NAME",
                    sizeof error->text);
        if (!invocation->client.answered || error->status != HG_FAILED || waited >= RUN_TIMEOUT)
            return -1;
        usleep(RUN_RETRY);
    }
    *reads_feeds = json_is_true(json_object_get(result, "feed"));
    json_decref(result);
    return 0;
}

static int run(struct hg_invocation *invocation, struct hg_error *error)
{
    char **command = invocation->operands + 1;
    const char *user = invocation->options[HG_CTL_USER];
    bool reads_feeds;
    if (hg_check_suricata_includes(command, error) || announce_reader(invocation, &reads_feeds, error))
        return -1;
    if (user && !reads_feeds)
        return hg_refuse(error, "--user: the reader of a ring must be the primary's user; leave it out");
    if (reads_feeds &&
        hg_prepare_feed_reader(invocation->client.path, invocation->operands[0], user, command[0], error))
        return -1;
    /* A feed's reader outlives its primary. */
    if (!reads_feeds)
        hg_run_guard_start(invocation->client.server);
    execvp(command[0], command);
    return hg_fail(error, "%.300s: %s; name a program on PATH, or give its path", command[0],
                   strerror(errno));
}

enum {
    JSON = 1 << HG_CTL_JSON,
    WAIT = 1 << HG_CTL_WAIT,
    FOR = 1 << HG_CTL_FOR,
    GROUP = 1 << HG_CTL_GROUP,
    LIMIT = 1 << HG_CTL_LIMIT,
    USER = 1 << HG_CTL_USER,
    OF_HISTORY = 1 << HG_CTL_SINCE | 1 << HG_CTL_UNTIL | 1 << HG_CTL_HISTORY,
    OF_CAPTURE = 1 << HG_CTL_DROPPED | 1 << HG_CTL_SENSOR | 1 << HG_CTL_COUNT | 1 << HG_CTL_WRITE,
};

#define CONNECTION "SRC[:PORT] DST[:PORT] [PROTO]"

const struct hg_ctl_command hg_ctl_commands[] = {
    {"status", "[--json]", "loss, sensors, rates, drops and lcore load", 0, 0, JSON, status, NULL,
     hg_view_status},
    {"top", "", "the same, live", 0, 0, 0, top, NULL, NULL},
    {"stats", "--json", "the ledger", 0, 0, JSON, ask_and_show, "stats", hg_view_json},
    {"ports", "[--json]", "how each port was set up, for a bug report", 0, 0, JSON, ask_and_show, "ports",
     hg_view_ports},
    {"reload", "[--json]", "read rules, lists and sensors again", 0, 0, JSON, reload, "reload",
     hg_view_reload},
    {"drain", "SENSOR [--wait]", "give it no new connections", 1, 1, WAIT, change_state, "drain", NULL},
    {"resume", "SENSOR", "undo drain", 1, 1, 0, change_state, "resume", NULL},
    {"explain", CONNECTION " [--json]", "which rule matches, and which sensors get it", 2, 3, JSON, explain,
     "explain", hg_view_explanation},
    {"rules", "[--json]", "hits for each rule", 0, 0, JSON, ask_and_show, "rules", hg_view_rules},
    {"flows", "[HOST] [--limit N] [--json]", "the largest connections and what they lost; 20 by default", 0,
     1, JSON | LIMIT, flows, "flows", hg_view_flows},
    {"history", "[HOST] [--since T] [--until T] [--history FILE] [--json]",
     "what happened to a host, and to its sensors", 0, 1, JSON | OF_HISTORY, hg_ctl_history, NULL, NULL},
    {"capture", "[--dropped] [--sensor S] [-c N] -w FILE [FILTER]",
     "live frames as pcapng, each with its fate", 0, UINT_MAX, OF_CAPTURE, hg_ctl_capture, NULL, NULL},
    {"shunt add", CONNECTION " [--for DURATION] [--group NAME]",
     "stop a connection or host pair; for 1h by default", 1, 3, FOR | GROUP, shunt, "shunt-add", NULL},
    {"shunt del", CONNECTION " [--group NAME]", "let it through again", 2, 3, GROUP, shunt, "shunt-del",
     NULL},
    {"shunt list", "[--json]", "the shunts on request", 0, 0, JSON, list_shunts, NULL, NULL},
    {"attach", "SENSOR", "print its reader's command or Suricata YAML", 1, 1, 0, attach, "attach",
     hg_view_text},
    {"run", "SENSOR[,SENSOR...] [--user NAME] -- COMMAND...",
     "run COMMAND as the reader of these rings or feeds", 2, UINT_MAX, USER, run, "run", NULL},
    {0},
};
