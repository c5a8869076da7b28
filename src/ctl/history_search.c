#include "ctl/history_search.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"

#define LENGTH(literal) (sizeof(literal) - 1)
#define TIME_AT LENGTH(HG_HISTORY_TIME)
#define EVENT_AT (TIME_AT + HG_HISTORY_TIME_LENGTH + LENGTH(HG_HISTORY_EVENT))

bool hg_history_line_is(struct hg_history_line line, const char *event)
{
    size_t length = strlen(event);
    return line.length > EVENT_AT + length && memcmp(line.text + EVENT_AT, event, length) == 0 &&
           line.text[EVENT_AT + length] == '"';
}

bool hg_history_line_has_addresses(struct hg_history_line line)
{
    return hg_history_line_is(line, "connection") || hg_history_line_is(line, "shunt");
}

static bool is_record(struct hg_history_line line)
{
    return line.length > EVENT_AT && line.text[line.length - 1] == '}' &&
           memcmp(line.text, HG_HISTORY_TIME, TIME_AT) == 0 &&
           memcmp(line.text + EVENT_AT - LENGTH(HG_HISTORY_EVENT), HG_HISTORY_EVENT,
                  LENGTH(HG_HISTORY_EVENT)) == 0;
}

/* The addresses come before any text of a user's, so the first two keys that end like this are theirs. */
static bool names_host(struct hg_history_line line, const struct hg_prefix *host)
{
    static const char key_end[] = "_ip\":\"";
    const char *at = line.text + EVENT_AT, *end = line.text + line.length;
    for (unsigned found = 0; found < 2 && (at = memchr(at, '_', (size_t)(end - at))); at++) {
        if ((size_t)(end - at) < sizeof key_end || memcmp(at, key_end, LENGTH(key_end)) != 0)
            continue;
        found++;
        const char *start = at + LENGTH(key_end), *quote = memchr(start, '"', (size_t)(end - start));
        char text[INET6_ADDRSTRLEN];
        uint8_t address[HG_IPV6];
        if (!quote || (size_t)(quote - start) >= sizeof text)
            return false;
        *(char *)mempcpy(text, start, (size_t)(quote - start)) = '\0';
        if (inet_pton(host->width == HG_IPV4 ? AF_INET : AF_INET6, text, address) == 1 &&
            hg_prefix_holds(host, address, host->width))
            return true;
    }
    return false;
}

static int compare_time(struct hg_history_line line, const char *time)
{
    return memcmp(line.text + TIME_AT, time, HG_HISTORY_TIME_LENGTH);
}

static bool is_wanted(const struct hg_history_search *search, struct hg_history_line line)
{
    if (compare_time(line, search->since.text) < 0 ||
        (*search->until.text && compare_time(line, search->until.text) > 0))
        return false;

    return !search->host.width || !hg_history_line_has_addresses(line) || names_host(line, &search->host);
}

/* A last line without a newline is still being written, or was cut by a crash. */
static void search_file(struct hg_history_search *search, const char *at, const char *end)
{
    enum { GROWTH = 1 << 16 };
    for (const char *newline; at < end && (newline = memchr(at, '\n', (size_t)(end - at)));
         at = newline + 1) {
        struct hg_history_line line = {at, (uint32_t)(newline - at), (uint32_t)search->count};
        if (!is_record(line)) {
            search->damaged++;
            continue;
        }
        if (!*search->oldest.text)
            memcpy(search->oldest.text, at + TIME_AT, HG_HISTORY_TIME_LENGTH);
        if (!is_wanted(search, line))
            continue;
        if (search->count % GROWTH == 0)
            search->lines = hg_need(reallocarray(search->lines, search->count + GROWTH, sizeof line));
        search->lines[search->count++] = line;
    }
}

/* Returns 1, 0 if there is no such file, or -1. It leaves out a file that it has met under another name. */
static int map_file(const char *path, struct hg_history_search *search, ino_t inodes[], unsigned age)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : -1;
    int result = fstat(descriptor, &status) ? -1 : 1;
    bool is_new = result > 0 && status.st_size;
    for (unsigned newer = 0; is_new && newer < age; newer++)
        is_new = inodes[newer] != status.st_ino;
    void *start = is_new ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : NULL;
    if (start == MAP_FAILED) {
        result = -1;
    } else if (start) {
        inodes[age] = status.st_ino;
        search->mappings[age].start = start;
        search->mappings[age].size = (size_t)status.st_size;
    }
    close(descriptor);
    return result;
}

static int earlier_first(const void *a, const void *b)
{
    const struct hg_history_line *first = a, *second = b;
    int order = compare_time(*first, second->text + TIME_AT);
    return order ? order : (first->number > second->number) - (first->number < second->number);
}

int hg_history_search(const char *path, struct hg_history_search *search, struct hg_error *error)
{
    /* Files are renamed to ever higher numbers, so in this order none is missed. */
    ino_t inodes[HG_HISTORY_FILES] = {0};
    int found = 0;
    for (unsigned age = 0; age < HG_HISTORY_FILES && found >= 0; age++) {
        char *name = age ? hg_format("%s.%u", path, age) : hg_format("%s", path);
        int result = map_file(name, search, inodes, age);
        found = result < 0 ? hg_fail(error, "%.500s: %s; %s", name, strerror(errno),
                                     errno == EACCES ? "run this as its owner, or as a member of its group"
                                                     : "name the file that headgate's --history names")
                           : found + result;
        free(name);
    }
    if (found <= 0)
        return found ? -1
                     : hg_fail(error, "%.500s: no such file; name the one that headgate's --history names",
                               path);
    for (unsigned age = HG_HISTORY_FILES; age-- > 0;) {
        char *start = search->mappings[age].start;
        if (!start)
            continue;
        madvise(start, search->mappings[age].size, MADV_POPULATE_READ);
        search_file(search, start, start + search->mappings[age].size);
    }
    if (search->count)
        qsort(search->lines, search->count, sizeof *search->lines, earlier_first);
    return 0;
}

void hg_history_search_free(struct hg_history_search *search)
{
    for (unsigned age = 0; age < HG_HISTORY_FILES; age++)
        if (search->mappings[age].start)
            munmap(search->mappings[age].start, search->mappings[age].size);
    free(search->lines);
}
