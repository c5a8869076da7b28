/* Lists the connections that are to outlast a restart, and writes them to their file, in the background. */
#pragma once

#include "control/connection_file.h"
#include "datapath/dataplane.h"
#include "datapath/inherited.h"

enum hg_save_stage { HG_SAVE_IDLE, HG_SAVE_LISTING, HG_SAVE_WRITING };

/* It belongs to the background thread unless the stage is HG_SAVE_IDLE. */
struct hg_connection_save {
    _Atomic(enum hg_save_stage) stage;

    /* What to save. The save frees the identities and old_path. */
    const struct hg_dataplane *dataplane;
    char *path, *old_path; /* they differ if a reload has moved the state */
    uint64_t expiry;
    struct hg_columns columns;
    struct {
        char *identity; /* NULL if it keeps no connection */
        bool lists_all; /* and not only those that the last save had */
    } sensors[HG_MAX_SENSORS];
    unsigned inherited_count;
    struct hg_inherited *inherited[HG_MOST_INHERITED];

    struct hg_inherited *listed; /* what the last save found in the workers' tables, or NULL for nothing */
    int failure;                 /* errno of the last save */
};

/* Starts a save, which must be idle. */
void hg_connection_save_start(struct hg_connection_save *save);

/* Makes one table, which free releases, of a list for each sensor. Returns NULL if all are empty. */
struct hg_inherited *hg_inherit(const struct hg_connection_list lists[HG_MAX_SENSORS]);
