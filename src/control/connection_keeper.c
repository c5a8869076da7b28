/*
 * After a restart, the hash puts a connection back where it was, unless placement has changed since it began.
 * So the connections that are open at a change are listed, and that list stays good until a crash. It is made
 * again only to leave out those that have ended. Under balanced placement, and while a sensor is down, all
 * connections are listed.
 */
#include "control/connection_keeper.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_jhash.h>

#include "control/connection_save.h"
#include "control/journal_file.h"

#define FILE_SUFFIX ".connections"
#define SAVE_PERIOD (30 * HG_SECOND)

/* By then, the connections that a change moves at their next packet have mostly done so. */
#define SETTLING_TIME (2 * HG_SECOND)

/* A reader that is not back by then has not outlived the restart, and knows none of its connections. */
#define READERS_RETURN_WITHIN (3 * HG_SECOND)

#define LONGEST_WAIT_FOR_DISK (2 * HG_SECOND)
#define POLL_US 1000

struct hg_connection_keeper {
    /* The newest first. Those from in_force on are freed once nothing uses them. */
    unsigned in_force;
    struct hg_inherited *inherited[HG_MOST_INHERITED];

    uint64_t placement;  /* its checksum; 0 before the first tick */
    uint64_t changed_at; /* or 0, if the connections have been listed since the change settled */
    uint64_t saved_at;
    bool saved_draining[HG_MAX_SENSORS];
    uint64_t unlinked_at[HG_MAX_SENSORS]; /* when its port was last seen still waiting for its first link */
    struct hg_connection_save save;
};

static char *path_for(const struct hg_control *control)
{
    return hg_format("%s" FILE_SUFFIX, control->config->state_file);
}

/* When a list that is made now runs out. Its connections may go on until the next save, and then time out. */
static uint64_t expiry_of_new_list(const struct hg_control *control)
{
    return hg_journal_now() + (SAVE_PERIOD + control->config->flow_timeout) / HG_MILLISECOND;
}

/*
 * The reader of a ring ends with its primary. Its successor knows no connection, and is best served by the
 * hash. But a draining sensor keeps its connections in any case, so that the drain can be waited for.
 */
static bool keeps_connections(const struct hg_control *control, const struct hg_sensor_entry *entry)
{
    uint64_t reachable_since =
        RTE_MAX(control->started_at, control->connection_keeper->unlinked_at[entry->sensor.slot]);
    bool may_return = hg_dataplane_now(control->dataplane) - reachable_since < READERS_RETURN_WITHIN;
    return !entry->removed &&
           (entry->draining || (!hg_entry_ops(entry)->shared && (!entry->health.down || may_return)));
}

/* The lists of one process, which follow each other in the file. */
struct reading {
    struct hg_control *control;
    struct hg_secret secret;
    struct hg_connection_list lists[HG_MAX_SENSORS];
};

static void finish_process(struct reading *reading)
{
    struct hg_connection_keeper *keeper = reading->control->connection_keeper;
    if (keeper->in_force < HG_MOST_INHERITED &&
        (keeper->inherited[keeper->in_force] = hg_inherit(reading->lists)))
        keeper->in_force++;
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++)
        free(reading->lists[sensor].signatures);
    memset(reading->lists, 0, sizeof reading->lists);
}

static void take_list(void *context, const struct hg_connection_list *list)
{
    struct reading *reading = context;
    if (memcmp(&reading->secret, &list->secret, sizeof list->secret) != 0)
        finish_process(reading);
    reading->secret = list->secret;
    HG_FOR_EACH_SENSOR (entry, &reading->control->sensor_table) {
        struct hg_connection_list *own = &reading->lists[entry->sensor.slot];
        if (own->signatures || strcmp(entry->sensor.config.identity, list->identity) != 0 ||
            list->expiry <= hg_journal_now() || !keeps_connections(reading->control, entry))
            continue;
        *own = *list;
        /* The clock may have been set back since, and a drain must not wait for it to catch up. */
        own->expiry = RTE_MIN(list->expiry, expiry_of_new_list(reading->control));
        return;
    }
    free(list->signatures);
}

