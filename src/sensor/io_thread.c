#include "sensor/io_thread.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "sensor/sensor.h"

#define SHORTEST_SLEEP (50 * HG_MICROSECOND)
#define LONGEST_SLEEP (1600 * HG_MICROSECOND)
#define RETRY_WRITING_AFTER HG_SECOND

static void write_batch(struct hg_sensor *sensor, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_io_thread *io_thread = &sensor->io_thread;
    uint64_t bytes = 0;
    unsigned written = 0;
    for (unsigned at = 0; at < count; at++) {
        unsigned end = at + io_thread->writer->write(sensor, frames + at, count - at);
        if (end < count)
            io_thread->failure = errno;
        written += end - at;
        for (; at < end; at++)
            bytes += frames[at]->data_len;
        if (io_thread->writer->fails_whole_batch)
            break;
    }
    io_thread->written_bytes += bytes;
    io_thread->written += written;
    io_thread->failed += count - written;
    rte_pktmbuf_free_bulk(frames, count);
}

static void *thread_main(void *argument)
{
    struct hg_sensor *sensor = argument;
    struct hg_io_thread *io_thread = &sensor->io_thread;
    for (uint64_t sleep_ns = SHORTEST_SLEEP;;) {
        struct rte_mbuf *frames[HG_WRITE_BATCH];
        bool stopping = io_thread->stopping;
        if (io_thread->writer->tidy)
            io_thread->writer->tidy(sensor);
        unsigned count = rte_ring_sc_dequeue_burst(sensor->ring->ring, (void **)frames, HG_WRITE_BATCH, NULL);
        if (count) {
            write_batch(sensor, frames, count);
            sleep_ns = SHORTEST_SLEEP;
        } else if (stopping) {
            if (io_thread->descriptor >= 0)
                close(io_thread->descriptor);
            return NULL;
        } else {
            hg_shared_ring_sleep(sensor->ring, sleep_ns);
            sleep_ns = RTE_MIN(2 * sleep_ns, LONGEST_SLEEP);
        }
    }
}

int hg_io_thread_start(struct hg_sensor *sensor, int descriptor, const struct hg_io_writer *writer,
                       struct hg_error *error)
{
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "hg.io%u", sensor->slot);
    if (!sensor->ring)
        sensor->ring = hg_shared_ring_create(name, sensor->socket, error);

    struct hg_io_thread *io_thread = &sensor->io_thread;
    io_thread->writer = writer;
    io_thread->written_seen = io_thread->written;
    io_thread->failed_seen = io_thread->failed;
    io_thread->descriptor = descriptor;
    io_thread->stopping = false;
    int failure = sensor->ring ? pthread_create(&io_thread->thread, NULL, thread_main, sensor) : 0;
    if (failure || !sensor->ring) {
        if (descriptor >= 0)
            close(descriptor);
        return failure ? hg_fail(error, "cannot start a thread: %s", strerror(failure)) : -1;
    }
    pthread_setname_np(io_thread->thread, name);
    io_thread->running = true;
    return 0;
}

bool hg_io_thread_stop(struct hg_io_thread *io_thread)
{
    io_thread->stopping = true;
    io_thread->running = io_thread->running && pthread_tryjoin_np(io_thread->thread, NULL) != 0;
    return !io_thread->running;
}

const char *hg_io_thread_fault(struct hg_sensor *sensor, uint64_t now)
{
    struct hg_io_thread *io_thread = &sensor->io_thread;
    struct hg_sensor_watch *watch = &sensor->watch;
    uint64_t failed = io_thread->failed;
    if (failed != io_thread->failed_seen)
        watch->failed_at = now;
    io_thread->failed_seen = failed;
    io_thread->written_seen = io_thread->written;

    bool frames_wait = hg_shared_ring_unread(sensor->ring) != 0;
    const char *stalled =
        hg_stall_fault(&watch->stall, frames_wait, hg_shared_ring_position(sensor->ring), now);
    /* A tap refuses a runt, which says nothing about the tap. */
    bool failing =
        watch->failed_at && now - watch->failed_at < RETRY_WRITING_AFTER && io_thread->failure != EINVAL;
    return failing ? strerror(io_thread->failure) : stalled;
}
