#include "control/connection_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <headgate/limits.h>

#include "base/error.h"
#include "base/list.h"

#define FIRST_LINE "headgate connections 1\n"
#define LONGEST_LINE 8192

/* A listing can meet a connection twice while a table grows. */
#define LONGEST_LIST (2 * (size_t)HG_MAX_FLOWS)

/*
 * The checksum also covers the signatures of two sample connections. So a list is refused by a program that
 * signs connections differently, or has another byte order.
 */
static uint64_t checksum_of(const struct hg_connection_list *list)
{
    static const uint8_t addresses[2 * HG_IPV6] = {1, 2, 3, 4, 5, 6, 7, 8, 9, [2 * HG_IPV6 - 1] = 10};
    struct hg_tuple ipv4 = {
        .addresses = addresses, .ports = 0x01020304, .protocol = 6, .width = HG_IPV4, .has_ports = true};
    struct hg_tuple ipv6 = ipv4;
    ipv6.width = HG_IPV6;
    const uint64_t numbers[] = {list->expiry, hg_sign(&list->secret, &ipv4).value,
                                hg_sign(&list->secret, &ipv6).value};
    uint64_t checksum = XXH3_64bits(numbers, sizeof numbers);
    checksum = XXH3_64bits_withSeed(list->identity, strlen(list->identity), checksum);
    return XXH3_64bits_withSeed(list->signatures, list->count * sizeof *list->signatures, checksum);
}

/* Returns false if the line is damaged. The identity points into it. */
static bool parse_line(char *line, struct hg_connection_list *list, uint64_t *checksum)
{
    *checksum = strtoull(line, &line, 16);
    list->expiry = strtoull(line, &line, 10);
    list->count = strtoull(line, &line, 10);
    for (size_t i = 0; i < sizeof list->secret.words / sizeof *list->secret.words; i++)
        list->secret.words[i] = strtoull(line, &line, 16);
    char *end = strchr(line, '\n');
    if (*line != ' ' || !end)
        return false;
    *end = '\0';
    list->identity = line + 1;
    return list->count <= LONGEST_LIST;
}

static const char *read_lists(FILE *file, void (*take)(void *context, const struct hg_connection_list *list),
                              void *context)
{
    struct stat status;
    char line[LONGEST_LINE];
    if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode) ||
        (status.st_uid != geteuid() && status.st_uid != 0))
        return "it is not an ordinary file of this user's";
    if (!fgets(line, sizeof line, file) || strcmp(line, FIRST_LINE) != 0)
        return "it does not start as a list of version 1";
    while (fgets(line, sizeof line, file)) {
        struct hg_connection_list list;
        uint64_t checksum;
        if (!parse_line(line, &list, &checksum))
            return "it is damaged";
        if (list.count > (size_t)status.st_size / sizeof *list.signatures)
            return "it is cut short";
        list.signatures = hg_need(calloc(list.count + 1, sizeof *list.signatures));
        bool whole = fread(list.signatures, sizeof *list.signatures, list.count, file) == list.count;
        bool sound = whole && checksum == checksum_of(&list);
        if (!sound) {
            free(list.signatures);
            return whole ? "a list does not match its checksum" : "it is cut short";
        }
        take(context, &list);
    }
    return ferror(file) ? strerror(errno) : NULL;
}

const char *hg_connection_file_read(const char *path,
                                    void (*take)(void *context, const struct hg_connection_list *list),
                                    void *context)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return errno == ENOENT ? NULL : strerror(errno);
    FILE *file = hg_need(fdopen(descriptor, "r"));
    const char *damage = read_lists(file, take, context);
    fclose(file);
    return damage;
}

/* Returns 0, or the errno. Only its owner may read the file, because it holds the table's secret. */
static int write_new_file(const char *path, const struct hg_connection_list lists[], unsigned count)
{
    unlink(path);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return errno;
    FILE *file = hg_need(fdopen(descriptor, "w"));
    fputs(FIRST_LINE, file);
    for (const struct hg_connection_list *list = lists; list < lists + count; list++) {
        if (!list->count)
            continue;
        fprintf(file, "%" PRIx64 " %" PRIu64 " %zu", checksum_of(list), list->expiry, list->count);
        for (size_t i = 0; i < sizeof list->secret.words / sizeof *list->secret.words; i++)
            fprintf(file, " %" PRIx64, list->secret.words[i]);
        fprintf(file, " %s\n", list->identity);
        fwrite(list->signatures, sizeof *list->signatures, list->count, file);
    }
    int failure = fflush(file) || ferror(file) || fsync(descriptor) ? errno : 0;
    fclose(file);
    return failure;
}

int hg_connection_file_write(const char *path, const struct hg_connection_list lists[], unsigned count)
{
    while (count && !lists[count - 1].count)
        count--;
    if (!count)
        return unlink(path) && errno != ENOENT ? errno : 0;
    char *draft = hg_format("%s.new", path);
    int failure = write_new_file(draft, lists, count);
    if (!failure && rename(draft, path))
        failure = errno;
    if (failure)
        unlink(draft);
    free(draft);
    return failure;
}
