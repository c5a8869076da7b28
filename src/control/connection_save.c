#include "control/connection_save.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/background.h"
#include "datapath/flow_query.h"

/* A list for each sensor: first of the workers' tables, and then of each earlier process. */
struct listing {
    struct hg_connection_save *save;
    struct hg_connection_list lists[(1 + HG_MOST_INHERITED) * HG_MAX_SENSORS];
};

/* A listing may have met the connection twice. */
static void add_inherited(struct hg_inherited *inherited, uint64_t signature, unsigned sensor)
{
    struct hg_inherited_connection *slot = NULL;
    while ((slot = hg_inherited_probe(inherited, signature, slot))->signature)
        if (slot->sensor == sensor)
            return;
    slot->signature = signature;
    slot->sensor = (uint8_t)sensor;
    inherited->sensors[sensor].unseen++;
}

struct hg_inherited *hg_inherit(const struct hg_connection_list lists[HG_MAX_SENSORS])
{
    size_t count = 0;
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++)
        count += lists[sensor].count;
    if (!count)
        return NULL;
    size_t slot_count = 2 * count + 1;
    struct hg_inherited *inherited =
        hg_need(calloc(1, sizeof *inherited + slot_count * sizeof *inherited->slots));
    inherited->slot_count = slot_count;
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++) {
        const struct hg_connection_list *list = &lists[sensor];
        if (!list->count)
            continue;
        inherited->secret = list->secret;
        inherited->expiry = list->expiry;
        inherited->sensors[sensor].keeps = true;
        for (size_t i = 0; i < list->count; i++)
            add_inherited(inherited, list->signatures[i], sensor);
    }
    return inherited;
}

/* A list's room is the next power of two. */
static void add_signature(struct hg_connection_list *list, uint64_t signature)
{
    if (!(list->count & (list->count - 1)))
        list->signatures =
            hg_need(reallocarray(list->signatures, list->count ? 2 * list->count : 1, sizeof signature));
    list->signatures[list->count++] = signature;
}

static void list_unseen(const struct hg_connection_save *save, const struct hg_inherited *inherited,
                        struct hg_connection_list lists[HG_MAX_SENSORS])
{
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++)
        lists[sensor] = (struct hg_connection_list){.identity = save->sensors[sensor].identity,
                                                    .expiry = inherited->expiry,
                                                    .secret = inherited->secret};
    for (const struct hg_inherited_connection *slot = inherited->slots;
         slot < inherited->slots + inherited->slot_count; slot++)
        if (slot->signature && !slot->seen && inherited->sensors[slot->sensor].keeps &&
            lists[slot->sensor].identity)
            add_signature(&lists[slot->sensor], slot->signature);
}

static void list_open(void *context, const struct hg_flow *flow)
{
    struct listing *listing = context;
    const struct hg_connection_save *save = listing->save;
    for (unsigned column = 0; column < save->columns.count; column++) {
        unsigned sensor = flow->sensors[column];
        if (save->sensors[sensor].identity && save->columns.of_sensor[sensor] == column &&
            (save->sensors[sensor].lists_all ||
             (save->listed && hg_inherited_probe(save->listed, flow->signature, NULL)->signature)))
            add_signature(&listing->lists[sensor], flow->signature);
    }
}

/* The inherited connections come first, so that one whose packet comes meanwhile is then found in a table. */
static void fill_lists(struct listing *listing)
{
    struct hg_connection_save *save = listing->save;
    for (size_t i = 0; i < save->inherited_count; i++)
        list_unseen(save, save->inherited[i], listing->lists + (1 + i) * HG_MAX_SENSORS);
    bool any_keeps = false;
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++) {
        listing->lists[sensor] = (struct hg_connection_list){.identity = save->sensors[sensor].identity,
                                                             .expiry = save->expiry,
                                                             .secret = save->dataplane->secret};
        any_keeps |= save->sensors[sensor].identity != NULL;
    }
    if (any_keeps)
        hg_query_open_flows(save->dataplane, list_open, listing);
}

static void run_save(void *argument)
{
    struct hg_connection_save *save = argument;
    struct listing *listing = hg_need(calloc(1, sizeof *listing));
    listing->save = save;
    fill_lists(listing);
    save->stage = HG_SAVE_WRITING;
    /* The old file goes first, since the two paths may be spellings of the same one. */
    if (strcmp(save->old_path, save->path) != 0)
        unlink(save->old_path);
    int failure = hg_connection_file_write(save->path, listing->lists, RTE_DIM(listing->lists));
    if (failure && failure != save->failure)
        warnx("cannot write %s: %s; a restart would move some connections", save->path, strerror(failure));
    save->failure = failure;

    free(save->listed);
    save->listed = hg_inherit(listing->lists);
    for (size_t i = 0; i < RTE_DIM(listing->lists); i++)
        free(listing->lists[i].signatures);
    free(listing);
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++)
        free(save->sensors[sensor].identity);
    memset(save->sensors, 0, sizeof save->sensors);
    free(save->old_path);
    save->stage = HG_SAVE_IDLE;
}

void hg_connection_save_start(struct hg_connection_save *save)
{
    save->stage = HG_SAVE_LISTING;
    hg_run_in_background(run_save, save);
}
