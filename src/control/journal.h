/*
 * A set of keys with expiry times that outlasts the process. Changes are appended to a file by a thread of
 * its own, which also rewrites the file once most of it is out of date. So the control thread, which alone
 * calls these functions, never waits for the disk between opening and closing.
 */
#pragma once

#include <stdbool.h>

#include "control/journal_file.h"

#define HG_JOURNAL_FOREVER UINT64_MAX

struct hg_journal;

/* Takes a record of an earlier run. Returns false if it no longer applies, which removes it. */
typedef bool hg_restore_fn(void *context, struct hg_journal_record record);

/*
 * Hands the file's records to restore. A damaged file is reported and renamed. A missing one is made only
 * once there is something to keep.
 */
struct hg_journal *hg_journal_open(const char *path, hg_restore_fn *restore, void *context);

/* Adds the key, or with an expiry of 0 removes it. Returns a token for hg_journal_is_past. */
uint64_t hg_journal_set(struct hg_journal *journal, struct hg_journal_record record);

/* Moves the file, in place of any that has this path. Returns a token for hg_journal_is_past. */
uint64_t hg_journal_move(struct hg_journal *journal, const char *path);

/* Whether the file has every change up to the one with this token, or the attempt to write it has failed. */
bool hg_journal_is_past(const struct hg_journal *journal, uint64_t token);

/* Returns the error number that keeps changes from being written, or 0. Any thread may call it. */
int hg_journal_failure(const struct hg_journal *journal);

/* Writes what is left, and frees the journal. */
void hg_journal_close(struct hg_journal *journal);
