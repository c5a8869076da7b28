/*
 * The state file's format, version 1. After the line "headgate state 1", each line is "CHECKSUM EXPIRY KEY".
 * EXPIRY is in milliseconds since 1970, and the last line with a key counts, so 0 removes it. CHECKSUM is the
 * low 32 bits of the XXH3 hash of the rest of the line, in eight hexadecimal digits.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <event2/buffer.h>

#define HG_JOURNAL_HEADER "headgate state 1\n"
#define HG_JOURNAL_KEY_SIZE 640

struct hg_journal_record {
    const char *key;
    uint64_t expiry;
};

struct hg_journal_contents {
    char *text; /* that the keys point into */
    size_t count;
    struct hg_journal_record *records; /* the last of each key, unless that has expired */
    const char *damage;                /* what is wrong with the file, or NULL */
};

/* Returns the time by the clock of the expiries. */
uint64_t hg_journal_now(void);

/* Appends the record's line. The key has no line break, and fits HG_JOURNAL_KEY_SIZE. */
void hg_journal_format(struct evbuffer *lines, struct hg_journal_record record);

/*
 * Reads a file, which need not exist. If only its last line is cut short, the others are kept. Any other
 * damage leaves no record, since a line that cannot be read may be the one that ended a shunt.
 */
struct hg_journal_contents hg_journal_read(const char *path);

void hg_journal_contents_free(struct hg_journal_contents *contents);
