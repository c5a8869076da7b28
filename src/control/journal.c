#include "control/journal.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/list.h"

/* The file is rewritten when it has grown to twice its last length plus this. */
#define SLACK (1u << 20)
/* While the disk takes nothing, additions past this many bytes are not kept. Removals always are. */
#define LONGEST_BACKLOG (256u << 20)

/* The pause after each write, so that a stream of changes does not wake the thread for every one. */
#define GATHERING_MICROSECONDS 3000

struct hg_journal {
    pthread_t thread;

    pthread_mutex_t lock; /* for these five */
    pthread_cond_t wake;
    struct evbuffer *pending;
    char *next_path; /* or NULL */
    uint64_t changes;
    bool closing;

    /* Only the thread changes these, once it runs. */
    _Atomic uint64_t attempted; /* of the changes */
    _Atomic size_t backlog;
    atomic_int failure;
    struct evbuffer *unwritten;
    char *path;
    char *former_path; /* where the file still is during a move, or NULL */
    int file;          /* or -1 */
    size_t length, rewrite_at;
};

static bool write_all(struct evbuffer *lines, int file)
{
    while (evbuffer_get_length(lines))
        if (evbuffer_write(lines, file) < 0)
            return false;
    return true;
}

static void sync_folder(const char *path)
{
    char *name = hg_path_beside(path, ".");
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(name);
    if (folder < 0)
        return;
    fsync(folder);
    close(folder);
}

static struct evbuffer *lines_of(const struct hg_journal_contents *contents)
{
    struct evbuffer *lines = hg_need(evbuffer_new());
    evbuffer_add(lines, HG_JOURNAL_HEADER, strlen(HG_JOURNAL_HEADER));
    for (size_t i = 0; i < contents->count; i++)
        hg_journal_format(lines, contents->records[i]);
    return lines;
}

/* Replaces the file, all at once, by one with these lines, and frees them. Returns 0 or an error number. */
static int replace_file(struct hg_journal *journal, struct evbuffer *lines)
{
    size_t length = evbuffer_get_length(lines);

    char *draft = hg_format("%s.new", journal->path);
    unlink(draft);
    int file = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    int failure =
        file < 0 || !write_all(lines, file) || fsync(file) || rename(draft, journal->path) ? errno : 0;
    if (failure) {
        unlink(draft);
    } else {
        sync_folder(journal->path);
        int old = journal->file;
        journal->file = file;
        journal->length = length;
        file = old;
    }
    if (file >= 0)
        close(file);
    free(draft);
    evbuffer_free(lines);
    return failure;
}

/* After a failure here the old file is still good, and simply grows on. */
static void compact(struct hg_journal *journal)
{
    struct hg_journal_contents contents = hg_journal_read(journal->path);
    if (!contents.damage)
        replace_file(journal, lines_of(&contents));
    hg_journal_contents_free(&contents);
    journal->rewrite_at = 2 * journal->length + SLACK;
}

/* Reads through the open file, whose folder may be gone. Returns 0 or an error number. */
static int copy_file(struct hg_journal *journal)
{
    struct evbuffer *lines = hg_need(evbuffer_new());
    int count = lseek(journal->file, 0, SEEK_SET) < 0 ? -1 : 1;
    while (count > 0)
        count = evbuffer_read(lines, journal->file, -1);
    if (count == 0)
        return replace_file(journal, lines);
    int failure = errno;
    evbuffer_free(lines);
    return failure;
}

