#include "split/split.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "split/report.h"

#define FRAMES_BETWEEN_PROGRESS 1024

static volatile sig_atomic_t stopped;
static int input_descriptor, empty_descriptor;

/* Ends the input, so that a read that waits on a pipe returns, and what is buffered is still split. */
static void on_stop_signal(int number)
{
    (void)number;
    stopped = 1;
    dup2(empty_descriptor, input_descriptor);
}

/* A second signal ends the program at once, should an output be stuck. */
static void catch_signals(const struct hg_reader *reader)
{
    input_descriptor = reader->descriptor;
    empty_descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int feed_all(struct hg_reader *reader, struct hg_offline *dataplane, const struct hg_writer *writer,
                    struct hg_error *error)
{
    struct hg_progress progress = hg_progress_start();
    struct hg_record record;
    int result = 0;
    while (writer->failure.status == HG_DONE && (result = hg_reader_next(reader, &record, error)) > 0) {
        hg_offline_feed(dataplane, &record);
        if (reader->frames % FRAMES_BETWEEN_PROGRESS == 1)
            hg_progress_show(&progress, reader);
    }
    hg_progress_clear(&progress);

    /* A signal is the usual end of a live capture, but leaves a file half done. */
    if (stopped && S_ISREG(reader->status.st_mode))
        return hg_fail(error, "%s: stopped by a signal; the first %ju frames were split", reader->name,
                       (uintmax_t)reader->frames);
    return result < 0 && !stopped ? -1 : 0;
}

/* context points to the writer's pointer: the writer is created later, so that a bad rule leaves no file. */
static void deliver(void *context, unsigned sensor, const struct hg_record *record)
{
    hg_writer_put(*(struct hg_writer **)context, sensor, record);
}

static int split_capture(const struct hg_config *config, struct hg_reader *reader, struct hg_error *error)
{
    if (config->groups[0].trim.decap && reader->link != HG_LINK_ETHERNET)
        return hg_refuse(error,
                         "--decap: %s is not a capture of Ethernet, and one file cannot mix link types; "
                         "leave the option out",
                         reader->name);
    struct hg_writer *writer = NULL;
    struct hg_offline *dataplane = hg_offline_create(config, reader->link, deliver, &writer, error);
    if (!dataplane)
        return -1;
    catch_signals(reader);
    writer = hg_writer_open(config, reader, error);
    int result = writer ? feed_all(reader, dataplane, writer, error) : -1;
    struct hg_offline_totals totals = hg_offline_finish(dataplane);
    if (!writer)
        return -1;

    if (hg_writer_finish(writer, error))
        result = -1;
    else
        hg_report_totals(config, writer, &totals);
    fflush(stdout);
    hg_writer_free(writer);
    return result;
}

int hg_split(const struct hg_config *config, struct hg_error *error)
{
    /* A write then fails, and the user hears which file it was. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    struct hg_reader *reader = hg_reader_open(config->capture, error);
    if (!reader)
        return -1;
    int result = split_capture(config, reader, error);
    hg_reader_close(reader);
    return result;
}
