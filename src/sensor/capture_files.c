#include "sensor/capture_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include <bsd/string.h>
#include <pcap/pcap.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/list.h"
#include "savefile/format.h"

/* The number goes before the extension, so that tools still know the file by its name. */
static size_t stem_length(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - path) : strlen(path);
}

static char *numbered(const char *path, uint64_t number)
{
    int stem = (int)stem_length(path);
    return number ? hg_format("%.*s.%" PRIu64 "%s", stem, path, number, path + stem) : hg_format("%s", path);
}

/* The mark covers the number too, since a.1.pcap may also be the first file of another sensor. */
static struct pcap_file_header header_of(const struct hg_capture_files *files, uint64_t number)
{
    uint64_t mark = hg_scramble(number + HG_GOLDEN);
    for (const char *c = basename(files->path); *c; c++)
        mark = hg_scramble(mark + (uint8_t)*c);
    return (struct pcap_file_header){.magic = HG_PCAP_MICROSECONDS,
                                     .version_major = PCAP_VERSION_MAJOR,
                                     .version_minor = PCAP_VERSION_MINOR,
                                     .sigfigs = (uint32_t)mark | 1,
                                     .snaplen = UINT16_MAX,
                                     .linktype = DLT_EN10MB};
}

static bool is_ours(const struct hg_capture_files *files, uint64_t number)
{
    char *path = numbered(files->path, number);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    free(path);
    if (file < 0)
        return false;
    struct pcap_file_header header;
    bool ours = read(file, &header, sizeof header) == sizeof header &&
                header.sigfigs == header_of(files, number).sigfigs;
    close(file);
    return ours;
}

static int highest_first(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first < second) - (first > second);
}

/* Returns the numbers of the names in the folder that belong to the series, highest first. Free them. */
static uint64_t *list_numbers(const struct hg_capture_files *files, size_t *count)
{
    const char *name = basename(files->path);
    size_t stem = stem_length(name);
    char *folder_path = hg_path_beside(files->path, ".");
    DIR *folder = opendir(folder_path);
    free(folder_path);

    uint64_t *numbers = NULL;
    *count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, name, stem) != 0)
            continue;
        bool plain = !entry->d_name[stem] || strcmp(entry->d_name, name) == 0;
        uint64_t number = plain ? 0 : strtoull(entry->d_name + stem + 1, NULL, 10);
        char *expected = numbered(name, number);
        if (strcmp(entry->d_name, expected) == 0) {
            numbers = hg_need(reallocarray(numbers, *count + 1, sizeof *numbers));
            numbers[(*count)++] = number;
        }
        free(expected);
    }
    if (folder)
        closedir(folder);
    if (numbers)
        qsort(numbers, *count, sizeof *numbers, highest_first);
    return numbers;
}

void hg_capture_files_init(struct hg_capture_files *files, const char *path)
{
    *files = (struct hg_capture_files){0};
    strlcpy(files->path, path, sizeof files->path);
    hg_capture_files_skip_existing(files);
}

void hg_capture_files_skip_existing(struct hg_capture_files *files)
{
    size_t count, newest = 0;
    uint64_t *numbers = list_numbers(files, &count);
    while (newest < count && !is_ours(files, numbers[newest]))
        newest++;
    if (newest < count && numbers[newest] >= files->number)
        files->number = numbers[newest] + 1;
    free(numbers);
}

char *hg_capture_files_path(const struct hg_capture_files *files)
{
    return numbered(files->path, files->number);
}

bool hg_capture_files_append(struct hg_capture_files *files, int file, const struct iovec parts[],
                             size_t count, size_t size)
{
    ssize_t written = writev(file, parts, (int)count);
    if (written == (ssize_t)size) {
        files->length += size;
        return true;
    }
    if (written >= 0 && ftruncate(file, lseek(file, -written, SEEK_CUR)) == 0)
        errno = ENOSPC;
    return false;
}

static int create_with_header(struct hg_capture_files *files, const char *path)
{
    struct pcap_file_header header = header_of(files, files->number);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    files->length = 0;
    if (file < 0 ||
        hg_capture_files_append(files, file, &(struct iovec){&header, sizeof header}, 1, sizeof header))
        return file;
    int failure = errno;
    close(file);
    unlink(path);
    errno = failure;
    return -1;
}

int hg_capture_files_create(struct hg_capture_files *files)
{
    files->tried_at = hg_monotonic_now();
    for (;; files->number++) {
        char *path = hg_capture_files_path(files);
        int file = create_with_header(files, path);
        free(path);
        if (file < 0 && errno == EEXIST)
            continue;
        files->failure = file < 0 ? errno : 0;
        return file;
    }
}

void hg_capture_files_prune(const struct hg_capture_files *files, size_t kept)
{
    size_t count, ours = 0;
    uint64_t *numbers = list_numbers(files, &count);
    for (size_t i = 0; count > kept && i < count; i++) {
        if (!is_ours(files, numbers[i]) || ++ours <= kept)
            continue;
        char *path = numbered(files->path, numbers[i]);
        unlink(path);
        free(path);
    }
    free(numbers);
}
