#include "gen/counter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <pcap/pcap.h>
#include <rte_eal.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

#include <headgate/limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "gen/tool.h"

#define BURST 128
#define IDLE_POLLS_PER_CHECK 256

struct source {
    struct rte_ring *ring;
    uint64_t packets, bytes;
};

struct counter {
    const struct hg_counter_options *options;
    pcap_dumper_t *capture;
    unsigned burst;
    ino_t configuration;  /* of the primary to which it is attached */
    uint64_t first, last; /* when it began to get frames, and when they last ran out */
    struct source sources[HG_MAX_SENSORS];
};

static int find_rings(struct counter *counter, struct hg_error *error)
{
    const struct hg_strings *names = &counter->options->rings;
    for (size_t i = 0; i < names->count; i++) {
        counter->sources[i].ring = rte_ring_lookup(names->items[i]);
        if (!counter->sources[i].ring)
            return hg_refuse(
                error, "--ring: the primary has no ring '%.80s'; 'headgatectl status' lists its sensors",
                names->items[i]);
    }
    return 0;
}

static int open_capture(struct counter *counter, struct hg_error *error)
{
    const char *path = counter->options->capture;
    FILE *file = fopen(path, "wxe");
    if (!file)
        return hg_fail(error, "--write: cannot create %s: %s; name a new file in a folder that you may write",
                       path, strerror(errno));
    pcap_t *format = hg_need(pcap_open_dead(DLT_EN10MB, HG_MAX_CAPTURED_FRAME));
    /* NOLINTNEXTLINE(clang-analyzer-unix.Stream): the dumper owns the file now */
    counter->capture = hg_need(pcap_dump_fopen(format, file));
    pcap_close(format);
    return 0;
}

static void write_frames(pcap_dumper_t *capture, struct rte_mbuf *const frames[], unsigned count)
{
    struct pcap_pkthdr record;
    gettimeofday(&record.ts, NULL);
    for (unsigned i = 0; i < count; i++) {
        record.caplen = frames[i]->data_len;
        record.len = frames[i]->pkt_len;
        pcap_dump((u_char *)capture, &record, rte_pktmbuf_mtod(frames[i], const u_char *));
    }
}

static int flush_capture(const struct counter *counter, struct hg_error *error)
{
    if (!counter->capture ||
        (pcap_dump_flush(counter->capture) == 0 && !ferror(pcap_dump_file(counter->capture))))
        return 0;
    return hg_fail(error, "--write: cannot write %s: %s; it is incomplete, so make room and start again",
                   counter->options->capture, strerror(errno));
}

static void burn(uint64_t nanoseconds)
{
    for (uint64_t end = hg_monotonic_now() + nanoseconds; hg_monotonic_now() < end;)
        continue;
}

static unsigned read_burst(struct counter *counter, struct source *source)
{
    struct rte_mbuf *frames[BURST];
    unsigned count = rte_ring_sc_dequeue_burst(source->ring, (void **)frames, counter->burst, NULL);
    if (!count)
        return 0;
    if (!counter->first)
        counter->first = hg_monotonic_now();
    uint64_t bytes = 0;
    for (unsigned i = 0; i < count; i++)
        bytes += frames[i]->pkt_len;
    source->bytes += bytes;
    source->packets += count;
    if (counter->capture)
        write_frames(counter->capture, frames, count);
    if (counter->options->burn)
        burn(counter->options->burn * count);
    rte_pktmbuf_free_bulk(frames, count);
    return count;
}

/* A primary that starts beside an old reader replaces the EAL's configuration with a new file. */
static ino_t configuration_inode(void)
{
    char *path = hg_format("%s/config", rte_eal_get_runtime_dir());
    struct stat file = {0};
    stat(path, &file);
    free(path);
    return file.st_ino;
}

static int read_rings(struct counter *counter, struct hg_error *error)
{
    unsigned idle = 0;
    while (!hg_tool_stopping) {
        unsigned count = 0;
        for (size_t i = 0; i < counter->options->rings.count; i++)
            count += read_burst(counter, &counter->sources[i]);
        if (count) {
            idle = 0;
            if (counter->capture && ferror(pcap_dump_file(counter->capture)))
                break;
            continue;
        }
        if (idle++ == 0)
            counter->last = hg_monotonic_now();
        if (counter->options->pause)
            usleep((useconds_t)(counter->options->pause / HG_MICROSECOND));
        else
            hg_tool_back_off(idle);
        if (idle % IDLE_POLLS_PER_CHECK)
            continue;
        if (flush_capture(counter, error))
            return -1;
        if (!rte_eal_primary_proc_alive(NULL) || configuration_inode() != counter->configuration)
            return hg_fail(error, "the primary process has ended; start this reader again after it");
    }
    if (!idle)
        counter->last = hg_monotonic_now();
    return flush_capture(counter, error);
}

static void report(const struct counter *counter)
{
    uint64_t packets = 0, bytes = 0;
    for (size_t i = 0; i < counter->options->rings.count; i++) {
        const struct source *source = &counter->sources[i];
        printf("ring %s: %" PRIu64 " packets, %" PRIu64 " bytes\n", source->ring->name, source->packets,
               source->bytes);
        packets += source->packets;
        bytes += source->bytes;
    }
    hg_tool_report("read", packets, bytes, packets ? counter->last - counter->first : 0);
}

int hg_counter_run(const struct hg_counter_options *options, struct hg_error *error)
{
    struct counter counter = {.options = options, .burst = BURST, .configuration = configuration_inode()};
    /* A slow reader takes small bursts, or its rings would seem to be unread. */
    if (options->burn)
        counter.burst = RTE_MIN(HG_MILLISECOND / options->burn + 1, (uint64_t)BURST);
    if (find_rings(&counter, error) || (options->capture && open_capture(&counter, error)))
        return -1;
    printf("reading %zu %s\n", options->rings.count, options->rings.count == 1 ? "ring" : "rings");
    int result = read_rings(&counter, error);
    report(&counter);
    if (counter.capture)
        pcap_dump_close(counter.capture);
    return result;
}
