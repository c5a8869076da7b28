#include "ctl/history.h"

#include <stdlib.h>

#include <bsd/string.h>

#include "base/clock.h"
#include "ctl/history_report.h"
#include "ctl/moment.h"
#include "ctl/reply.h"
#include "serve/connection.h"

static int read_period(const char *since, const char *until, struct hg_history_search *search,
                       struct hg_error *error)
{
    uint64_t now = hg_wall_clock_now(), start = 0, end = 0;
    if (since && hg_parse_moment(since, (struct hg_moment_context){.now = now}, &start, error))
        return hg_error_locate(error, "--since");
    struct hg_moment_context context = {.now = now, .is_end = true, .start = start};
    if (until && hg_parse_moment(until, context, &end, error))
        return hg_error_locate(error, "--until");
    if (since)
        search->since = hg_history_time(start);
    if (until)
        search->until = hg_history_time(end);
    if (until && start > end)
        return hg_refuse(error, "--since is %s, which is after --until, %s; give the earlier time to --since",
                         search->since.text, search->until.text);
    return 0;
}

static int read_question(const struct hg_invocation *invocation, struct hg_history_search *search,
                         struct hg_error *error)
{
    if (invocation->operands[0] && hg_host_parse(invocation->operands[0], &search->host, error))
        return -1;
    return read_period(invocation->options[HG_CTL_SINCE], invocation->options[HG_CTL_UNTIL], search, error);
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

int hg_ctl_history(struct hg_invocation *invocation, struct hg_error *error)
{
    struct hg_history_search search = {0};
    char *path = read_question(invocation, &search, error) ? NULL : find_file(invocation, error);
    int result = path ? hg_history_search(path, &search, error) : -1;
    if (!result)
        hg_history_report(&search, invocation->operands[0], invocation->options[HG_CTL_JSON] != NULL);
    hg_history_search_free(&search);
    free(path);
    return result;
}
