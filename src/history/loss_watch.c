#include "history/loss_watch.h"

#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include <headgate/ledger.h>

#include "base/list.h"
#include "base/plural.h"

/* Loss has ended after this many seconds without any, so that loss on and off does not fill the log. */
#define QUIET_SECONDS 3

#define IF_LOSS(constant, name, is_loss) (is_loss) ? (name) : NULL,
static const char *const input_losses[] = {HG_INPUT_DROPS(IF_LOSS)};
static const char *const group_losses[] = {HG_GROUP_DROPS(IF_LOSS)};
static const char *const losses_after_delivery[] = {"lost", "agent_lost"};

struct hg_loss_watch {
    hg_ledger_fn *ledger;
    void *context;
    struct hg_history *history;
    pthread_t thread;
    sem_t stop;

    json_t *highest; /* what each counter has reached */
    json_int_t skipped, lost_in_period, stranded_in_period;
    unsigned seconds_in_period, quiet_seconds;
};

/* One reading of the ledger. */
struct reading {
    const json_t *before;
    json_t *highest, *counts;
    json_int_t lost;
    json_int_t stranded; /* the part of lost that a returning reader still gets */
};

static json_int_t count_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* What is lost on the wire is worked out from two ends, and can fall for a moment. That is no new loss. */
static json_int_t growth_of(struct reading *reading, const char *key, json_int_t count)
{
    json_int_t before = count_at(reading->before, key);
    json_object_set_new_nocheck(reading->highest, key, json_integer(RTE_MAX(before, count)));
    return RTE_MAX(count - before, 0);
}

/* kind is "input" or "sensor", with its row of the ledger, or NULL. */
static void add_count(struct reading *reading, const char *kind, const json_t *row, const char *reason,
                      json_int_t frames)
{
    if (frames <= 0)
        return;
    json_t *count = json_pack("{ss sI}", "reason", reason, "frames", frames);
    if (kind)
        json_object_set(count, kind, json_object_get(row, "name"));
    if (json_object_get(row, "group"))
        json_object_set(count, "group", json_object_get(row, "group"));
    json_array_append_new(reading->counts, count);
    reading->lost += frames;
}

static json_int_t read_counter(struct reading *reading, const char *kind, const json_t *row,
                               const json_t *counters, const char *reason)
{
    if (!reason || !count_at(counters, reason))
        return 0;
    /* A sensor's drops start again at 0 in another group. */
    const char *name = json_string_value(json_object_get(row, "name"));
    const char *group = counters == row ? NULL : json_string_value(json_object_get(row, "group"));
    char *key = hg_format("%s %s,%s", reason, name ? name : "", group ? group : "");
    json_int_t growth = growth_of(reading, key, count_at(counters, reason));
    free(key);
    add_count(reading, kind, row, reason, growth);
    return growth;
}

static void read_counters(struct reading *reading, const json_t *ledger)
{
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(ledger, "inputs"), index, row)
        read_counter(reading, "input", row, row, "missed");
    for (size_t i = 0; i < RTE_DIM(input_losses); i++)
        read_counter(reading, NULL, NULL, json_object_get(ledger, "dropped"), input_losses[i]);

    /* A reload moves the loss of what it removes to other counters, but leaves their sum as it is. */
    json_int_t in_groups = count_at(ledger, "retired_lost"), by_sensors = 0;
    const char *name;
    json_object_foreach (json_object_get(ledger, "groups"), name, row)
        for (size_t i = 0; i < RTE_DIM(group_losses); i++)
            in_groups += group_losses[i] ? count_at(json_object_get(row, "dropped"), group_losses[i]) : 0;
    json_array_foreach (json_object_get(ledger, "sensors"), index, row) {
        for (size_t i = 0; i < RTE_DIM(group_losses); i++)
            by_sensors +=
                read_counter(reading, "sensor", row, json_object_get(row, "dropped"), group_losses[i]);
        reading->stranded += read_counter(reading, "sensor", row, row, "stranded");
        for (size_t i = 0; i < RTE_DIM(losses_after_delivery); i++) {
            by_sensors += read_counter(reading, "sensor", row, row, losses_after_delivery[i]);
            in_groups += count_at(row, losses_after_delivery[i]);
        }
    }
    add_count(reading, NULL, NULL, "retired_lost", growth_of(reading, "in groups", in_groups) - by_sensors);
}

