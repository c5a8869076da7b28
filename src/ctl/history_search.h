/* Finds lines in the files of a history without parsing them, which would take ten times as long. */
#pragma once

#include <stddef.h>

#include <headgate/history.h>

#include "base/prefix.h"

struct hg_history_line {
    const char *text; /* without its newline, and not terminated */
    uint32_t length, number;
};

struct hg_history_search {
    /* The question. A host of no width stands for all, and an empty time for no limit. */
    struct hg_prefix host;
    struct hg_history_time since, until;

    /* The answer, by time: the lines that name the host, and those that name no address. */
    struct hg_history_line *lines;
    size_t count, damaged;
    struct hg_history_time oldest; /* of all lines; empty if there is none */

    struct {
        void *start;
        size_t size;
    } mappings[HG_HISTORY_FILES];
};

/* Fills in the answer, which must be all zero. A writer may go on meanwhile. Returns 0 or -1. */
int hg_history_search(const char *path, struct hg_history_search *search, struct hg_error *error);

/* Frees the answer, also after an error. */
void hg_history_search_free(struct hg_history_search *search);

/* Whether the line is a record of this event. */
bool hg_history_line_is(struct hg_history_line line, const char *event);

/* Whether the line is of a kind of record that names hosts. */
bool hg_history_line_has_addresses(struct hg_history_line line);
