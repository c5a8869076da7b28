/* Several captures as one, in the order of their time stamps. Each keeps its own order. */
#pragma once

#include <headgate/limits.h>

#include "base/list.h"
#include "split/reader.h"

struct hg_capture_merge {
    unsigned count;
    struct hg_reader *readers[HG_MAX_CAPTURES];
    uint64_t frames;

    struct hg_reader *current; /* gave the last record */
    uint64_t others_time;      /* the earliest record of the other readers */
};

/* Opens every capture. *merge must be all zero, and be closed even if this returns -1. */
int hg_merge_open(struct hg_capture_merge *merge, const struct hg_strings *paths, struct hg_error *error);

/* Returns a record that lasts until the next call, or NULL once every capture has ended or failed. */
const struct hg_record *hg_merge_next(struct hg_capture_merge *merge);

/* Returns -1 with the error of the last capture that failed, and prints those of the others; else 0. */
int hg_merge_check(const struct hg_capture_merge *merge, struct hg_error *error);

/* Whether every capture is a regular file. */
bool hg_merge_has_only_files(const struct hg_capture_merge *merge);

/* How much of the files has been read, from 0 to 100; -1 if one is a pipe. */
int hg_merge_percent(const struct hg_capture_merge *merge);

/* Closes the captures. */
void hg_merge_close(struct hg_capture_merge *merge);
