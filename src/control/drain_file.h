/*
 * The file that lists the connections of draining sensors. After its first line come the lists. Each is a
 * line with its checksum, its expiry, its length, the four words of its secret and the sensor's identity, and
 * then its signatures in the host's byte order. Any thread may call these functions.
 */
#pragma once

#include "flow/signature.h"

struct hg_drain_list {
    char *identity;
    uint64_t expiry; /* as hg_journal_now counts */
    struct hg_secret secret;
    size_t count;
    uint64_t *signatures;
};

/*
 * Calls take for each list up to the first damaged one. A list lasts only for that call, and a missing file
 * has none. Returns NULL, or what is wrong.
 */
const char *hg_drain_file_read(const char *path,
                               void (*take)(void *context, const struct hg_drain_list *list), void *context);

/* Replaces the file in one step, or removes it if no list has a connection. Returns 0, or the errno. */
int hg_drain_file_write(const char *path, const struct hg_drain_list lists[], unsigned count);
