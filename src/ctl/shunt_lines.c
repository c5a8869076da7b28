#include "ctl/shunt_lines.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "ctl/reply.h"
#include "ctl/table.h"

/* As JSON the lines of one read can be three times as long, and must still fit a request. */
enum { READ_SIZE = 16384, LONGEST_LINE = 160 };

enum { PATIENCE_SECONDS = 60, RETRY_MICROSECONDS = 200000 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct sender {
    struct hg_ctl_client *client;
    const json_t *terms;
    json_t *lines; /* that have not been sent yet */
    unsigned long long sent, skipped;

    /* The line that is being read, without its comment. */
    char line[LONGEST_LINE];
    size_t length;
    bool in_comment, too_long;
};

static void skip(struct sender *sender, size_t index, const char *cause)
{
    hg_print_line(stderr, "%s: standard input:%llu: %s", program_invocation_short_name,
                  sender->sent + index + 1, cause);
    sender->skipped++;
}

/* A line with no shunt is sent as an empty one, so that the primary's answer tells line numbers. */
static void end_line(struct sender *sender)
{
    const char *start = sender->line, *end = start + sender->length;
    if (sender->length >= strlen(BYTE_ORDER_MARK) &&
        memcmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    const char *fault = sender->too_long ? "the line is too long; write one shunt a line" : NULL;
    for (const char *at = start; at < end && !fault; at++)
        if ((*at < ' ' || *at > '~') && *at != '\t')
            fault = "the line is not plain ASCII; write SRC[:PORT] DST[:PORT] [PROTO]";
    if (fault)
        skip(sender, json_array_size(sender->lines), fault);
    json_array_append_new(sender->lines, json_stringn_nocheck(start, fault ? 0 : (size_t)(end - start)));
    sender->length = 0;
    sender->in_comment = sender->too_long = false;
}

static void take_byte(struct sender *sender, char byte)
{
    sender->in_comment |= byte == '#';
    if (byte == '\n')
        end_line(sender);
    else if (!sender->in_comment && sender->length < sizeof sender->line)
        sender->line[sender->length++] = byte;
    else if (!sender->in_comment && !isspace((unsigned char)byte))
        sender->too_long = true;
}

static json_t *ask(const struct sender *sender, bool more, struct hg_error *error)
{
    json_t *request = json_deep_copy(sender->terms);
    json_object_set(request, "lines", sender->lines);
    json_object_set_new(request, "more", json_boolean(more));
    return hg_ctl_ask(sender->client, "shunt-add-lines", request, error);
}

/* Waits for a primary that restarts. Adding a shunt twice does no harm. */
static int send_lines(struct sender *sender, bool more, struct hg_error *error)
{
    uint64_t deadline = hg_monotonic_now() + PATIENCE_SECONDS * HG_SECOND;
    json_t *result, *refusal;
    for (bool warned = false; !(result = ask(sender, more, error)); warned = true) {
        if (sender->client->answered || hg_monotonic_now() > deadline)
            return hg_error_locate(error, "standard input:%llu", sender->sent + 1);
        if (!warned)
            warnx("%s; trying again for %d s", error->text, PATIENCE_SECONDS);
        usleep(RETRY_MICROSECONDS);
    }
    size_t index;
    json_array_foreach (json_object_get(result, "refused"), index, refusal)
        skip(sender, (size_t)hg_count_at(refusal, "index"), hg_text_at(refusal, "error"));
    json_decref(result);
    sender->sent += json_array_size(sender->lines);
    json_array_clear(sender->lines);
    return 0;
}

static int send_input(struct sender *sender, struct hg_error *error)
{
    char bytes[READ_SIZE];
    for (ssize_t count; (count = read(STDIN_FILENO, bytes, sizeof bytes));) {
        if (count < 0)
            return hg_fail(error, "standard input: %s; give it a pipe or a file", strerror(errno));
        for (ssize_t i = 0; i < count; i++)
            take_byte(sender, bytes[i]);
        if (json_array_size(sender->lines) && send_lines(sender, true, error))
            return -1;
    }
    if (sender->length)
        end_line(sender);
    if (send_lines(sender, false, error))
        return -1;
    if (sender->skipped)
        return hg_refuse(error,
                         "%llu of %llu lines were skipped, and the others are in force; send those again",
                         sender->skipped, sender->sent);
    return 0;
}

int hg_send_shunt_lines(struct hg_ctl_client *client, const json_t *terms, struct hg_error *error)
{
    struct sender sender = {.client = client, .terms = terms, .lines = json_array()};
    /* A wrong socket or group should show now, and not with the first line. */
    json_t *accepted = ask(&sender, true, error);
    int result = accepted ? send_input(&sender, error) : -1;
    json_decref(accepted);
    json_decref(sender.lines);
    return result;
}
