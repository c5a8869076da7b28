/*
 * A buffer that a reader has dequeued must not be reused while that reader might still look at it, and must
 * not be lost when the reader dies. No reader tells us what it holds, so it is worked out from outside.
 *
 * A ring's position is the number of frames dequeued from it so far. Each scan reads every position first,
 * and only then lists the secondary processes. A process that the scan does not find had not attached when
 * the positions were read, so it can hold no frame from before them. When a later scan finds it, those
 * positions become its holds_from. Every frame before the lowest holds_from of the living processes is in
 * no living process's hands, and the ring may reuse its buffer.
 *
 * Every doubt is resolved towards keeping a buffer: a process that cannot be identified may read any ring,
 * a stopped process is alive, and a scan that may have missed a process releases nothing.
 */
#include "secondary/readers.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include <bsd/sys/queue.h>
#include <rte_eal.h>
#include <rte_eal_memconfig.h>

#include "base/clock.h"
#include "base/text.h"
#include "secondary/eal_blocks.h"
#include "secondary/mp_sockets.h"
#include "secondary/run.h"
#include "secondary/secondary.h"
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

/* Whether one process reads one ring. */
enum access {
    CANNOT_READ,
    MAY_READ, /* nothing rules it out */
    /* It reads ports, but has not created this port's mempool, so it holds none of its frames yet. */
    HAS_NOT_TAKEN_PORT,
    READS,
};

/* Which of one ring's frames one process may be holding. */
struct claim {
    enum access access;
    uint64_t holds_from; /* it can hold no frame from before this position */
};

struct reader {
    LIST_ENTRY(reader) link;
    struct hg_secondary process;
    bool has_runner;                     /* headgatectl run started it, or an ancestor of it */
    bool took_all_ports;                 /* it reads ports, and has finished starting */
    struct claim claims[HG_MAX_SENSORS]; /* one for each ring */
};

struct ring {
    /* These never change. The configuration is a copy, since a reload overwrites the sensor's. */
    const struct hg_sensor *sensor;
    struct hg_sensor_config config;
    const struct hg_reader_program *port_program; /* the program that reads its port; NULL for a bare ring */

    /* Only the scanning thread uses these. */
    struct hg_port_pool pool; /* what that program has made there */
    uint64_t position;        /* at the last scan that listed every process */
    uint64_t next_position;   /* at the start of the running scan */
    uint64_t released_before;

    /* The scanning thread writes these. */
    atomic_bool has_reader;
    _Atomic pid_t reader; /* a process that is known to read it, until all is cleared after it; or 0 */

    /* The runner is the last "headgatectl run" process that registered for this ring, or 0. */
    pid_t runner;
    int runner_fd; /* its pidfd, or -1 */
};

struct hg_readers {
    const struct hg_reader_program *const *programs;
    pthread_t thread;
    atomic_bool running;
    _Atomic uint64_t scanned_at;
    pthread_mutex_t runner_lock; /* guards each ring's runner, and is never held across anything slow */
    atomic_uint watched_count;   /* how many rings the control thread has filled in */
    struct ring rings[HG_MAX_SENSORS];

    /* Only the scanning thread uses these. */
    unsigned ring_count, count;
    LIST_HEAD(, reader) all;
    uint64_t sweep_at; /* when to look for dead readers' heap blocks; 0 if there are none */
};

/* What the process's command line says about this ring. */
static enum access access_of(const struct reader *reader, const struct ring *ring)
{
    const struct hg_sensor_config *sensor = &ring->config;
    const struct hg_secondary *process = &reader->process;
    if (process->reads == HG_READS_NAMED_RINGS && sensor->kind == HG_SENSOR_RING)
        return hg_strings_hold(&process->rings, sensor->target) ? READS : CANNOT_READ;
    /*
     * A port's mempool points into the code of the process that created it. If we know where this process has
     * that code, release_buffers can tell whether it took the port. If we do not, and it has a runner, it is
     * taken to read only the ports that its runner registered (see add_reader).
     */
    if (process->reads == HG_READS_PORTS && ring->port_program && !reader->took_all_ports)
        return process->mempool_code.start || !reader->has_runner ? HAS_NOT_TAKEN_PORT : CANNOT_READ;
    return process->reads == HG_READS_ANYTHING && !reader->has_runner ? MAY_READ : CANNOT_READ;
}

static bool has_runner(struct hg_readers *readers, const struct ring *ring, pid_t pid, bool must_be_alive)
{
    pthread_mutex_lock(&readers->runner_lock);
    bool result = pid && ring->runner == pid && !(must_be_alive && hg_process_exited(ring->runner_fd));
    pthread_mutex_unlock(&readers->runner_lock);
    return result;
}

static bool is_runner(struct hg_readers *readers, pid_t pid, bool must_be_alive)
{
    for (unsigned i = 0; i < readers->ring_count; i++)
        if (has_runner(readers, &readers->rings[i], pid, must_be_alive))
            return true;
    return false;
}