void hg_connection_keeper_open(struct hg_control *control)
{
    struct hg_connection_keeper *keeper = control->connection_keeper = hg_need(calloc(1, sizeof *keeper));
    keeper->save.dataplane = control->dataplane;
    keeper->save.path = path_for(control);
    struct reading reading = {.control = control};
    const char *damage = hg_connection_file_read(keeper->save.path, take_list, &reading);
    finish_process(&reading);
    if (damage)
        warnx("cannot use %s: %s; some connections from before the restart may move", keeper->save.path,
              damage);
}

/*
 * The groups, a bit for each, in which even a new connection may be placed elsewhere after a restart: the
 * balanced ones, and those in which some sensors stand in for another that may be back by then.
 */
static unsigned groups_off_the_hash(const struct hg_control *control)
{
    unsigned up = 0, down = 0, balanced = 0;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        if (entry->removed)
            continue;
        *(entry->health.down ? &down : &up) |= 1u << entry->group;
        balanced |= (unsigned)control->snapshot->groups[entry->group].balanced << entry->group;
    }
    return balanced | (up & down);
}

static void start_save(struct hg_control *control, uint64_t now)
{
    struct hg_connection_keeper *keeper = control->connection_keeper;
    struct hg_connection_save *save = &keeper->save;
    save->old_path = save->path;
    save->path = path_for(control);
    save->expiry = expiry_of_new_list(control);
    save->columns = control->snapshot->columns;
    save->inherited_count = hg_connection_keeper_view(control, save->inherited);
    const unsigned off_the_hash = groups_off_the_hash(control);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        unsigned slot = entry->sensor.slot;
        keeper->saved_draining[slot] = entry->draining;
        if (!keeps_connections(control, entry))
            continue;
        save->sensors[slot].identity = hg_need(strdup(entry->sensor.config.identity));
        /* Inherited connections enter the tables one by one, and look like any other there. */
        save->sensors[slot].lists_all =
            keeper->changed_at || keeper->in_force || (off_the_hash >> entry->group & 1);
    }
    keeper->saved_at = now;
    if (now - keeper->changed_at >= SETTLING_TIME)
        keeper->changed_at = 0;
    hg_connection_save_start(save);
}

static bool has_state_moved(const struct hg_control *control)
{
    char *path = path_for(control);
    bool has_moved = strcmp(path, control->connection_keeper->save.path) != 0;
    free(path);
    return has_moved;
}

/* At the stop, the connections are saved however fresh their list is. */
static bool save_is_due(const struct hg_control *control, uint64_t now, bool stopping)
{
    const struct hg_connection_keeper *keeper = control->connection_keeper;
    if (keeper->save.stage != HG_SAVE_IDLE || !keeper->placement)
        return false;
    if (keeper->changed_at && (stopping || now - keeper->changed_at >= SETTLING_TIME))
        return true;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (entry->draining != keeper->saved_draining[entry->sensor.slot])
            return true;
    if (!stopping && now - keeper->saved_at < SAVE_PERIOD && !has_state_moved(control))
        return false;
    const unsigned off_the_hash = groups_off_the_hash(control);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (keeps_connections(control, entry) && (off_the_hash >> entry->group & 1))
            return true;
    return keeper->save.listed || keeper->in_force;
}

static uint64_t mix_in(uint64_t checksum, uint64_t value)
{
    return hg_scramble(checksum + value + 1);
}

/* Covers all that decides where a new connection goes, and which connections are worth listing. */
static uint64_t placement_checksum(const struct hg_control *control)
{
    const struct hg_snapshot *snapshot = control->snapshot;
    const struct hg_home *home = &snapshot->parser.home;
    uint64_t checksum = mix_in(rte_jhash(home->prefixes, home->count * sizeof *home->prefixes, 0),
                               control->connection_keeper->in_force);
    for (const struct hg_group *group = snapshot->groups; group < snapshot->groups + snapshot->group_count;
         group++) {
        checksum = mix_in(checksum, 2u * group->key + group->balanced);
        for (unsigned i = 0; i < group->rendezvous.count; i++)
            checksum = mix_in(checksum, group->rendezvous.candidates[i].multiplier +
                                            group->rendezvous.candidates[i].weight);
    }
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        checksum = mix_in(checksum, entry->draining);
    return checksum | 1;
}