static void log_beginning(const struct reading *reading)
{
    size_t index;
    json_t *count, *largest = NULL;
    json_array_foreach (reading->counts, index, count)
        if (count_at(count, "frames") > count_at(largest, "frames"))
            largest = count;
    const char *kind = json_object_get(largest, "input") ? "input" : "sensor";
    const char *name = json_string_value(json_object_get(largest, kind));
    char *place = name ? hg_format(" at %s %s", kind, name) : hg_format("%s", "");
    warnx("loss began: %lld frame%s in the last second, %s as %s%s; see headgatectl status", reading->lost,
          hg_plural(reading->lost), json_array_size(reading->counts) > 1 ? "most" : "all",
          json_string_value(json_object_get(largest, "reason")), place);
    free(place);
}

static void log_end(const struct hg_loss_watch *watch)
{
    json_int_t stranded = watch->stranded_in_period, lost = watch->lost_in_period - stranded;
    char *queued = stranded ? hg_format(", and %lld queued for a reader that was down", stranded) : NULL;
    warnx("loss ended: %lld frame%s lost in %u s%s", lost, hg_plural(lost),
          watch->seconds_in_period - watch->quiet_seconds, queued ? queued : "");
    free(queued);
}

static void log_period(struct hg_loss_watch *watch, const struct reading *reading, bool is_last)
{
    if (reading->lost && !watch->lost_in_period)
        log_beginning(reading);
    watch->lost_in_period += reading->lost;
    watch->stranded_in_period += reading->stranded;
    if (!watch->lost_in_period)
        return;
    watch->seconds_in_period++;
    watch->quiet_seconds = reading->lost ? 0 : watch->quiet_seconds + 1;
    if (watch->quiet_seconds < QUIET_SECONDS && !is_last)
        return;
    log_end(watch);
    watch->lost_in_period = watch->stranded_in_period = watch->seconds_in_period = 0;
}

static void read_ledger(struct hg_loss_watch *watch, bool is_last)
{
    json_t *ledger = watch->ledger(watch->context);
    struct reading reading = {.before = watch->highest, .highest = json_object(), .counts = json_array()};
    read_counters(&reading, ledger);
    json_decref(watch->highest);
    watch->highest = reading.highest;
    log_period(watch, &reading, is_last);

    /* While the disk fails this record is skipped too, so the count is repeated until one has got through. */
    const json_t *history = json_object_get(ledger, "history");
    json_int_t skipped = count_at(history, "skipped") - watch->skipped;
    if (reading.lost || skipped)
        hg_history_add(
            watch->history, "loss",
            json_pack("{sI sI so}", "frames", reading.lost, "skipped", skipped, "counts", reading.counts));
    else
        json_decref(reading.counts);
    if (!json_object_get(history, "fault"))
        watch->skipped += skipped;
    json_decref(ledger);
}

static void *watch_loss(void *argument)
{
    struct hg_loss_watch *watch = argument;
    for (bool is_last = false; !is_last;) {
        struct timespec next;
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec++;
        is_last = sem_clockwait(&watch->stop, CLOCK_MONOTONIC, &next) == 0;
        read_ledger(watch, is_last);
    }
    return NULL;
}

struct hg_loss_watch *hg_loss_watch_start(hg_ledger_fn *ledger, void *context, struct hg_history *history)
{
    struct hg_loss_watch *watch = hg_need(malloc(sizeof *watch));
    *watch = (struct hg_loss_watch){.ledger = ledger, .context = context, .history = history};
    sem_init(&watch->stop, 0, 0);
    if (pthread_create(&watch->thread, NULL, watch_loss, watch))
        errx(HG_FAILED, "cannot start the thread that watches for loss; raise the limit on tasks");
    pthread_setname_np(watch->thread, "hg.loss");
    return watch;
}

void hg_loss_watch_stop(struct hg_loss_watch *watch)
{
    sem_post(&watch->stop);
    pthread_join(watch->thread, NULL);
    json_decref(watch->highest);
    free(watch);
}