static bool names_file(const char *path, int file)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(file, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

/* The former file stays until the new one is whole. Returns 0 or an error number. */
static int finish_move(struct hg_journal *journal)
{
    int failure = journal->file < 0 ? 0 : copy_file(journal);
    if (failure)
        return failure;
    if (journal->file < 0)
        unlink(journal->path);
    if (!names_file(journal->former_path, journal->file))
        unlink(journal->former_path);
    free(journal->former_path);
    journal->former_path = NULL;
    return 0;
}

/* Writes all the lines or none, as it may replace a cut file that has them. Returns 0 or an error number. */
static int begin_file(struct hg_journal *journal)
{
    size_t length = evbuffer_get_length(journal->unwritten);
    struct evbuffer *lines = lines_of(&(struct hg_journal_contents){0});
    evbuffer_add(lines, evbuffer_pullup(journal->unwritten, -1), length);
    int failure = replace_file(journal, lines);
    if (!failure)
        evbuffer_drain(journal->unwritten, length);
    return failure;
}

/* Returns 0 or an error number. What the file did not take stays, so a line that was cut is finished later.
 */
static int append_unwritten(struct hg_journal *journal)
{
    int failure = journal->former_path ? finish_move(journal) : 0;
    if (!failure && journal->file < 0 && evbuffer_get_length(journal->unwritten))
        failure = begin_file(journal);
    size_t before = evbuffer_get_length(journal->unwritten);
    if (!failure && !write_all(journal->unwritten, journal->file))
        failure = errno;
    journal->backlog = evbuffer_get_length(journal->unwritten);
    journal->length += before - journal->backlog;
    return failure;
}

static void save(struct hg_journal *journal, uint64_t changes)
{
    int failure = append_unwritten(journal);
    if (failure && failure != journal->failure)
        warnx("cannot write %s: %s; drains and shunts will not outlast a restart until that is cured, or "
              "--state names another folder",
              journal->path, strerror(failure));
    else if (!failure && journal->failure)
        warnx("%s is up to date again", journal->path);
    journal->failure = failure;
    journal->attempted = changes;
    if (!failure && journal->length >= journal->rewrite_at)
        compact(journal);
    else if (!failure && journal->file >= 0)
        fdatasync(journal->file);
}

static void start_move(struct hg_journal *journal)
{
    if (journal->former_path)
        free(journal->path);
    else
        journal->former_path = journal->path;
    journal->path = journal->next_path;
    journal->next_path = NULL;
}

static void *thread_main(void *argument)
{
    struct hg_journal *journal = argument;
    for (bool closing = false; !closing;) {
        struct timespec retry;
        clock_gettime(CLOCK_MONOTONIC, &retry);
        retry.tv_sec++;
        pthread_mutex_lock(&journal->lock);
        if (!journal->closing && journal->changes == journal->attempted)
            journal->failure ? pthread_cond_clockwait(&journal->wake, &journal->lock, CLOCK_MONOTONIC, &retry)
                             : pthread_cond_wait(&journal->wake, &journal->lock);
        evbuffer_add_buffer(journal->unwritten, journal->pending);
        if (journal->next_path)
            start_move(journal);
        uint64_t changes = journal->changes;
        closing = journal->closing;
        pthread_mutex_unlock(&journal->lock);
        if (journal->former_path || evbuffer_get_length(journal->unwritten))
            save(journal, changes);
        usleep(closing ? 0 : GATHERING_MICROSECONDS);
    }
    return NULL;
}

static void set_aside(const char *path, const struct hg_journal_contents *contents)
{
    char *aside = hg_format("%s.damaged", path);
    const char *kept = contents->count ? "the drains and shunts before that" : "no drains or shunts";
    unlink(aside);
    /* Lines that still hold stay under the file's name until they are rewritten, which a full disk delays. */
    if ((contents->count ? link(path, aside) : rename(path, aside)) == 0)
        warnx("%s is damaged (%s), and was set aside as %s; starting with %s", path, contents->damage, aside,
              kept);
    else
        warnx("%s is damaged (%s), and cannot be set aside (%s); starting with %s", path, contents->damage,
              strerror(errno), kept);
    free(aside);
}

/* A sound file is continued. Any other is begun afresh, with the records that still apply. */
static void restore_records(struct hg_journal *journal, hg_restore_fn *restore, void *context)
{
    struct hg_journal_contents contents = hg_journal_read(journal->path);
    if (contents.damage)
        set_aside(journal->path, &contents);
    else
        journal->file = open(journal->path, O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    for (size_t i = 0; i < contents.count; i++) {
        struct hg_journal_record record = contents.records[i];
        if (!restore(context, record))
            record.expiry = 0;
        if (!record.expiry || journal->file < 0)
            hg_journal_set(journal, record);
        journal->rewrite_at += 2 * strlen(record.key);
    }
    journal->length = journal->file < 0 ? 0 : (size_t)lseek(journal->file, 0, SEEK_END);
    hg_journal_contents_free(&contents);
}

struct hg_journal *hg_journal_open(const char *path, hg_restore_fn *restore, void *context)
{
    struct hg_journal *journal = hg_need(malloc(sizeof *journal));
    *journal = (struct hg_journal){.path = hg_need(strdup(path)),
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .wake = PTHREAD_COND_INITIALIZER,
                                   .pending = hg_need(evbuffer_new()),
                                   .unwritten = hg_need(evbuffer_new()),
                                   .file = -1,
                                   .rewrite_at = SLACK};
    restore_records(journal, restore, context);
    if ((errno = pthread_create(&journal->thread, NULL, thread_main, journal)))
        err(HG_FAILED, "cannot start a thread");
    pthread_setname_np(journal->thread, "hg.journal");
    return journal;
}

uint64_t hg_journal_set(struct hg_journal *journal, struct hg_journal_record record)
{
    pthread_mutex_lock(&journal->lock);
    if (!record.expiry || journal->backlog + evbuffer_get_length(journal->pending) < LONGEST_BACKLOG) {
        hg_journal_format(journal->pending, record);
        journal->changes++;
    }
    uint64_t token = journal->changes;
    pthread_cond_signal(&journal->wake);
    pthread_mutex_unlock(&journal->lock);
    return token;
}

uint64_t hg_journal_move(struct hg_journal *journal, const char *path)
{
    pthread_mutex_lock(&journal->lock);
    free(journal->next_path);
    journal->next_path = hg_need(strdup(path));
    uint64_t token = ++journal->changes;
    pthread_cond_signal(&journal->wake);
    pthread_mutex_unlock(&journal->lock);
    return token;
}

bool hg_journal_is_past(const struct hg_journal *journal, uint64_t token)
{
    return journal->attempted >= token;
}

int hg_journal_failure(const struct hg_journal *journal)
{
    return journal->failure;
}

void hg_journal_close(struct hg_journal *journal)
{
    pthread_mutex_lock(&journal->lock);
    journal->closing = true;
    pthread_cond_signal(&journal->wake);
    pthread_mutex_unlock(&journal->lock);
    pthread_join(journal->thread, NULL);
    if (journal->file >= 0)
        close(journal->file);
    evbuffer_free(journal->pending);
    evbuffer_free(journal->unwritten);
    free(journal->path);
    free(journal->former_path);
    free(journal);
}