static void note_change(struct hg_control *control, uint64_t now)
{
    struct hg_connection_keeper *keeper = control->connection_keeper;
    uint64_t placement = placement_checksum(control);
    if (!keeper->placement)
        keeper->saved_at = now;
    else if (placement != keeper->placement)
        keeper->changed_at = now;
    keeper->placement = placement;
}

/* Ends it for the sensors that have no use for it, and returns whether it is still of use to any. */
static bool review(const struct hg_control *control, struct hg_inherited *inherited)
{
    bool is_of_use = false;
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table) {
        atomic_bool *keeps = &inherited->sensors[entry->sensor.slot].keeps;
        if (*keeps && (!keeps_connections(control, entry) || inherited->expiry <= hg_journal_now()))
            *keeps = false;
        is_of_use |= *keeps;
    }
    return is_of_use;
}

static void free_ended(struct hg_connection_keeper *keeper)
{
    for (unsigned i = keeper->in_force; i < HG_MOST_INHERITED; i++) {
        free(keeper->inherited[i]);
        keeper->inherited[i] = NULL;
    }
}

bool hg_connection_keeper_watch(struct hg_control *control)
{
    struct hg_connection_keeper *keeper = control->connection_keeper;
    if (!keeper)
        return false;
    uint64_t now = hg_dataplane_now(control->dataplane);
    note_change(control, now);
    HG_FOR_EACH_SENSOR (entry, &control->sensor_table)
        if (entry->awaited && hg_entry_ops(entry)->encapsulate && control->link_down[entry->sensor.port])
            keeper->unlinked_at[entry->sensor.slot] = now;
    /* An lcore that has not yet heard of a change still places new connections as before. */
    if (hg_dataplane_has_passed(control->dataplane, control->sensor_table.published)) {
        if (keeper->save.stage == HG_SAVE_IDLE)
            free_ended(keeper);
        if (save_is_due(control, now, false))
            start_save(control, now);
    }
    unsigned before = keeper->in_force;
    keeper->in_force = 0;
    for (unsigned i = 0; i < before; i++)
        if (review(control, keeper->inherited[i]))
            keeper->in_force = i + 1;
    return keeper->in_force != before;
}

unsigned hg_connection_keeper_view(const struct hg_control *control,
                                   struct hg_inherited *tables[HG_MOST_INHERITED])
{
    const struct hg_connection_keeper *keeper = control->connection_keeper;
    if (!keeper)
        return 0;
    for (unsigned i = 0; i < keeper->in_force; i++)
        tables[i] = keeper->inherited[i];
    return keeper->in_force;
}

uint64_t hg_connection_keeper_unseen(const struct hg_control *control, unsigned slot)
{
    struct hg_inherited *tables[HG_MOST_INHERITED];
    uint64_t unseen = 0;
    for (unsigned i = hg_connection_keeper_view(control, tables); i-- > 0;)
        unseen += tables[i]->sensors[slot].keeps ? tables[i]->sensors[slot].unseen : 0;
    return unseen;
}

/* Only the disk may be given up on, since the tables are about to be freed. */
static void await_save(const struct hg_connection_save *save)
{
    while (save->stage == HG_SAVE_LISTING)
        usleep(POLL_US);
    for (uint64_t deadline = hg_monotonic_now() + LONGEST_WAIT_FOR_DISK;
         save->stage != HG_SAVE_IDLE && hg_monotonic_now() < deadline;)
        usleep(POLL_US);
}

void hg_connection_keeper_close(struct hg_control *control)
{
    struct hg_connection_keeper *keeper = control->connection_keeper;
    if (!keeper)
        return;
    await_save(&keeper->save);
    uint64_t now = hg_dataplane_now(control->dataplane);
    if (keeper->placement)
        note_change(control, now);
    if (save_is_due(control, now, true)) {
        start_save(control, now);
        await_save(&keeper->save);
    }
    pthread_mutex_lock(&control->lock);
    control->connection_keeper = NULL;
    pthread_mutex_unlock(&control->lock);
    /* A thread that is stuck may wake at any time, so nothing that it uses can be freed. */
    if (keeper->save.stage != HG_SAVE_IDLE)
        return;
    keeper->in_force = 0;
    free_ended(keeper);
    free(keeper->save.listed);
    free(keeper->save.path);
    free(keeper);
}
