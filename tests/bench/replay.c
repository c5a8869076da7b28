/*
 * A plugin for the EAL's -d. It fills the blank frames of port 0, a net_null, from a capture of untagged
 * IPv4, as fast as a sensor takes what the daemon leaves of them. One lcore may poll the port.
 *
 * BENCH_REPLAY="CAPTURE LAPS RING FILE": once FILE exists, it offers the capture LAPS times, each time
 * between other hosts, and pauses whenever the sensor's RING is well filled. At the end it prints how long
 * that took.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <rte_cycles.h>

#include "base/hash.h"
#include "plugin.h"

/* The sensor never runs out of frames, and its queue is never so crowded that any is shed. */
#define MOST_QUEUED 2048

enum { FILE_HEADER_SIZE = 24, RECORD_HEADER_SIZE = 16, LENGTH_AT = 8, SOURCE_AT = 26, DESTINATION_AT = 30 };

static const uint8_t *first_record, *next_record, *end_of_capture;
static char *ring_name, *start_file;
static struct rte_ring *_Atomic ring; /* NULL until the start */
static uint64_t laps, lap;
static uint64_t started_at, polled_at, paused; /* in ticks */
static _Atomic uint64_t ended_at;

static void fill_frame(struct rte_mbuf *frame)
{
    uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
    frame->pkt_len = frame->data_len = (uint16_t)hg_load32(next_record + LENGTH_AT);
    memcpy(bytes, next_record + RECORD_HEADER_SIZE, frame->data_len);
    bytes[SOURCE_AT] += (uint8_t)lap;
    bytes[DESTINATION_AT] += (uint8_t)lap;
    next_record += RECORD_HEADER_SIZE + frame->data_len;
    if (next_record == end_of_capture) {
        next_record = first_record;
        lap++;
    }
}

/* Returns whether frames are wanted now. */
static bool keep_time(void)
{
    static bool was_paused;
    uint64_t now = rte_get_tsc_cycles();
    unsigned queued = rte_ring_count(ring);
    started_at = started_at ? started_at : now;
    paused += was_paused ? now - polled_at : 0;
    polled_at = now;
    if (lap == laps && !queued)
        ended_at = now;
    was_paused = lap == laps || queued >= MOST_QUEUED;
    return !was_paused;
}

static uint16_t fill(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf *frames[],
                     uint16_t count, uint16_t room __rte_unused, void *context __rte_unused)
{
    uint16_t filled = 0;
    if (ring && !ended_at && keep_time())
        while (filled < count && lap < laps)
            fill_frame(frames[filled++]);
    rte_pktmbuf_free_bulk(frames + filled, count - filled);
    return filled;
}

static void *attach(void *unused __rte_unused)
{
    wait_for_port();
    add_callback(0, fill);
    while (access(start_file, F_OK) != 0)
        usleep(10000);
    ring = rte_ring_lookup(ring_name);
    if (!ring)
        errx(HG_BAD_USAGE, "BENCH_REPLAY: there is no ring %s", ring_name);
    while (!ended_at)
        usleep(100000);
    double ticks = (double)(ended_at - started_at);
    warnx("the replay took %f s, and waited for the sensor for %f of it", ticks / (double)rte_get_tsc_hz(),
          (double)paused / ticks);
    return NULL;
}

static void map_capture(const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    const uint8_t *bytes = file < 0 || fstat(file, &status) ? MAP_FAILED
                                                            : mmap(NULL, (size_t)status.st_size, PROT_READ,
                                                                   MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (bytes == MAP_FAILED)
        err(HG_FAILED, "BENCH_REPLAY: %s", path);
    close(file);
    first_record = next_record = bytes + FILE_HEADER_SIZE;
    end_of_capture = bytes + status.st_size;
}

RTE_INIT(load)
{
    struct settings settings = read_settings("BENCH_REPLAY");
    map_capture(next_word(&settings));
    laps = next_number(&settings, 1, 50);
    ring_name = hg_need(strdup(next_word(&settings)));
    start_file = hg_need(strdup(next_word(&settings)));
    free(settings.words);
    start_thread(attach);
}
