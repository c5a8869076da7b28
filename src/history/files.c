#include "history/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <headgate/history.h>

#include "base/list.h"

static char *path_of(const struct hg_history_files *files, unsigned age)
{
    return age ? hg_format("%s.%u", files->path, age) : hg_format("%s", files->path);
}

static uint64_t share_of_a_file(const struct hg_history_files *files)
{
    return files->size / HG_HISTORY_FILES;
}

static size_t whole_lines(const char *bytes, size_t length)
{
    const char *last = memrchr(bytes, '\n', length);
    return last ? (size_t)(last + 1 - bytes) : 0;
}

static int remove_cut_line(int descriptor, off_t size)
{
    char tail[4096];
    off_t end = size;
    for (size_t whole = 0; end && !whole;) {
        size_t length = MIN((size_t)end, sizeof tail);
        end -= (off_t)length;
        if (pread(descriptor, tail, length, end) != (ssize_t)length)
            return -1;
        whole = whole_lines(tail, length);
        end += (off_t)whole;
    }
    return end == size ? 0 : ftruncate(descriptor, end);
}

/* Files may be larger than their share, since the size may have been lowered. */
static void remove_oldest(const struct hg_history_files *files, uint64_t newest_size)
{
    uint64_t total = MAX(newest_size, share_of_a_file(files));
    for (unsigned age = 1; age < HG_HISTORY_FILES; age++) {
        char *path = path_of(files, age);
        struct stat status;
        if (stat(path, &status) == 0 && (total += (uint64_t)status.st_size) > files->size)
            unlink(path);
        free(path);
    }
}

/* The bytes may end anywhere, as a cut line does. */
static bool begins_like_record(const char *bytes, size_t length)
{
    return memcmp(bytes, HG_HISTORY_TIME, MIN(length, strlen(HG_HISTORY_TIME))) == 0;
}

/*
 * A power cut can leave zeros in place of what was written, but a disk image starts with zeros too. So they
 * must be followed by a record, at once or after the rest of a line. If there is nothing but zeros, the file
 * must have the owner and the mode that a history gets.
 */
static bool is_history_after_zeros(const struct hg_history_files *files, const struct stat *status)
{
    char block[1 << 16];
    ssize_t length = 0, zeros = 0;
    off_t at = 0;
    if ((uint64_t)status->st_size > files->size)
        return false;
    do {
        length = pread(files->descriptor, block, sizeof block, at += zeros);
        for (zeros = 0; zeros < length && !block[zeros];)
            zeros++;
    } while (zeros);
    if (length <= 0)
        return length == 0 && status->st_uid == geteuid() && !(status->st_mode & S_IRWXO);
    const char *newline = memchr(block, '\n', (size_t)length);
    return begins_like_record(block, (size_t)length) ||
           (newline && !memchr(block, 0, (size_t)(newline - block)) &&
            (newline == block || newline[-1] == '}') &&
            begins_like_record(newline + 1, (size_t)(block + length - newline - 1)));
}

static bool is_history(const struct hg_history_files *files, const struct stat *status)
{
    char start[sizeof HG_HISTORY_TIME - 1];
    ssize_t length = S_ISREG(status->st_mode) ? pread(files->descriptor, start, sizeof start, 0) : -1;
    if (length > 0 && !start[0])
        return is_history_after_zeros(files, status);
    return length >= 0 && begins_like_record(start, (size_t)length);
}

static int fail(struct hg_history_files *files, const char *cause, struct hg_error *error)
{
    int number = errno;
    hg_error_set(error, HG_FAILED, "--history %.500s: %s; %s", files->path, cause ? cause : strerror(number),
                 number == ENOSPC || number == EDQUOT ? "make room, or lower --history-size"
                                                      : "name a file of its own that headgate can write");
    hg_history_files_close(files);
    errno = number;
    return -1;
}

int hg_history_files_open(struct hg_history_files *files, struct hg_error *error)
{
    struct stat status;
    files->descriptor = open(files->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0640);
    if (files->descriptor < 0 || fstat(files->descriptor, &status))
        return fail(files, NULL, error);
    errno = EINVAL;
    if (!is_history(files, &status))
        return fail(files, "it exists, and is no history", error);
    if (flock(files->descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return fail(files, "another process keeps its history there", error);
    if (((status.st_mode & S_IRWXO) && fchmod(files->descriptor, status.st_mode & (S_IRWXU | S_IRWXG))) ||
        remove_cut_line(files->descriptor, status.st_size))
        return fail(files, NULL, error);
    remove_oldest(files, (uint64_t)status.st_size);
    return 0;
}

void hg_history_files_close(struct hg_history_files *files)
{
    if (files->descriptor >= 0)
        close(files->descriptor);
    files->descriptor = -1;
}

static int rotate(struct hg_history_files *files, struct hg_error *error)
{
    for (unsigned age = HG_HISTORY_FILES - 1; age > 0; age--) {
        char *from = path_of(files, age - 1), *to = path_of(files, age);
        int result = rename(from, to) && errno != ENOENT ? fail(files, NULL, error) : 0;
        free(from);
        free(to);
        if (result)
            return -1;
    }
    hg_history_files_close(files);
    return 0;
}

/* Returns the size of the newest file, which is then open, or -1. */
static off_t open_newest(struct hg_history_files *files, struct hg_error *error)
{
    struct stat opened, named;
    if (fstat(files->descriptor, &opened) || stat(files->path, &named) || opened.st_dev != named.st_dev ||
        opened.st_ino != named.st_ino) {
        hg_history_files_close(files);
        if (hg_history_files_open(files, error))
            return -1;
    }
    return lseek(files->descriptor, 0, SEEK_END);
}

size_t hg_history_files_append(struct hg_history_files *files, const char *lines, size_t length,
                               struct hg_error *error)
{
    size_t done = 0;
    for (off_t size; done < length && (size = open_newest(files, error)) >= 0;) {
        uint64_t room = share_of_a_file(files) - MIN((uint64_t)size, share_of_a_file(files));
        size_t fitting = whole_lines(lines + done, MIN(length - done, room));
        if (!fitting) {
            errno = EFBIG;
            if (size ? rotate(files, error) : fail(files, "a record is longer than a file may be", error))
                break;
            continue;
        }
        ssize_t written = write(files->descriptor, lines + done, fitting);
        done += written > 0 ? whole_lines(lines + done, (size_t)written) : 0;
        if (written != (ssize_t)fitting) {
            int cause = written < 0 ? errno : ENOSPC;
            remove_cut_line(files->descriptor, size + MAX(written, 0));
            errno = cause;
            fail(files, NULL, error);
            break;
        }
    }
    return done;
}
