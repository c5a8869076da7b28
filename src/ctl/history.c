#include "ctl/history.h"

#include <stdlib.h>
#include <string.h>

#include <bsd/string.h>

#include "base/clock.h"
#include "ctl/history_report.h"
#include "ctl/moment.h"
#include "ctl/reply.h"
#include "serve/connection.h"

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
