/* The files of a history, which hold whole lines and stay within a size. One thread at a time may use them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct hg_history_files {
    char *path;
    uint64_t size;  /* of all together */
    int descriptor; /* of the newest, or -1 */
};

/* Opens the newest file, and removes a last line that a crash has cut. Returns 0, or -1 and sets errno. */
int hg_history_files_open(struct hg_history_files *files, struct hg_error *error);

/* Closes the newest file, if it is open. */
void hg_history_files_close(struct hg_history_files *files);

/*
 * Appends whole lines, in a new file if the newest is full or has been moved away. Returns how many bytes of
 * whole lines were written. If that is not all, it sets the error.
 */
size_t hg_history_files_append(struct hg_history_files *files, const char *lines, size_t length,
                               struct hg_error *error);
