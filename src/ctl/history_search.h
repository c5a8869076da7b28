/* Finds lines in the files of a history without parsing them, which would take ten times as long. */
#pragma once

#include <stddef.h>

#include <headgate/history.h>

#include "base/prefix.h"

enum hg_line_kind { HG_LINE_NAMES_HOSTS, HG_LINE_OF_LOSS, HG_LINE_OTHER };

/* Where a line is. The files are not mapped, since one that is truncated meanwhile would end the program. */
struct hg_history_line {
    uint64_t offset;
    uint32_t length; /* without its newline */
    uint8_t age;     /* of its file */
    uint8_t kind;    /* enum hg_line_kind */
    char time[HG_HISTORY_TIME_LENGTH];
};

struct hg_history_search {
    /* The question. A host of no width stands for all, and an empty time for no limit. */
    struct hg_prefix host;
    struct hg_history_time since, until;

    /* The answer, by time: the lines that name the host, and those that name no address. */
    struct hg_history_line *lines;
    size_t count, damaged;
    struct hg_history_time oldest; /* of all lines; empty if there is none */

    int descriptors[HG_HISTORY_FILES]; /* -1 for none */
    char *buffer;
};

/* Fills in the answer, which must be all zero. A writer may go on meanwhile. Returns 0 or -1. */
int hg_history_search(const char *path, struct hg_history_search *search, struct hg_error *error);

/* Frees the answer, also after an error. */
void hg_history_search_free(struct hg_history_search *search);

/*
 * Reads a line of the answer again. Returns it without its newline, valid until the next call, or NULL if
 * its file no longer has it.
 */
const char *hg_history_read_line(struct hg_history_search *search, const struct hg_history_line *line);
