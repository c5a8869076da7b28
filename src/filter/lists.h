/* The files of addresses and prefixes that rules name. */
#pragma once

#include "filter/notices.h"
#include "filter/ranges.h"
#include "packet/home.h"

struct hg_lists {
    uint32_t count;
    struct hg_ranges ranges[2]; /* IPv4 and IPv6, after hg_lists_close */

    /* Only while reading. */
    void *known; /* a tsearch tree of the files read */
    struct hg_entry *entries[2];
    size_t entry_counts[2], lines;
};

/*
 * Reads a file, unless it was read for the same action before, and gives its number, from 1. Entries that
 * cover a prefix of protected_home are skipped; it is NULL for a pass list. Returns 0 or -1.
 */
int hg_lists_read(struct hg_lists *lists, const char *path, const struct hg_home *protected_home,
                  uint32_t *number, struct hg_notices *notices, struct hg_error *error);

/* Turns all that was read into the prefix tables. */
void hg_lists_close(struct hg_lists *lists);

/* Frees what the lists hold, whether or not they were closed. */
void hg_lists_free(struct hg_lists *lists);
