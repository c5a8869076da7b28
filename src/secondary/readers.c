#include "secondary/readers.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_eal_memconfig.h>

#include "base/clock.h"
#include "base/text.h"
#include "secondary/claims.h"
#include "secondary/eal_blocks.h"
#include "secondary/mp_sockets.h"
#include "secondary/runners.h"
#include "secondary/shared_heap.h"
#include "secondary/stopped.h"

/*
 * A new reader's holds_from dates from the scan before the one that finds it. The more often we scan, the
 * fewer buffers of a dead reader stay reserved for its successor. Each reader adds work to a scan, and so
 * lengthens the period.
 */
enum { SCAN_PERIOD_US = 10000, SCAN_PERIOD_PER_READER_US = 500 };

#define SWEEP_RETRY (100 * HG_MILLISECOND)
#define BLOCKED_AFTER (5 * HG_SECOND)
#define CLOSE_TIMEOUT_SECONDS 2

struct hg_readers {
    const struct hg_reader_program *const *programs;
    pthread_t thread;
    atomic_bool running;
    _Atomic uint64_t scanned_at;
    struct hg_runners runners;
    atomic_uint watched_count; /* how many of the claims' rings the control thread has filled in */
    struct hg_claims claims;

    /* Only the scanning thread uses these. */
    unsigned count;    /* of the processes */
    uint64_t sweep_at; /* when to look for dead readers' heap blocks; 0 if there are none */
};

static void add_reader(struct hg_readers *readers, const char *socket)
{
    struct hg_ring_reader *reader = hg_need(calloc(1, sizeof *reader));
    hg_secondary_open(&reader->process, socket, readers->programs);
    bool registered[HG_MAX_SENSORS];
    reader->has_runner = hg_runners_find(&readers->runners, reader->process.pid, registered);
    hg_claims_add_reader(&readers->claims, reader, registered);
    readers->count++;
}

static void remove_reader(struct hg_readers *readers, struct hg_ring_reader *reader)
{
    LIST_REMOVE(reader, link);
    readers->count--;
    hg_secondary_close(&reader->process);
    free(reader);
}

/* Brings the list up to date with the living processes. Returns -1 if it may have missed one. */
static int update_readers(struct hg_readers *readers)
{
    struct hg_strings sockets = {0};
    struct hg_ring_reader *reader, *next;
    int result = hg_mp_socket_list(&sockets);
    for (size_t i = 0; i < sockets.count; i++) {
        LIST_FOREACH (reader, &readers->claims.readers, link)
            if (strcmp(reader->process.socket, sockets.items[i]) == 0)
                break;
        if (!reader)
            add_reader(readers, sockets.items[i]);
    }
    hg_strings_clear(&sockets);
    LIST_FOREACH_SAFE (reader, &readers->claims.readers, link, next) {
        if (hg_secondary_lives(&reader->process))
            continue;
        remove_reader(readers, reader);
        readers->sweep_at = hg_monotonic_now();
    }
    return result;
}

/* Returns -1 if it may have missed a process. */
static int scan(struct hg_readers *readers)
{
    while (readers->claims.ring_count < readers->watched_count)
        hg_claims_add_ring(&readers->claims);
    hg_claims_begin_scan(&readers->claims);
    if (update_readers(readers) < 0)
        return -1;
    hg_claims_end_scan(&readers->claims);
    return 0;
}

/* Also frees dead readers' heap blocks. Like the positions, those are read before the processes are listed.
 */
static void scan_and_sweep(struct hg_readers *readers)
{
    uint64_t due_at = readers->sweep_at;
    struct hg_heap_blocks blocks = hg_eal_blocks_find();
    /* A process that has ended since then may have freed its own, and has made another sweep due. */
    bool certain = scan(readers) == 0 && readers->sweep_at == due_at;
    const struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &readers->claims.readers, link)
        certain = certain && hg_eal_blocks_exclude(&blocks, reader->process.pid);
    if (certain)
        hg_eal_blocks_free(&blocks);
    if (readers->sweep_at == due_at)
        readers->sweep_at = certain ? 0 : hg_monotonic_now() + SWEEP_RETRY;
    free(blocks.items);
}

/* Sleeps until the next scan is due, or a reader exits. */
static void await_scan(const struct hg_readers *readers)
{
    struct pollfd *exits = hg_need(calloc(readers->count + 1, sizeof *exits));
    nfds_t count = 0;
    const struct hg_ring_reader *reader;
    LIST_FOREACH (reader, &readers->claims.readers, link)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads LIST_REMOVE. */
        if (!hg_process_exited(reader->process.pidfd))
            exits[count++] = (struct pollfd){.fd = reader->process.pidfd, .events = POLLIN};
    poll(exits, count, (SCAN_PERIOD_US + (int)readers->count * SCAN_PERIOD_PER_READER_US) / 1000);
    free(exits);
}

