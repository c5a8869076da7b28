/*
 * A draining sensor gets no new connections, so a list of those that it has stays good until a crash. It is
 * made again only to leave out those that have ended.
 */
#include "control/drain_keeper.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/background.h"
#include "control/drain_file.h"
#include "control/journal_file.h"
#include "datapath/flow_query.h"
#include "datapath/inherited.h"

#define FILE_SUFFIX ".connections"
#define SAVE_PERIOD_MS 10000u
#define LONGEST_WAIT_FOR_DISK (2 * HG_SECOND)
#define POLL_US 1000

enum stage { IDLE, LISTING, WRITING };

/* All that the background thread uses. It belongs to that thread unless the stage is IDLE. */
struct save {
    _Atomic(enum stage) stage;
    const struct hg_dataplane *dataplane;
    char *path, *old_path; /* they differ if a reload has moved the state */
    int failure;           /* errno of the last attempt */
    unsigned count;
    struct hg_drain_list lists[2 * HG_MAX_SENSORS];
    struct source {
        const struct hg_inherited *inherited; /* or NULL for the workers' tables */
        uint8_t sensor, column;
        size_t room; /* for signatures */
    } sources[2 * HG_MAX_SENSORS];
};

struct hg_drain_keeper {
    unsigned inherited_count;
    struct inheritance {
        struct hg_inherited *connections;
        uint64_t expiry;
        bool ended;
    } inherited[HG_MAX_SENSORS];

    uint64_t saved_at;
    bool saved_draining[HG_MAX_SENSORS];
    struct save save;
};

static char *path_for(const struct hg_control *control)
{
    return hg_format("%s" FILE_SUFFIX, control->config->state_file);
}

/* When a list that is made now runs out. Its connections may go on until the next save, and then time out. */
static uint64_t expiry_of_new_list(const struct hg_control *control)
{
    return hg_journal_now() + SAVE_PERIOD_MS + control->config->flow_timeout / HG_MILLISECOND;
}

static struct hg_inherited *inherit(const struct hg_drain_list *list, unsigned slot)
{
    size_t slot_count = 2 * list->count + 1;
    struct hg_inherited *inherited =
        hg_need(calloc(1, sizeof *inherited + slot_count * sizeof *inherited->slots));
    inherited->sensor = (uint8_t)slot;
    inherited->secret = list->secret;
    inherited->slot_count = slot_count;
    for (size_t i = 0; i < list->count; i++) {
        struct hg_inherited_connection *connection = hg_inherited_probe(inherited, list->signatures[i]);
        inherited->unseen += connection->signature != list->signatures[i];
        connection->signature = list->signatures[i];
    }
    return inherited;
}

static void take_list(void *context, const struct hg_drain_list *list)
{
    struct hg_control *control = context;
    struct hg_drain_keeper *keeper = control->drain_keeper;
    /* The clock may have been set back since, and a drain must not wait for it to catch up. */
    uint64_t expiry = RTE_MIN(list->expiry, expiry_of_new_list(control));
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (entry->draining && strcmp(entry->sensor.config.identity, list->identity) == 0 &&
            expiry > hg_journal_now() && keeper->inherited_count < HG_MAX_SENSORS)
            keeper->inherited[keeper->inherited_count++] =
                (struct inheritance){.connections = inherit(list, entry->sensor.slot), .expiry = expiry};
}

void hg_drain_keeper_open(struct hg_control *control)
{
    struct hg_drain_keeper *keeper = control->drain_keeper = hg_need(calloc(1, sizeof *keeper));
    keeper->save.dataplane = control->dataplane;
    keeper->save.path = path_for(control);
    const char *damage = hg_drain_file_read(keeper->save.path, take_list, control);
    if (damage)
        warnx("cannot use %s: %s; the connections of draining sensors may move", keeper->save.path, damage);
}

static void add_signature(struct save *save, unsigned index, uint64_t signature)
{
    struct hg_drain_list *list = &save->lists[index];
    if (list->count == save->sources[index].room) {
        save->sources[index].room = 2 * list->count + 1;
        list->signatures =
            hg_need(reallocarray(list->signatures, save->sources[index].room, sizeof signature));
    }
    list->signatures[list->count++] = signature;
}

static void add_if_draining(void *context, const struct hg_flow *flow)
{
    struct save *save = context;
    for (unsigned i = 0; i < save->count; i++)
        if (!save->sources[i].inherited && flow->sensors[save->sources[i].column] == save->sources[i].sensor)
            add_signature(save, i, flow->signature);
}

/* The inherited connections come first, so that one whose packet comes meanwhile is then found in a table. */
static void fill_lists(struct save *save)
{
    for (unsigned i = 0; i < save->count; i++) {
        const struct hg_inherited *inherited = save->sources[i].inherited;
        for (size_t slot = 0; inherited && slot < inherited->slot_count; slot++)
            if (inherited->slots[slot].signature && !inherited->slots[slot].seen)
                add_signature(save, i, inherited->slots[slot].signature);
    }
    if (save->count)
        hg_query_open_flows(save->dataplane, add_if_draining, save);
}

