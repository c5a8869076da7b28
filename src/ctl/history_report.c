#include "ctl/history_report.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/list.h"
#include "base/text.h"
#include "ctl/figure.h"
#include "ctl/history_view.h"
#include "ctl/reply.h"
#include "ctl/table.h"

/* "Meanwhile" reaches this far before a host's first record and after its last, if no time is given. */
#define MARGIN (60 * HG_SECOND)

/* Seconds with loss that are at most this far apart are told as one. */
#define LONGEST_PAUSE_IN_LOSS (10 * HG_SECOND)

struct report {
    struct hg_history_search *search;
    const char *host;
    bool as_json;

    /* What the host's own records say about which others concern it. */
    json_t *sensors; /* their names are the keys */
    size_t own_records;
    uint64_t first_own, last_own;

    json_t *awaited; /* the keys are the sensors whose stranded frames have been shown, until they are up */
    bool *strands_frames; /* by line: it tells that a sensor went down, and frames then waited for it */

    /* The sum of the records of loss that are still to be printed, with the time of the last. */
    json_t *loss;
    uint64_t first_loss, last_loss;
    bool loss_is_anonymous;
};

/* Returns the line as a record, or NULL. Its text stays in *text until the next call. */
static json_t *read_record(struct hg_history_search *search, const struct hg_history_line *line,
                           const char **text)
{
    *text = hg_history_read_line(search, line);
    return *text ? json_loadb(*text, line->length, 0, NULL) : NULL;
}

static void read_own_records(struct report *report)
{
    struct hg_history_search *search = report->search;
    for (size_t i = 0; i < search->count; i++) {
        const char *text;
        const struct hg_history_line *line = &search->lines[i];
        json_t *record = line->kind == HG_LINE_NAMES_HOSTS ? read_record(search, line, &text) : NULL;
        if (!record)
            continue;
        json_object_set(report->sensors, hg_text_at(record, "sensor"), json_true());
        json_object_set(report->sensors, hg_text_at(record, "from_sensor"), json_true());
        report->last_own = hg_record_time(record);
        if (!report->own_records++)
            report->first_own = report->last_own;
        json_decref(record);
    }
}

static bool names_its_sensor_or_none(const struct report *report, const json_t *object)
{
    const char *sensor = hg_text_at(object, "sensor");
    return !*sensor || json_object_get(report->sensors, sensor);
}

/* Only the frames that a sensor's queue refuses are sure to get their connections a record. */
static bool is_anonymous(const json_t *count)
{
    const char *reason = hg_text_at(count, "reason");
    return strcmp(reason, "shed") != 0 && strcmp(reason, "queue_full") != 0 &&
           (strcmp(reason, "no_buffer") != 0 || !*hg_text_at(count, "sensor"));
}

static bool has_time_limit(const struct hg_history_search *search)
{
    return *search->since.text || *search->until.text;
}

static bool is_meanwhile(const struct report *report, uint64_t time)
{
    return has_time_limit(report->search) || !report->own_records ||
           (time + MARGIN >= report->first_own && time <= report->last_own + MARGIN);
}

/* Takes out the counts that cannot be the host's. Returns whether the rest may hide loss of its own. */
static bool narrow_loss(const struct report *report, json_t *record)
{
    /* The host's own record may be among the skipped, so any count of that second may be its. */
    bool skipped = hg_count_at(record, "skipped") > 0, anonymous = skipped;
    bool meanwhile = is_meanwhile(report, hg_record_time(record));
    json_t *counts = json_object_get(record, "counts");
    for (size_t i = json_array_size(counts); i-- > 0;) {
        const json_t *count = json_array_get(counts, i);
        anonymous |= is_anonymous(count);
        if (!skipped && !is_anonymous(count) && !(meanwhile && names_its_sensor_or_none(report, count)))
            json_array_remove(counts, i);
    }
    return anonymous;
}

static void add_stranded_sensors(json_t *sensors, const json_t *loss)
{
    size_t index;
    json_t *count;
    json_array_foreach (json_object_get(loss, "counts"), index, count)
        if (strcmp(hg_text_at(count, "reason"), "stranded") == 0)
            json_object_set(sensors, hg_text_at(count, "sensor"), json_true());
}

/* Returns whether the record gives one of these sensors this state, and if so removes that sensor. */
static bool remove_if_in_state(json_t *sensors, const json_t *record, const char *state)
{
    return strcmp(hg_text_at(record, "state"), state) == 0 &&
           json_object_del(sensors, hg_text_at(record, "sensor")) == 0;
}