static void *keep_scanning(void *argument)
{
    struct hg_readers *readers = argument;
    for (; readers->running; await_scan(readers)) {
        if (readers->sweep_at && readers->sweep_at <= hg_monotonic_now())
            scan_and_sweep(readers);
        else
            scan(readers);
        /* No reader can start while this lock is stuck, which hg_readers_blocked must then show. */
        rte_mcfg_mem_read_lock();
        rte_mcfg_mem_read_unlock();
        readers->scanned_at = hg_monotonic_now();
    }
    update_readers(readers);
    return NULL;
}

struct hg_readers *hg_readers_open(const struct hg_reader_program *const programs[])
{
    struct hg_readers *readers = hg_need(calloc(1, sizeof *readers));
    readers->programs = programs;
    pthread_mutex_init(&readers->runners.lock, NULL);
    return readers;
}

void hg_readers_start(struct hg_readers *readers, int node)
{
    /* Without hugepages, no secondary can attach. */
    if (!rte_eal_has_hugepages())
        return;
    hg_shared_heap_pin();
    hg_shared_heap_make_room(node);
    hg_eal_blocks_learn();
    hg_stopped_readers_start();
    readers->scanned_at = hg_monotonic_now();
    readers->running = true;
    hg_need(pthread_create(&readers->thread, NULL, keep_scanning, readers) ? NULL : readers);
}

void hg_readers_close(struct hg_readers *readers)
{
    if (!readers)
        return;
    hg_stopped_readers_end();
    struct timespec deadline = {.tv_sec = time(NULL) + CLOSE_TIMEOUT_SECONDS};
    /* A thread that is blocked may wake at any time, so what it uses is not freed. */
    if (atomic_exchange(&readers->running, false) && pthread_timedjoin_np(readers->thread, NULL, &deadline))
        return;
    struct hg_ring_reader *reader, *next;
    LIST_FOREACH_SAFE (reader, &readers->claims.readers, link, next)
        remove_reader(readers, reader);
    hg_runners_close(&readers->runners);
    free(readers);
}

bool hg_readers_blocked(const struct hg_readers *readers)
{
    return readers->running && hg_monotonic_now() > readers->scanned_at + BLOCKED_AFTER;
}

bool hg_readers_deadlocked(const struct hg_readers *readers)
{
    json_t *stopped = hg_stopped_readers();
    bool deadlocked = hg_readers_blocked(readers) && json_array_size(stopped) == 0;
    json_decref(stopped);
    return deadlocked;
}

/* Returns the sensor's ring, or NULL if it is not watched. */
static struct hg_watched_ring *ring_of(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    for (unsigned i = 0, count = readers->watched_count; i < count; i++)
        if (readers->claims.rings[i].sensor == sensor)
            return &readers->claims.rings[i];
    return NULL;
}

bool hg_readers_present(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    const struct hg_watched_ring *ring = ring_of(readers, sensor);
    return ring && ring->has_reader;
}

static const struct hg_reader_program *port_program_of(const struct hg_readers *readers,
                                                       enum hg_sensor_kind kind)
{
    const struct hg_reader_program *const *program = readers->programs;
    while (*program && !((*program)->kind == kind && (*program)->find_port_pool))
        program++;
    return *program;
}

static struct hg_watched_ring *watched_ring(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    struct hg_watched_ring *ring = ring_of(readers, sensor);
    if (ring)
        return ring;
    ring = &readers->claims.rings[readers->watched_count];
    *ring = (struct hg_watched_ring){.sensor = sensor,
                                     .config = sensor->config,
                                     .port_program = port_program_of(readers, sensor->config.kind),
                                     .position = hg_shared_ring_position(sensor->ring)};
    readers->watched_count++;
    return ring;
}

void hg_readers_watch(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    watched_ring(readers, sensor);
}

int hg_readers_register(struct hg_readers *readers, const struct hg_sensor *const sensors[], unsigned count,
                        pid_t pid, struct hg_error *error)
{
    unsigned indexes[HG_MAX_SENSORS];
    for (unsigned i = 0; i < count; i++) {
        const struct hg_watched_ring *ring = watched_ring(readers, sensors[i]);
        indexes[i] = (unsigned)(ring - readers->claims.rings);
        pid_t current = ring->reader, runner = hg_runners_living(&readers->runners, indexes[i]);
        if (!current && runner != pid)
            current = runner;
        if (current)
            return hg_fail(error, "%s: process %d reads it, and a ring has one reader; stop that one first",
                           sensors[i]->config.name, current);
    }
    for (unsigned i = 0; i < count; i++)
        if (hg_runners_set(&readers->runners, indexes[i], pid))
            return hg_fail(error, "cannot follow the caller: %s; run it in the primary's PID namespace",
                           strerror(errno));
    return 0;
}
