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
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include <bsd/sys/queue.h>

#include "secondary/run.h"
#include "secondary/secondary.h"

/*
 * A new reader's holds_from dates from the scan before the one that finds it. The more often we scan, the
 * fewer buffers of a dead reader stay reserved for its successor. Each reader adds work to a scan, and so
 * lengthens the period.
 */
enum { SCAN_PERIOD_US = 10000, SCAN_PERIOD_PER_READER_US = 500 };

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
    struct event *exit;   /* fires when it exits; NULL without a pidfd */
    bool has_runner;      /* headgatectl run started it, or an ancestor of it */
    struct claim *claims; /* one for each ring */
};

struct ring {
    const struct hg_sensor *sensor;
    const struct hg_reader_program *port_program; /* the program that reads its port; NULL for a bare ring */
    struct hg_port_pool pool;                     /* what that program has made there */
    uint64_t position;                            /* at the last scan that listed every process */
    uint64_t next_position;                       /* at the start of the running scan */
    uint64_t released_before;
    bool has_reader;
    /* The runner is the last "headgatectl run" process that registered for this ring, or 0. */
    pid_t runner;
    int runner_fd; /* its pidfd, or -1 */
};

struct hg_readers {
    const struct hg_reader_program *const *programs;
    struct event *timer;
    struct ring *rings;
    unsigned ring_count, count;
    LIST_HEAD(, reader) all;
};

static const struct hg_sensor_config *config_of(const struct ring *ring)
{
    return &ring->sensor->config;
}

/* What the process's command line says about this ring. */
static enum access access_of(const struct reader *reader, const struct ring *ring)
{
    const struct hg_sensor_config *sensor = config_of(ring);
    const struct hg_secondary *process = &reader->process;
    if (process->reads == HG_READS_NAMED_RINGS && sensor->kind == HG_SENSOR_RING)
        return hg_strings_hold(&process->rings, sensor->target) ? READS : CANNOT_READ;
    /*
     * A port's mempool points into the code of the process that created it. If we know where this process has
     * that code, release_buffers can tell whether it took the port. If we do not, and it has a runner, it is
     * taken to read only the ports that its runner registered (see add_reader).
     */
    if (process->reads == HG_READS_PORTS && ring->port_program)
        return process->mempool_code.start || !reader->has_runner ? HAS_NOT_TAKEN_PORT : CANNOT_READ;
    return process->reads == HG_READS_ANYTHING && !reader->has_runner ? MAY_READ : CANNOT_READ;
}

static bool is_runner(const struct hg_readers *readers, pid_t pid, bool must_be_alive)
{
    for (const struct ring *ring = readers->rings; ring < readers->rings + readers->ring_count; ring++)
        if (pid && ring->runner == pid && !(must_be_alive && hg_process_exited(ring->runner_fd)))
            return true;
    return false;
}

/*
 * Returns the pid of the "headgatectl run" that started this process, or 0. A process that has daemonized is
 * no longer its descendant, but still has that pid in its environment.
 */
static pid_t runner_of(const struct hg_readers *readers, pid_t pid)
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

static void on_timer_or_exit(evutil_socket_t fd, short what, void *argument);

static void add_reader(struct hg_readers *readers, const char *socket)
{
    struct reader *reader = hg_need(calloc(1, sizeof *reader));
    hg_secondary_open(&reader->process, socket, readers->programs);
    pid_t runner = runner_of(readers, reader->process.pid);
    reader->has_runner = runner != 0;
    reader->claims = hg_need(calloc(readers->ring_count + 1, sizeof *reader->claims));
    enum hg_reads reads = reader->process.reads;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        reader->claims[i] = (struct claim){access_of(reader, ring), ring->position};
        /*
         * The process reads what its runner registered, unless its command line names rings. Those names take
         * precedence, because a wrapper script may start one reader for each registered ring.
         */
        if (runner && ring->runner == runner && reads == HG_READS_ANYTHING)
            reader->claims[i].access = READS;
        if (runner && ring->runner == runner && reads == HG_READS_PORTS)
            reader->claims[i].access = HAS_NOT_TAKEN_PORT;
    }
    if (reader->process.pidfd >= 0) {
        struct event_base *events = event_get_base(readers->timer);
        reader->exit = hg_need(event_new(events, reader->process.pidfd, EV_READ, on_timer_or_exit, readers));
        event_add(reader->exit, NULL);
    }
    LIST_INSERT_HEAD(&readers->all, reader, link);
    readers->count++;
}

static void remove_reader(struct hg_readers *readers, struct reader *reader)
{
    LIST_REMOVE(reader, link);
    readers->count--;
    if (reader->exit)
        event_free(reader->exit);
    hg_secondary_close(&reader->process);
    free(reader->claims);
    free(reader);
}

/* Brings the list up to date with the living processes. Returns -1 if it may have missed one. */
static int update_readers(struct hg_readers *readers)
{
    struct hg_strings sockets = {0};
    struct reader *reader, *next;
    int result = hg_secondary_list(&sockets);
    for (size_t i = 0; i < sockets.count; i++) {
        LIST_FOREACH (reader, &readers->all, link)
            if (strcmp(reader->process.socket, sockets.items[i]) == 0)
                break;
        if (!reader)
            add_reader(readers, sockets.items[i]);
    }
    hg_strings_clear(&sockets);
    LIST_FOREACH_SAFE (reader, &readers->all, link, next)
        if (!hg_secondary_lives(&reader->process))
            remove_reader(readers, reader);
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
    bool pool_in_use = false;
    ring->has_reader = false;
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        struct claim *claim = &reader->claims[index];
        const struct hg_address_range *mempool_code = &reader->process.mempool_code;
        if (claim->access == CANNOT_READ)
            continue;
        /* The pool points into its creator's copy of librte_mempool. */
        bool made_pool = creator && creator >= mempool_code->start && creator < mempool_code->end;
        /* A pool that is still being created has no known creator, so it may be any reader's. */
        pool_in_use |= made_pool || !creator;
        if (claim->access == HAS_NOT_TAKEN_PORT && made_pool)
            claim->access = mempool_code->start ? READS : MAY_READ;
        else if (claim->access == HAS_NOT_TAKEN_PORT)
            claim->holds_from = ring->position;
        ring->has_reader |= claim->access != HAS_NOT_TAKEN_PORT;
        holds_from = MIN(holds_from, claim->holds_from);
    }
    if (holds_from > ring->released_before)
        hg_shared_ring_release_before(ring->sensor->ring, ring->released_before = holds_from);
    return pool_in_use;
}

