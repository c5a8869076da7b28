/* What the user sees of a split. */
#pragma once

#include "split/offline.h"
#include "split/writer.h"

struct hg_split_progress {
    bool wanted;
    uint64_t due;
};

/* Progress is a line on standard error, and only if that is a terminal. */
struct hg_split_progress hg_progress_start(void);

/* Redraws the line, if it has not been drawn lately. */
void hg_progress_show(struct hg_split_progress *progress, const struct hg_capture_merge *captures);

/* Erases the line. */
void hg_progress_clear(const struct hg_split_progress *progress);

/* Prints the table of what went where on standard output. */
void hg_report_totals(const struct hg_writer *writer, const struct hg_offline_totals *totals);
