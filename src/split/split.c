#include "split/split.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "split/report.h"

#define FRAMES_BETWEEN_PROGRESS 1024

static volatile sig_atomic_t stopped;
static int input_descriptors[HG_MAX_CAPTURES], empty_descriptor;
static unsigned input_count;

/* Ends the inputs, so that a read that waits on a pipe returns, and what is buffered is still split. */
static void on_stop_signal(int number)
{
    (void)number;
    stopped = 1;
    for (unsigned i = 0; i < input_count; i++)
        dup2(empty_descriptor, input_descriptors[i]);
}

/* A second signal ends the program at once, should an output be stuck. */
static void catch_signals(const struct hg_capture_merge *captures)
{
    for (input_count = 0; input_count < captures->count; input_count++)
        input_descriptors[input_count] = captures->readers[input_count]->stream.descriptor;
    empty_descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int feed_all(struct hg_capture_merge *captures, struct hg_offline *dataplane,
                    const struct hg_writer *writer, struct hg_error *error)
{
    struct hg_split_progress progress = hg_progress_start();
    const struct hg_record *record;
    while (writer->failure.status == HG_DONE && (record = hg_merge_next(captures))) {
        hg_offline_feed(dataplane, record);
        if (captures->frames % FRAMES_BETWEEN_PROGRESS == 1)
            hg_progress_show(&progress, captures);
    }
    hg_progress_clear(&progress);

    /* A signal is the usual end of a live capture, but leaves a file half done. */
    if (stopped && hg_merge_has_only_files(captures))
        return hg_fail(error, "%s: stopped by a signal; the first %ju frames were split",
                       captures->readers[0]->stream.name, (uintmax_t)captures->frames);
    return stopped ? 0 : hg_merge_check(captures, error);
}

/* The links of the interfaces that are known so far, a bit for each. */
static unsigned links_of(const struct hg_capture_merge *captures)
{
    unsigned links = 0;
    uint16_t link_type;
    for (unsigned i = 0; i < captures->count; i++)
        for (size_t interface = 0; hg_reader_link_type(captures->readers[i], interface, &link_type);
             interface++)
            links |= 1U << hg_link_of_number(link_type);
    return links;
}

/* Rules are written for the captures' link, or for Ethernet if they have several. */
static enum hg_link link_for_rules(unsigned links)
{
    return __builtin_popcount(links) == 1 ? (enum hg_link)__builtin_ctz(links) : HG_LINK_ETHERNET;
}

static bool can_decap_any(unsigned links)
{
    for (enum hg_link link = 0; link < HG_LINK_COUNT; link++)
        if ((links >> link & 1) && hg_can_decap(link))
            return true;
    return false;
}

/* context points to the writer's pointer: the writer is created later, so that a bad rule leaves no file. */
static void deliver(void *context, unsigned sensor, const struct hg_record *record)
{
    hg_writer_put(*(struct hg_writer **)context, sensor, record);
}

static int split_captures(const struct hg_config *config, struct hg_capture_merge *captures,
                          struct hg_error *error)
{
    unsigned links = links_of(captures);
    if (config->groups[0].trim.decap && !can_decap_any(links))
        return hg_refuse(
            error,
            "--decap: %s is neither Ethernet nor a Linux cooked capture, which is all that it can unwrap; "
            "leave the option out",
            captures->readers[0]->stream.name);
    struct hg_writer *writer = NULL;
    struct hg_offline *dataplane = hg_offline_create(config, link_for_rules(links), deliver, &writer, error);
    if (!dataplane)
        return -1;
    catch_signals(captures);
    writer = hg_writer_open(config, captures, error);
    int result = writer ? feed_all(captures, dataplane, writer, error) : -1;
    struct hg_offline_totals totals = hg_offline_finish(dataplane);
    if (!writer)
        return -1;

    if (hg_writer_finish(writer, error))
        result = -1;
    else
        hg_report_totals(writer, &totals);
    fflush(stdout);
    hg_writer_free(writer);
    return result;
}

int hg_split(const struct hg_config *config, struct hg_error *error)
{
    /* A write then fails, and the user hears which file it was. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    struct hg_capture_merge captures = {0};
    int result =
        hg_merge_open(&captures, &config->captures, error) ? -1 : split_captures(config, &captures, error);
    hg_merge_close(&captures);
    return result;
}