/* Goes backwards, from each count of stranded frames to the start of their sensor's outage. */
static void find_outages(struct report *report)
{
    struct hg_history_search *search = report->search;
    json_t *stranded = json_object();
    report->strands_frames = hg_need(calloc(search->count + 1, sizeof *report->strands_frames));
    for (size_t i = search->count; i-- > 0;) {
        const struct hg_history_line *line = &search->lines[i];
        const char *word = line->kind == HG_LINE_OF_LOSS ? "\"stranded\"" : "\"down\"";
        const char *text = line->kind == HG_LINE_NAMES_HOSTS ? NULL : hg_history_read_line(search, line);
        /* Parsing takes far longer than this search. */
        if (!text || !memmem(text, line->length, word, strlen(word)))
            continue;
        json_t *record = json_loadb(text, line->length, 0, NULL);
        add_stranded_sensors(stranded, record);
        report->strands_frames[i] = remove_if_in_state(stranded, record, "down");
        json_decref(record);
    }
    json_decref(stranded);
}

static void add_field(json_t *sum, const json_t *part, const char *key)
{
    json_object_set_new(sum, key, json_integer(hg_count_at(sum, key) + hg_count_at(part, key)));
}

static void add_count(json_t *sums, json_t *count)
{
    static const char *const keys[] = {"reason", "sensor", "input"};
    size_t index;
    json_t *sum;
    json_array_foreach (sums, index, sum) {
        bool same = true;
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
            same &= strcmp(hg_text_at(sum, keys[i]), hg_text_at(count, keys[i])) == 0;
        if (same) {
            add_field(sum, count, "frames");
            return;
        }
    }
    json_array_append(sums, count);
}

static void print_loss(struct report *report)
{
    if (!report->loss)
        return;
    /* Each record counts the second before it. */
    uint64_t span = report->last_loss - report->first_loss;
    char *duration =
        span ? hg_format(", in the %s before", hg_figure_seconds(1 + (double)span / HG_SECOND).text) : NULL;
    char *remark =
        hg_format("%s%s%s", duration ? duration : "", report->loss_is_anonymous ? "; this may have hit " : "",
                  report->loss_is_anonymous ? report->host : "");
    hg_print_record(stdout, report->loss, remark);
    free(remark);
    free(duration);
    json_decref(report->loss);
    report->loss = NULL;
    report->loss_is_anonymous = false;
}

/* There can be a record of loss for every second of months, so those in a row are summed. */
static void gather_loss(struct report *report, json_t *record, bool anonymous)
{
    uint64_t time = hg_record_time(record);
    if (time - report->last_loss > LONGEST_PAUSE_IN_LOSS)
        print_loss(report);
    report->last_loss = time;
    report->loss_is_anonymous |= anonymous;
    if (!report->loss) {
        report->loss = json_incref(record);
        report->first_loss = time;
        return;
    }
    size_t index;
    json_t *count;
    json_object_set(report->loss, "time", json_object_get(record, "time"));
    add_field(report->loss, record, "skipped");
    json_array_foreach (json_object_get(record, "counts"), index, count)
        add_count(json_object_get(report->loss, "counts"), count);
}

/* Whether a sensor came up again tells whether it got its stranded frames. */
static bool begins_or_ends_a_wait(struct report *report, size_t index, const json_t *record)
{
    return report->strands_frames[index] || remove_if_in_state(report->awaited, record, "up");
}

static void report_line(struct report *report, size_t index)
{
    const struct hg_history_line *line = &report->search->lines[index];
    const char *text;
    json_t *record = read_record(report->search, line, &text);
    report->search->damaged += !record;
    if (!record)
        return;
    bool is_loss = report->host && line->kind == HG_LINE_OF_LOSS;
    bool anonymous = is_loss && narrow_loss(report, record);
    if (is_loss)
        add_stranded_sensors(report->awaited, record);
    bool concerns_host = is_loss ? anonymous || json_array_size(json_object_get(record, "counts"))
                                 : !report->host || begins_or_ends_a_wait(report, index, record) ||
                                       names_its_sensor_or_none(report, record);
    if (concerns_host && report->as_json) {
        printf("%.*s\n", (int)line->length, text);
    } else if (concerns_host && is_loss) {
        gather_loss(report, record, anonymous);
    } else if (concerns_host) {
        print_loss(report);
        hg_print_record(stdout, record, "");
    }
    json_decref(record);
}

void hg_history_report(struct hg_history_search *search, const char *host, bool as_json)
{
    struct report report = {.search = search,
                            .host = host,
                            .as_json = as_json,
                            .sensors = json_object(),
                            .awaited = json_object()};
    if (host) {
        read_own_records(&report);
        find_outages(&report);
    }
    for (size_t i = 0; i < search->count && !ferror(stdout); i++)
        report_line(&report, i);
    print_loss(&report);
    if (host && !report.own_records && !as_json)
        hg_print_line(stdout, "No record %snames %s. The history reaches back to %s.",
                      has_time_limit(search) ? "within these times " : "", host,
                      *search->oldest.text ? search->oldest.text : "no time yet");
    if (search->damaged)
        fprintf(stderr, "headgatectl: damaged lines that were left out: %zu\n", search->damaged);
    json_decref(report.sensors);
    json_decref(report.awaited);
    free(report.strands_frames);
}
