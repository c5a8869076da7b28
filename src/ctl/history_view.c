#include "ctl/history_view.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "ctl/figure.h"
#include "ctl/moment.h"
#include "ctl/reply.h"
#include "ctl/table.h"

uint64_t hg_record_time(const json_t *record)
{
    uint64_t time = 0;
    struct hg_error ignored;
    hg_parse_moment(hg_text_at(record, "time"), (struct hg_moment_context){0}, &time, &ignored);
    return time;
}

static bool has(const json_t *record, const char *key, const char *text)
{
    return strcmp(hg_text_at(record, key), text) == 0;
}

static void put_if_any(FILE *out, const char *before, const json_t *record, const char *key)
{
    if (*hg_text_at(record, key))
        fprintf(out, "%s%s", before, hg_text_at(record, key));
}

static void put_ends(FILE *out, const json_t *record, const char *between)
{
    fprintf(out, "%s%s%s", hg_endpoint_at(record, "src_ip", "src_port").text, between,
            hg_endpoint_at(record, "dest_ip", "dest_port").text);
    put_if_any(out, " ", record, "proto");
}

static void put_connection(FILE *out, const json_t *record)
{
    put_ends(out, record, " > ");
    if (has(record, "reason", "moved")) {
        fprintf(out, " moved from %s to %s", hg_text_at(record, "from_sensor"), hg_text_at(record, "sensor"));
    } else if (has(record, "reason", "rule") || has(record, "reason", "passed")) {
        fputs(has(record, "reason", "rule") ? " was dropped" : " was passed", out);
        put_if_any(out, " for group ", record, "group");
        fprintf(out, " by %s: %s", hg_text_at(record, "rule_origin"), hg_text_at(record, "rule"));
    } else if (has(record, "reason", "shunted")) {
        put_if_any(out, " was shunted from ", record, "sensor");
    } else {
        fprintf(out, " began to lose frames (%s)", hg_text_at(record, "reason"));
        put_if_any(out, " at ", record, "sensor");
    }
}

static void put_shunt(FILE *out, const json_t *record)
{
    fputs("shunt of ", out);
    put_ends(out, record, " and ");
    put_if_any(out, " in group ", record, "group");
    if (has(record, "action", "add"))
        fprintf(out, " added, for %s", hg_figure_seconds(hg_number_at(record, "seconds")).text);
    else
        fputs(has(record, "action", "expire") ? " expired" : " deleted", out);
}

/* Prints either the stranded counts or the others, after the heading. Returns whether there were any. */
static bool put_counts(FILE *out, const json_t *record, bool stranded, const char *separator,
                       const char *heading)
{
    bool any = false;
    size_t index;
    json_t *count;
    json_array_foreach (json_object_get(record, "counts"), index, count) {
        if (has(count, "reason", "stranded") != stranded)
            continue;
        fprintf(out, "%s%s%s %s", any ? "" : separator, any ? ", " : heading,
                hg_figure_count(hg_count_at(count, "frames")).text, hg_text_at(count, "reason"));
        put_if_any(out, " at ", count, "sensor");
        put_if_any(out, " at input ", count, "input");
        any = true;
    }
    return any;
}

/* Stranded frames are told apart, because a reader that returns still gets them. */
static void put_loss(FILE *out, const json_t *record)
{
    bool any = put_counts(out, record, false, "", "frames lost: ");
    any |= put_counts(out, record, true, any ? "; " : "", "frames waiting for a reader: ");
    if (hg_count_at(record, "skipped"))
        fprintf(out, "%s%s records skipped", any ? "; " : "",
                hg_figure_count(hg_count_at(record, "skipped")).text);
}

static void put_rules(FILE *out, const json_t *record)
{
    size_t index;
    json_t *set;
    json_array_foreach (json_object_get(record, "rules"), index, set) {
        long long count = hg_count_at(set, "count");
        fprintf(out, "%s%s", index ? ", " : "rules: ", hg_figure_count(count).text);
        put_if_any(out, " for group ", set, "group");
        if (count)
            fprintf(out, " (checksum %s)", hg_text_at(set, "checksum"));
    }
}

static void put_reload(FILE *out, const json_t *record)
{
    if (json_object_get(record, "error")) {
        fprintf(out, "reload failed: %s", hg_text_at(record, "error"));
        return;
    }
    bool same = json_equal(json_object_get(record, "rules"), json_object_get(record, "rules_before"));
    fputs(same ? "reloaded, with the same " : "reloaded, with new ", out);
    put_rules(out, record);
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(record, "sensors"), index, change)
        fprintf(out, "; sensor %s %s", hg_text_at(change, "sensor"), hg_text_at(change, "change"));
    json_array_foreach (json_object_get(record, "options"), index, change)
        if (json_is_string(change))
            fprintf(out, "; --%s changed", json_string_value(change));
}

static void put_event(FILE *out, const json_t *record)
{
    if (has(record, "event", "connection")) {
        put_connection(out, record);
    } else if (has(record, "event", "shunt")) {
        put_shunt(out, record);
    } else if (has(record, "event", "loss")) {
        put_loss(out, record);
    } else if (has(record, "event", "reload")) {
        put_reload(out, record);
    } else if (has(record, "event", "sensor")) {
        fprintf(out, "sensor %s is %s", hg_text_at(record, "sensor"), hg_text_at(record, "state"));
        if (!has(record, "state", "up"))
            put_if_any(out, ": ", record, "cause");
    } else if (has(record, "event", "drain") || has(record, "event", "resume")) {
        fprintf(out, "sensor %s %s", hg_text_at(record, "sensor"),
                has(record, "event", "drain") ? "is draining" : "takes new connections again");
    } else if (has(record, "event", "start")) {
        fprintf(out, "%s %s started, with ", hg_text_at(record, "program"), hg_text_at(record, "release"));
        put_rules(out, record);
    } else if (has(record, "event", "stop")) {
        fputs("stopped", out);
        if (hg_count_at(record, "stranded"))
            fprintf(out, "; frames still waiting for a reader: %s",
                    hg_figure_count(hg_count_at(record, "stranded")).text);
    } else {
        fputs(hg_text_at(record, "event"), out);
    }
}

void hg_print_record(FILE *out, const json_t *record, const char *remark)
{
    uint64_t time = hg_record_time(record);
    char *sentence, date[32];
    size_t size;
    struct tm parts;
    strftime(date, sizeof date, "%F %T", localtime_r(&(time_t){(time_t)(time / HG_SECOND)}, &parts));
    FILE *words = hg_need(open_memstream(&sentence, &size));
    put_event(words, record);
    fclose(words);
    hg_print_line(out, "%s.%03u  %s%s", date, (unsigned)(time / HG_MILLISECOND % 1000), sentence, remark);
    free(sentence);
}
