#include "control/journal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"

#define CHECKSUM_WIDTH 9 /* with its space */
#define LONGEST_FILE (2ll << 30)

uint64_t hg_journal_now(void)
{
    return hg_wall_clock_now() / HG_MILLISECOND;
}

void hg_journal_format(struct evbuffer *lines, struct hg_journal_record record)
{
    char rest[HG_JOURNAL_KEY_SIZE + 32];
    int length = snprintf(rest, sizeof rest, "%" PRIu64 " %s", record.expiry, record.key);
    evbuffer_add_printf(lines, "%08" PRIx32 " %s\n", (uint32_t)XXH3_64bits(rest, (size_t)length), rest);
}

/* The line has been ended with a NUL. Returns false if it is damaged. */
static bool parse_line(const char *line, size_t length, struct hg_journal_record *record)
{
    char *end;
    if (length <= CHECKSUM_WIDTH ||
        strtoul(line, &end, 16) != (uint32_t)XXH3_64bits(line + CHECKSUM_WIDTH, length - CHECKSUM_WIDTH) ||
        end != line + CHECKSUM_WIDTH - 1 || *end != ' ')
        return false;
    record->expiry = strtoull(line + CHECKSUM_WIDTH, &end, 10);
    record->key = end + 1;
    return *end == ' ' && strlen(record->key) < HG_JOURNAL_KEY_SIZE;
}

static void drop_expired(struct hg_journal_contents *contents)
{
    uint64_t now = hg_journal_now();
    size_t kept = 0;
    for (size_t i = 0; i < contents->count; i++)
        if (contents->records[i].expiry > now)
            contents->records[kept++] = contents->records[i];
    contents->count = kept;
}

static const char *parse_lines(struct hg_journal_contents *contents, char *line, char *end)
{
    size_t lines = 1;
    for (const char *at = line; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines++;
    contents->records = hg_need(calloc(lines, sizeof *contents->records));
    /* A hash table of the keys so far. A slot holds the index of a record plus one. */
    size_t slot_count = 2 * lines;
    uint32_t *slots = hg_need(calloc(slot_count, sizeof *slots));

    const char *damage = NULL;
    for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
        struct hg_journal_record record;
        *stop = '\0';
        if (!parse_line(line, (size_t)(stop - line), &record)) {
            damage = "a line does not match its checksum";
            contents->count = 0;
            break;
        }
        size_t at = XXH3_64bits(record.key, strlen(record.key)) % slot_count;
        while (slots[at] && strcmp(contents->records[slots[at] - 1].key, record.key) != 0)
            at = (at + 1) % slot_count;
        if (!slots[at])
            slots[at] = (uint32_t)++contents->count;
        contents->records[slots[at] - 1] = record;
    }
    free(slots);
    drop_expired(contents);
    return damage || line == end ? damage : "its last line is cut short";
}

static const char *read_contents(struct hg_journal_contents *contents, FILE *file)
{
    struct stat status;
    char header[sizeof HG_JOURNAL_HEADER - 1];
    if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode) || status.st_size > LONGEST_FILE)
        return "it is not an ordinary file of up to 2 GiB";
    /* In a folder such as /tmp, anyone could otherwise blind the sensors with shunts. */
    if (geteuid() != status.st_uid && status.st_uid != 0)
        return "it belongs to another user";
    if (fread(header, sizeof header, 1, file) != 1 || memcmp(header, HG_JOURNAL_HEADER, sizeof header) != 0)
        return "it does not start as a state file of version 1";
    contents->text = hg_need(malloc((size_t)status.st_size + 1));
    size_t length = fread(contents->text, 1, (size_t)status.st_size, file);
    return ferror(file) ? strerror(errno) : parse_lines(contents, contents->text, contents->text + length);
}

struct hg_journal_contents hg_journal_read(const char *path)
{
    struct hg_journal_contents contents = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) {
        contents.damage = errno == ENOENT ? NULL : strerror(errno);
        return contents;
    }
    FILE *file = hg_need(fdopen(descriptor, "r"));
    contents.damage = read_contents(&contents, file);
    fclose(file);
    return contents;
}

void hg_journal_contents_free(struct hg_journal_contents *contents)
{
    free(contents->text);
    free(contents->records);
}
