/*
 * Runs the datapath on the caller's thread, by a capture's clock. It starts a private EAL, so a process can
 * create only one.
 */
#pragma once

#include <headgate/ledger.h>

#include "config/config.h"
#include "datapath/unseen_stats.h"
#include "savefile/record.h"

/* Called for each frame that a sensor gets, in order; sensor is an index into the configuration's. */
typedef void hg_deliver_fn(void *context, unsigned sensor, const struct hg_record *record);

struct hg_offline_totals {
    uint64_t received, unmatched_fragments, untracked, shunted_bytes;
    uint64_t dropped[HG_INPUT_DROP_COUNT], group_dropped[HG_GROUP_DROP_COUNT];
    struct hg_unseen_stats unseen;
};

struct hg_offline;

/* Reads and compiles the rules, for the link that frames are expected to have. Returns NULL on error. */
struct hg_offline *hg_offline_create(const struct hg_config *config, enum hg_link link,
                                     hg_deliver_fn *deliver, void *context, struct hg_error *error);

/* Copies the record. It may be delivered during a later call. */
void hg_offline_feed(struct hg_offline *offline, const struct hg_record *record);

/* Delivers the frames that still wait, frees offline, and returns the totals. */
struct hg_offline_totals hg_offline_finish(struct hg_offline *offline);
