/*
 * The file that lists the connections that sensors keep over a restart. After its first line come the lists.
 * Each is a line with its checksum, its expiry, its length, the four words of its secret and the sensor's
 * identity, and then its signatures in the host's byte order. Any thread may call these functions.
 */
#pragma once

#include "flow/signature.h"

struct hg_connection_list {
    char *identity;
    uint64_t expiry; /* as hg_journal_now counts */
    struct hg_secret secret;
    size_t count;
    uint64_t *signatures;
};

/*
 * Calls take for each list up to the first damaged one. take must free the signatures, and the identity lasts
 * only for that call. A missing file has no list. Returns NULL, or what is wrong.
 */
const char *hg_connection_file_read(const char *path,
                                    void (*take)(void *context, const struct hg_connection_list *list),
                                    void *context);

/* Replaces the file in one step, or removes it if no list has a connection. Returns 0, or the errno. */
int hg_connection_file_write(const char *path, const struct hg_connection_list lists[], unsigned count);