static void scan(struct hg_readers *readers)
{
    for (unsigned i = 0; i < readers->ring_count; i++) {
        struct ring *ring = &readers->rings[i];
        ring->next_position = hg_shared_ring_position(ring->sensor->ring);
        if (ring->port_program)
            ring->pool = ring->port_program->find_port_pool(config_of(ring));
    }
    /* The positions must be read before the processes are listed: see the top of this file. */
    if (update_readers(readers) < 0)
        return;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        bool pool_in_use = release_buffers(readers, i);
        /* The rings of one port share its pool, and the first of them cleans up. */
        if (ring->pool.exists && !pool_in_use && config_of(ring)->family_index == 0)
            ring->port_program->reset_port(config_of(ring));
    }
}

static void on_timer_or_exit(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                             void *argument)
{
    struct hg_readers *readers = argument;
    scan(readers);
    long period = SCAN_PERIOD_US + (long)readers->count * SCAN_PERIOD_PER_READER_US;
    evtimer_add(readers->timer, (&(struct timeval){period / 1000000, period % 1000000}));
}

struct hg_readers *hg_readers_open(struct event_base *events,
                                   const struct hg_reader_program *const programs[])
{
    struct hg_readers *readers = hg_need(calloc(1, sizeof *readers));
    readers->programs = programs;
    readers->timer = hg_need(evtimer_new(events, on_timer_or_exit, readers));
    return readers;
}

void hg_readers_close(struct hg_readers *readers)
{
    if (!readers)
        return;
    struct reader *reader, *next;
    LIST_FOREACH_SAFE (reader, &readers->all, link, next)
        remove_reader(readers, reader);
    for (unsigned i = 0; i < readers->ring_count; i++)
        if (readers->rings[i].runner_fd >= 0)
            close(readers->rings[i].runner_fd);
    event_free(readers->timer);
    free(readers->rings);
    free(readers);
}

/* Returns the index of the sensor's ring, or ring_count if it is not watched. */
static unsigned index_of(const struct hg_readers *readers, const struct hg_sensor *sensor)
{
    unsigned index = 0;
    while (index < readers->ring_count && readers->rings[index].sensor != sensor)
        index++;
    return index;
}

bool hg_readers_present(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    unsigned index = index_of(readers, sensor);
    return index < readers->ring_count && readers->rings[index].has_reader;
}

static const struct hg_reader_program *port_program_of(const struct hg_readers *readers,
                                                       enum hg_sensor_kind kind)
{
    const struct hg_reader_program *const *program = readers->programs;
    while (*program && !((*program)->kind == kind && (*program)->find_port_pool))
        program++;
    return *program;
}

void hg_readers_watch(struct hg_readers *readers, const struct hg_sensor *sensor)
{
    if (index_of(readers, sensor) < readers->ring_count)
        return;
    unsigned index = readers->ring_count++;
    readers->rings = hg_need(reallocarray(readers->rings, index + 1, sizeof *readers->rings));
    struct ring *ring = &readers->rings[index];
    *ring = (struct ring){.sensor = sensor,
                          .port_program = port_program_of(readers, sensor->config.kind),
                          .position = hg_shared_ring_position(sensor->ring),
                          .runner_fd = -1};
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        reader->claims = hg_need(reallocarray(reader->claims, index + 1, sizeof *reader->claims));
        reader->claims[index] = (struct claim){access_of(reader, ring), ring->position};
    }
    evtimer_add(readers->timer, &(struct timeval){0});
}

/* Returns the pid of a known reader of the ring, or of a living runner other than the newcomer, or 0. */
static pid_t current_reader_of(const struct hg_readers *readers, unsigned index, pid_t newcomer)
{
    const struct ring *ring = &readers->rings[index];
    const struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
        if (reader->claims[index].access == READS)
            return reader->process.pid;
    return ring->runner == newcomer || hg_process_exited(ring->runner_fd) ? 0 : ring->runner;
}

int hg_readers_register(struct hg_readers *readers, const struct hg_sensor *const sensors[], unsigned count,
                        pid_t pid, struct hg_error *error)
{
    for (unsigned i = 0; i < count; i++)
        hg_readers_watch(readers, sensors[i]);
    scan(readers);
    for (unsigned i = 0; i < count; i++) {
        pid_t current = current_reader_of(readers, index_of(readers, sensors[i]), pid);
        if (current)
            return hg_fail(error, "%s: process %d reads it, and a ring has one reader; stop that one first",
                           sensors[i]->config.name, current);
    }
    for (unsigned i = 0; i < count; i++) {
        struct ring *ring = &readers->rings[index_of(readers, sensors[i])];
        if (ring->runner_fd >= 0)
            close(ring->runner_fd);
        ring->runner = pid;
        ring->runner_fd = pidfd_open(pid, 0);
        if (ring->runner_fd < 0)
            return hg_fail(error, "cannot follow the caller: %s; run it in the primary's PID namespace",
                           strerror(errno));
    }
    return 0;
}