/*
 * Returns the pid of the "headgatectl run" that started this process, or 0. A process that has daemonized is
 * no longer its descendant, but still has that pid in its environment.
 */
static pid_t runner_of(struct hg_readers *readers, pid_t pid)
{
    for (pid_t ancestor = pid; ancestor; ancestor = hg_process_parent(ancestor))
        if (is_runner(readers, ancestor, true))
            return ancestor;
    struct hg_strings environment = hg_process_words(pid, "environ");
    pid_t pid_in_environment = 0;
    for (size_t i = 0; i < environment.count; i++)
        if (strncmp(environment.items[i], HG_RUN_VARIABLE "=", sizeof HG_RUN_VARIABLE) == 0)
            pid_in_environment = (pid_t)strtol(environment.items[i] + sizeof HG_RUN_VARIABLE, NULL, 10);
    hg_strings_clear(&environment);
    return is_runner(readers, pid_in_environment, false) ? pid_in_environment : 0;
}

static void add_reader(struct hg_readers *readers, const char *socket)
{
    struct reader *reader = hg_need(calloc(1, sizeof *reader));
    hg_secondary_open(&reader->process, socket, readers->programs);
    pid_t runner = runner_of(readers, reader->process.pid);
    reader->has_runner = runner != 0;
    enum hg_reads reads = reader->process.reads;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        reader->claims[i] = (struct claim){access_of(reader, ring), ring->position};
        /*
         * The process reads what its runner registered, unless its command line names rings. Those names take
         * precedence, because a wrapper script may start one reader for each registered ring.
         */
        bool registered = has_runner(readers, ring, runner, false);
        if (registered && reads == HG_READS_ANYTHING)
            reader->claims[i].access = READS;
        if (registered && reads == HG_READS_PORTS)
            reader->claims[i].access = HAS_NOT_TAKEN_PORT;
    }
    LIST_INSERT_HEAD(&readers->all, reader, link);
    readers->count++;
}

static void remove_reader(struct hg_readers *readers, struct reader *reader)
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
    struct reader *reader, *next;
    int result = hg_mp_socket_list(&sockets);
    for (size_t i = 0; i < sockets.count; i++) {
        LIST_FOREACH (reader, &readers->all, link)
            if (strcmp(reader->process.socket, sockets.items[i]) == 0)
                break;
        if (!reader)
            add_reader(readers, sockets.items[i]);
    }
    hg_strings_clear(&sockets);
    LIST_FOREACH_SAFE (reader, &readers->all, link, next) {
        if (hg_secondary_lives(&reader->process))
            continue;
        remove_reader(readers, reader);
        readers->sweep_at = hg_monotonic_now();
    }
    return result;
}

/*
 * Lets the ring reuse every buffer that no living process can hold. Returns whether the pool on the ring's
 * port may belong to a living process.
 */
static bool release_buffers(struct hg_readers *readers, unsigned index)
{
    struct ring *ring = &readers->rings[index];
    uintptr_t creator = ring->pool.creator_address;
    uint64_t holds_from = ring->position = ring->next_position;
    bool pool_in_use = false, has_reader = false;
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        struct claim *claim = &reader->claims[index];
        const struct hg_address_range *mempool_code = &reader->process.mempool_code;
        if (claim->access == CANNOT_READ)
            continue;
        /* The pool points into its creator's copy of librte_mempool. */
        bool made_pool = creator && creator >= mempool_code->start && creator < mempool_code->end;
        if (claim->access == HAS_NOT_TAKEN_PORT && !made_pool && reader->took_all_ports) {
            claim->access = CANNOT_READ;
            continue;
        }
        /* A pool that is still being created has no known creator, so it may be any reader's. */
        pool_in_use |= made_pool || !creator;
        if (claim->access == HAS_NOT_TAKEN_PORT && made_pool)
            claim->access = mempool_code->start ? READS : MAY_READ;
        else if (claim->access == HAS_NOT_TAKEN_PORT)
            claim->holds_from = ring->position;
        has_reader |= claim->access != HAS_NOT_TAKEN_PORT;
        holds_from = MIN(holds_from, claim->holds_from);
    }
    ring->has_reader = has_reader;
    if (holds_from > ring->released_before)
        hg_shared_ring_release_before(ring->sensor->ring, ring->released_before = holds_from);
    return pool_in_use;
}

/*
 * Without address randomisation, every process seems to have made every pool. So once a process has finished
 * starting, it loses the ports that its threads are not named after, and can take no further ones.
 */
static void settle_ports(const struct hg_readers *readers, struct reader *reader)
{
    struct hg_strings threads = hg_process_threads(reader->process.pid);
    bool unnamed[HG_MAX_SENSORS], any_named = false;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        enum hg_certainty named =
            ring->port_program ? ring->port_program->threads_name_port(&threads, &ring->config) : HG_UNKNOWN;
        reader->took_all_ports |= named != HG_UNKNOWN;
        any_named |= named == HG_CERTAINLY;
        unnamed[i] = named == HG_CERTAINLY_NOT;
    }
    /* Names that fit no port at all are in a form that is not known here. */
    for (unsigned i = 0; any_named && i < readers->ring_count; i++)
        if (unnamed[i])
            reader->claims[i].access = CANNOT_READ;
    hg_strings_clear(&threads);
}

