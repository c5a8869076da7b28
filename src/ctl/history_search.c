#include "ctl/history_search.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"

#define LENGTH(literal) (sizeof(literal) - 1)
#define TIME_AT LENGTH(HG_HISTORY_TIME)
#define EVENT_AT (TIME_AT + HG_HISTORY_TIME_LENGTH + LENGTH(HG_HISTORY_EVENT))

/* No record is longer than this. */
#define BUFFER_SIZE (2u << 20)

/* A line in the buffer, without its newline. */
struct text {
    const char *text;
    size_t length;
};

static bool is_event(struct text line, const char *event)
{
    size_t length = strlen(event);
    return line.length > EVENT_AT + length && memcmp(line.text + EVENT_AT, event, length) == 0 &&
           line.text[EVENT_AT + length] == '"';
}

static enum hg_line_kind kind_of(struct text line)
{
    if (is_event(line, "connection") || is_event(line, "shunt"))
        return HG_LINE_NAMES_HOSTS;
    return is_event(line, "loss") ? HG_LINE_OF_LOSS : HG_LINE_OTHER;
}

static bool is_record(struct text line)
{
    return line.length > EVENT_AT && line.text[line.length - 1] == '}' &&
           memcmp(line.text, HG_HISTORY_TIME, TIME_AT) == 0 &&
           memcmp(line.text + EVENT_AT - LENGTH(HG_HISTORY_EVENT), HG_HISTORY_EVENT,
                  LENGTH(HG_HISTORY_EVENT)) == 0;
}

/* The addresses come before any text of a user's, so the first two keys that end like this are theirs. */
static bool names_host(struct text line, const struct hg_prefix *host)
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

static int compare_time(struct text line, const char *time)
{
    return memcmp(line.text + TIME_AT, time, HG_HISTORY_TIME_LENGTH);
}

static bool is_wanted(const struct hg_history_search *search, struct text line)
{
    if (compare_time(line, search->since.text) < 0 ||
        (*search->until.text && compare_time(line, search->until.text) > 0))
        return false;

    return !search->host.width || kind_of(line) != HG_LINE_NAMES_HOSTS || names_host(line, &search->host);
}

static void consider_line(struct hg_history_search *search, struct text line, unsigned age, uint64_t offset)
{
    enum { GROWTH = 1 << 16 };
    if (!is_record(line)) {
        search->damaged++;
        return;
    }
    if (!*search->oldest.text)
        memcpy(search->oldest.text, line.text + TIME_AT, HG_HISTORY_TIME_LENGTH);
    if (!is_wanted(search, line))
        return;
    if (search->count % GROWTH == 0)
        search->lines = hg_need(reallocarray(search->lines, search->count + GROWTH, sizeof *search->lines));
    struct hg_history_line *found = &search->lines[search->count++];
    *found = (struct hg_history_line){
        .offset = offset, .length = (uint32_t)line.length, .age = (uint8_t)age, .kind = kind_of(line)};
    memcpy(found->time, line.text + TIME_AT, sizeof found->time);
}

/* A last line without a newline is still being written, or was cut by a crash. Returns 0 or -1. */
static int search_file(struct hg_history_search *search, unsigned age)
{
    char *const buffer = search->buffer;
    for (uint64_t offset = 0;;) {
        ssize_t length = pread(search->descriptors[age], buffer, BUFFER_SIZE, (off_t)offset);
        if (length < 0)
            return -1;
        const char *at = buffer, *end = buffer + length;
        for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
            consider_line(search, (struct text){at, (size_t)(newline - at)}, age,
                          offset + (uint64_t)(at - buffer));
        if (length < BUFFER_SIZE)
            return 0;
        search->damaged += at == buffer;
        offset += at == buffer ? BUFFER_SIZE : (uint64_t)(at - buffer);
    }
}

static int fail_on_file(const char *name, struct hg_error *error)
{
    return hg_fail(error, "%.500s: %s; %s", name, errno == EINVAL ? "it is no history" : strerror(errno),
                   errno == EACCES ? "run this as its owner, or as a member of its group"
                                   : "name the file that headgate's --history names");
}

/* Returns 1, 0 if there is no such file, or -1. It leaves out a file that it has met under another name. */
static int open_file(const char *path, struct hg_history_search *search, ino_t inodes[], unsigned age)
{
    struct stat status;
    int descriptor = search->descriptors[age] = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? 0 : -1;
    errno = EINVAL;
    if (fstat(descriptor, &status) || !S_ISREG(status.st_mode))
        return -1;
    inodes[age] = status.st_ino;
    for (unsigned newer = 0; newer < age && search->descriptors[age] >= 0; newer++) {
        if (inodes[newer] == status.st_ino) {
            close(descriptor);
            search->descriptors[age] = -1;
        }
    }
    return 1;
}

static int earlier_first(const void *a, const void *b)
{
    const struct hg_history_line *first = a, *second = b;
    int order = memcmp(first->time, second->time, sizeof first->time);
    if (order || first->age != second->age)
        return order ? order : second->age - first->age;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

int hg_history_search(const char *path, struct hg_history_search *search, struct hg_error *error)
{
    search->buffer = hg_need(malloc(BUFFER_SIZE));
    memset(search->descriptors, -1, sizeof search->descriptors);
    /* Files are renamed to ever higher numbers, so in this order none is missed. */
    ino_t inodes[HG_HISTORY_FILES] = {0};
    int found = 0;
    for (unsigned age = 0; age < HG_HISTORY_FILES && found >= 0; age++) {
        char *name = age ? hg_format("%s.%u", path, age) : hg_format("%s", path);
        int result = open_file(name, search, inodes, age);
        found = result < 0 ? fail_on_file(name, error) : found + result;
        free(name);
    }
    if (found <= 0)
        return found ? -1
                     : hg_fail(error, "%.500s: no such file; name the one that headgate's --history names",
                               path);
    for (unsigned age = HG_HISTORY_FILES; age-- > 0;)
        if (search->descriptors[age] >= 0 && search_file(search, age))
            return fail_on_file(path, error);
    if (search->damaged && !*search->oldest.text) {
        errno = EINVAL;
        return fail_on_file(path, error);
    }
    if (search->count)
        qsort(search->lines, search->count, sizeof *search->lines, earlier_first);
    return 0;
}

const char *hg_history_read_line(struct hg_history_search *search, const struct hg_history_line *line)
{
    struct text read = {search->buffer, line->length};
    ssize_t length = pread(search->descriptors[line->age], search->buffer, line->length, (off_t)line->offset);
    return length == line->length && is_record(read) && compare_time(read, line->time) == 0 ? read.text
                                                                                            : NULL;
}

void hg_history_search_free(struct hg_history_search *search)
{
    for (unsigned age = 0; search->buffer && age < HG_HISTORY_FILES; age++)
        if (search->descriptors[age] >= 0)
            close(search->descriptors[age]);
    free(search->buffer);
    free(search->lines);
}