static void run_save(void *argument)
{
    struct save *save = argument;
    fill_lists(save);
    save->stage = WRITING;
    /* The old file goes first, since the two paths may be spellings of the same one. */
    if (strcmp(save->old_path, save->path) != 0)
        unlink(save->old_path);
    free(save->old_path);
    int failure = hg_drain_file_write(save->path, save->lists, save->count);
    if (failure && failure != save->failure)
        warnx("cannot write %s: %s; a restart would move the connections of draining sensors", save->path,
              strerror(failure));
    save->failure = failure;
    for (unsigned i = 0; i < save->count; i++) {
        free(save->lists[i].signatures);
        free(save->lists[i].identity);
    }
    save->stage = IDLE;
}

static void add_list(struct save *save, const struct hg_sensor_entry *entry, uint64_t expiry,
                     struct source source)
{
    save->lists[save->count] = (struct hg_drain_list){
        .identity = hg_need(strdup(entry->sensor.config.identity)),
        .expiry = expiry,
        .secret = source.inherited ? source.inherited->secret : save->dataplane->secret};
    save->sources[save->count++] = source;
}

static void start_save(struct hg_control *control)
{
    struct hg_drain_keeper *keeper = control->drain_keeper;
    struct hg_sensor_table *table = &control->sensor_table;
    struct save *save = &keeper->save;
    keeper->saved_at = hg_dataplane_now(control->dataplane);
    save->old_path = save->path;
    save->path = path_for(control);
    save->count = 0;
    uint64_t expiry = expiry_of_new_list(control);
    HG_FOR_EACH_SENSOR (entry, table) {
        keeper->saved_draining[entry->sensor.slot] = entry->draining;
        if (entry->draining)
            add_list(save, entry, expiry,
                     (struct source){.sensor = (uint8_t)entry->sensor.slot,
                                     .column = table->groups[entry->group].history.column});
    }
    for (const struct inheritance *one = keeper->inherited; one < keeper->inherited + keeper->inherited_count;
         one++)
        if (!one->ended)
            add_list(save, &table->entries[one->connections->sensor], one->expiry,
                     (struct source){.inherited = one->connections});
    save->stage = LISTING;
    hg_run_in_background(run_save, save);
}

static bool has_state_moved(const struct hg_control *control)
{
    char *path = path_for(control);
    bool has_moved = strcmp(path, control->drain_keeper->save.path) != 0;
    free(path);
    return has_moved;
}

/* At the stop, the connections of a draining sensor are saved however fresh their list is. */
static bool save_is_due(const struct hg_control *control, bool stopping)
{
    const struct hg_drain_keeper *keeper = control->drain_keeper;
    bool is_old = hg_dataplane_now(control->dataplane) - keeper->saved_at >= SAVE_PERIOD_MS * HG_MILLISECOND;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (entry->draining != keeper->saved_draining[entry->sensor.slot] ||
            (entry->draining && (stopping || is_old || has_state_moved(control))))
            return keeper->save.stage == IDLE;
    return false;
}

bool hg_drain_keeper_watch(struct hg_control *control)
{
    struct hg_drain_keeper *keeper = control->drain_keeper;
    if (!keeper)
        return false;
    bool changed = false;
    for (struct inheritance *one = keeper->inherited; one < keeper->inherited + keeper->inherited_count;
         one++)
        if (!one->ended && (!control->sensor_table.entries[one->connections->sensor].draining ||
                            one->expiry <= hg_journal_now()))
            changed = one->ended = true;
    /* An lcore that has not yet heard of the drain still gives the sensor new connections. */
    if (save_is_due(control, false) &&
        hg_dataplane_has_passed(control->dataplane, control->sensor_table.published))
        start_save(control);
    return changed;
}

unsigned hg_drain_keeper_view(const struct hg_control *control, struct hg_inherited *lists[HG_MAX_SENSORS])
{
    const struct hg_drain_keeper *keeper = control->drain_keeper;
    unsigned count = 0;
    for (unsigned i = 0; keeper && i < keeper->inherited_count; i++)
        if (!keeper->inherited[i].ended)
            lists[count++] = keeper->inherited[i].connections;
    return count;
}

uint64_t hg_drain_keeper_unseen(const struct hg_control *control, unsigned slot)
{
    struct hg_inherited *lists[HG_MAX_SENSORS];
    uint64_t unseen = 0;
    for (unsigned i = hg_drain_keeper_view(control, lists); i-- > 0;)
        unseen += lists[i]->sensor == slot ? lists[i]->unseen : 0;
    return unseen;
}

/* Only the disk may be given up on, since the tables are about to be freed. */
static void await_save(const struct save *save)
{
    while (save->stage == LISTING)
        usleep(POLL_US);
    for (uint64_t deadline = hg_monotonic_now() + LONGEST_WAIT_FOR_DISK;
         save->stage != IDLE && hg_monotonic_now() < deadline;)
        usleep(POLL_US);
}

void hg_drain_keeper_close(struct hg_control *control)
{
    struct hg_drain_keeper *keeper = control->drain_keeper;
    if (!keeper)
        return;
    await_save(&keeper->save);
    if (save_is_due(control, true)) {
        start_save(control);
        await_save(&keeper->save);
    }
    pthread_mutex_lock(&control->lock);
    control->drain_keeper = NULL;
    pthread_mutex_unlock(&control->lock);
    /* A thread that is stuck may wake at any time, so nothing that it uses can be freed. */
    if (keeper->save.stage != IDLE)
        return;
    for (unsigned i = 0; i < keeper->inherited_count; i++)
        free(keeper->inherited[i].connections);
    free(keeper->save.path);
    free(keeper);
}