static void take_in_new_rings(struct hg_readers *readers)
{
    struct reader *reader;
    for (; readers->ring_count < readers->watched_count; readers->ring_count++) {
        const struct ring *ring = &readers->rings[readers->ring_count];
        LIST_FOREACH (reader, &readers->all, link)
            reader->claims[readers->ring_count] = (struct claim){access_of(reader, ring), ring->position};
    }
}

static pid_t known_reader_of(const struct hg_readers *readers, unsigned index)
{
    const struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
        if (reader->claims[index].access == READS)
            return reader->process.pid;
    return 0;
}

/* Returns -1 if it may have missed a process. */
static int scan(struct hg_readers *readers)
{
    take_in_new_rings(readers);
    /* This comes first, so that the pools below include all that a settled process has made. */
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
        if (reader->process.reads == HG_READS_PORTS && !reader->took_all_ports)
            settle_ports(readers, reader);
    for (unsigned i = 0; i < readers->ring_count; i++) {
        struct ring *ring = &readers->rings[i];
        ring->next_position = hg_shared_ring_position(ring->sensor->ring);
        if (ring->port_program)
            ring->pool = ring->port_program->find_port_pool(&ring->config);
    }
    /* The positions must be read before the processes are listed: see the top of this file. */
    if (update_readers(readers) < 0)
        return -1;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        struct ring *ring = &readers->rings[i];
        bool pool_in_use = release_buffers(readers, i);
        /* The rings of one port share its pool, and the first of them cleans up. */
        if (ring->pool.exists && !pool_in_use && ring->config.family_index == 0)
            ring->port_program->reset_port(&ring->config);
        ring->reader = known_reader_of(readers, i);
    }
    return 0;
}

/* Frees the heap blocks of dead readers. Like the positions, the blocks are read before the processes are
 * listed. */
static void scan_and_sweep(struct hg_readers *readers)
{
    uint64_t due_at = readers->sweep_at;
    struct hg_heap_blocks blocks = hg_eal_blocks_find();
    /* A process that has ended since then may have freed its own, and has made another sweep due. */
    bool certain = scan(readers) == 0 && readers->sweep_at == due_at;
    const struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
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
    const struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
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
    pthread_mutex_init(&readers->runner_lock, NULL);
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

bool hg_readers_close(struct hg_readers *readers)
{
    if (!readers)
        return false;
    hg_stopped_readers_end();
    struct timespec deadline = {.tv_sec = time(NULL) + CLOSE_TIMEOUT_SECONDS};
    /* A thread that is blocked may wake at any time, so what it uses is not freed. */
    if (atomic_exchange(&readers->running, false) && pthread_timedjoin_np(readers->thread, NULL, &deadline))
        return true;
    bool attached = readers->count > 0;
    struct reader *reader, *next;
    LIST_FOREACH_SAFE (reader, &readers->all, link, next)
        remove_reader(readers, reader);
    for (unsigned i = 0; i < readers->watched_count; i++)
        if (readers->rings[i].runner_fd >= 0)
            close(readers->rings[i].runner_fd);
    free(readers);
    return attached;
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
static struct ring *ring_of(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    for (unsigned i = 0, count = readers->watched_count; i < count; i++)
        if (readers->rings[i].sensor == sensor)
            return &readers->rings[i];
    return NULL;
}

bool hg_readers_present(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    const struct ring *ring = ring_of(readers, sensor);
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

static struct ring *watched_ring(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    struct ring *ring = ring_of(readers, sensor);
    if (ring)
        return ring;
    ring = &readers->rings[readers->watched_count];
    *ring = (struct ring){.sensor = sensor,
                          .config = sensor->config,
                          .port_program = port_program_of(readers, sensor->config.kind),
                          .position = hg_shared_ring_position(sensor->ring),
                          .runner_fd = -1};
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
    for (unsigned i = 0; i < count; i++) {
        const struct ring *ring = watched_ring(readers, sensors[i]);
        pid_t current = ring->reader;
        if (!current && ring->runner != pid && !hg_process_exited(ring->runner_fd))
            current = ring->runner;
        if (current)
            return hg_fail(error, "%s: process %d reads it, and a ring has one reader; stop that one first",
                           sensors[i]->config.name, current);
    }
    for (unsigned i = 0; i < count; i++) {
        struct ring *ring = watched_ring(readers, sensors[i]);
        int pidfd = pidfd_open(pid, 0);
        if (pidfd < 0)
            return hg_fail(error, "cannot follow the caller: %s; run it in the primary's PID namespace",
                           strerror(errno));
        pthread_mutex_lock(&readers->runner_lock);
        if (ring->runner_fd >= 0)
            close(ring->runner_fd);
        ring->runner = pid;
        ring->runner_fd = pidfd;
        pthread_mutex_unlock(&readers->runner_lock);
    }
    return 0;
}
