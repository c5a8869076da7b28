/*
 * Each survey notes the rings' positions first and looks for processes afterwards. Whoever it does not find
 * can therefore hold nothing from before those positions. Every secondary gets a floor on each ring that it
 * could read, and what lies below the floors of all the living is forfeit.
 */
#include "agents/readers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include <bsd/sys/queue.h>

#include "agents/run.h"
#include "agents/secondary.h"
#include "agents/suricata.h"

/* In microseconds. A successor's floor is as old as the last survey, so they are frequent while cheap. */
enum { SURVEY_PERIOD = 10000, SURVEY_PERIOD_PER_READER = 500 };

enum tie {
    NEVER,
    MAYBE,
    NOT_YET, /* a Suricata that has not taken this port */
    SURELY,
};

struct stake {
    enum tie tie;
    uint64_t floor;
};

struct reader {
    LIST_ENTRY(reader) link;
    struct hg_secondary process;
    struct event *exit;   /* NULL without a pidfd */
    bool registered;      /* by itself or through an ancestor */
    struct stake *stakes; /* one for each ring */
};

struct ring {
    struct hg_shared_ring *shared;
    uint64_t position; /* at the last complete survey */
    uint64_t next, forfeited;
    struct hg_suricata_traces traces;
    bool attended;
    pid_t registrant; /* the last one, or 0 */
    int registrant_fd;
};

struct hg_readers {
    struct event *timer;
    struct ring *rings;
    unsigned ring_count, count;
    LIST_HEAD(, reader) all;
};

static const struct hg_sensor_config *config_of(const struct ring *ring)
{
    return hg_shared_ring_config(ring->shared);
}

static enum tie tie_of(const struct reader *reader, const struct ring *ring)
{
    const struct hg_sensor_config *sensor = config_of(ring);
    const struct hg_secondary *process = &reader->process;
    if (process->habit == HG_READS_NAMED_RINGS && sensor->kind == HG_SENSOR_RING)
        return hg_strings_hold(&process->rings, sensor->target) ? SURELY : NEVER;
    /* Where a Suricata's code lies tells its ports for certain, whatever it was registered for. */
    if (process->habit == HG_READS_SURICATA_PORTS && sensor->kind == HG_SENSOR_SURICATA)
        return process->mempool_code.start || !reader->registered ? NOT_YET : NEVER;
    return process->habit == HG_READS_ANYTHING && !reader->registered ? MAYBE : NEVER;
}

static bool is_registrant(const struct hg_readers *readers, pid_t pid, bool living)
{
    for (const struct ring *ring = readers->rings; ring < readers->rings + readers->ring_count; ring++)
        if (pid && ring->registrant == pid && !(living && hg_process_exited(ring->registrant_fd)))
            return true;
    return false;
}

static pid_t registrant_of(const struct hg_readers *readers, pid_t pid)
{
    for (pid_t ancestor = pid; ancestor; ancestor = hg_process_parent(ancestor))
        if (is_registrant(readers, ancestor, true))
            return ancestor;
    struct hg_strings environment = hg_process_words(pid, "environ");
    pid_t named = 0;
    for (size_t i = 0; i < environment.count; i++)
        if (strncmp(environment.items[i], HG_RUN_VARIABLE "=", sizeof HG_RUN_VARIABLE) == 0)
            named = (pid_t)strtol(environment.items[i] + sizeof HG_RUN_VARIABLE, NULL, 10);
    hg_strings_clear(&environment);
    return is_registrant(readers, named, false) ? named : 0;
}

static void on_change(evutil_socket_t fd, short what, void *argument);

static void admit(struct hg_readers *readers, const char *socket)
{
    struct reader *reader = hg_need(calloc(1, sizeof *reader));
    hg_secondary_open(&reader->process, socket);
    pid_t registrant = registrant_of(readers, reader->process.pid);
    reader->registered = registrant != 0;
    reader->stakes = hg_need(calloc(readers->ring_count + 1, sizeof *reader->stakes));
    enum hg_habit habit = reader->process.habit;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        reader->stakes[i] = (struct stake){tie_of(reader, ring), ring->position};
        /* One wrapper may start a reader for each of its rings, so what a command line says comes first. */
        if (registrant && ring->registrant == registrant && habit == HG_READS_ANYTHING)
            reader->stakes[i].tie = SURELY;
        if (registrant && ring->registrant == registrant && habit == HG_READS_SURICATA_PORTS)
            reader->stakes[i].tie = NOT_YET;
    }
    if (reader->process.pidfd >= 0) {
        struct event_base *events = event_get_base(readers->timer);
        reader->exit = hg_need(event_new(events, reader->process.pidfd, EV_READ, on_change, readers));
        event_add(reader->exit, NULL);
    }
    LIST_INSERT_HEAD(&readers->all, reader, link);
    readers->count++;
}

static void forget(struct hg_readers *readers, struct reader *reader)
{
    LIST_REMOVE(reader, link);
    readers->count--;
    if (reader->exit)
        event_free(reader->exit);
    hg_secondary_close(&reader->process);
    free(reader->stakes);
    free(reader);
}

/* Afterwards the list holds the living, and only them. Returns -1 if it may lack one. */
static int take_census(struct hg_readers *readers)
{
    struct hg_strings sockets = {0};
    struct reader *reader, *next;
    int result = hg_secondary_list(&sockets);
    for (size_t i = 0; i < sockets.count; i++) {
        LIST_FOREACH (reader, &readers->all, link)
            if (strcmp(reader->process.socket, sockets.items[i]) == 0)
                break;
        if (!reader)
            admit(readers, sockets.items[i]);
    }
    hg_strings_clear(&sockets);
    LIST_FOREACH_SAFE (reader, &readers->all, link, next)
        if (!hg_secondary_lives(&reader->process))
            forget(readers, reader);
    return result;
}

/* Forfeits what it can, and returns whether a living process may have made the pool of the ring's port. */
static bool settle(struct hg_readers *readers, unsigned index)
{
    struct ring *ring = &readers->rings[index];
    uintptr_t maker = ring->traces.maker;
    uint64_t floor = ring->position = ring->next;
    bool pool_in_use = false;
    ring->attended = false;
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        struct stake *stake = &reader->stakes[index];
        const struct hg_address_range *code = &reader->process.mempool_code;
        if (stake->tie == NEVER)
            continue;
        bool made_pool = maker && maker >= code->start && maker < code->end;
        pool_in_use |= made_pool || !maker;
        if (stake->tie == NOT_YET && made_pool)
            stake->tie = code->start ? SURELY : MAYBE;
        else if (stake->tie == NOT_YET)
            stake->floor = ring->position;
        ring->attended |= stake->tie != NOT_YET;
        floor = MIN(floor, stake->floor);
    }
    if (floor > ring->forfeited)
        hg_shared_ring_forfeit(ring->shared, ring->forfeited = floor);
    return pool_in_use;
}

static void survey(struct hg_readers *readers)
{
    for (unsigned i = 0; i < readers->ring_count; i++) {
        struct ring *ring = &readers->rings[i];
        ring->next = hg_shared_ring_position(ring->shared);
        if (config_of(ring)->kind == HG_SENSOR_SURICATA)
            ring->traces = hg_suricata_inspect(config_of(ring));
    }
    if (take_census(readers) < 0)
        return;
    for (unsigned i = 0; i < readers->ring_count; i++) {
        const struct ring *ring = &readers->rings[i];
        if (!settle(readers, i) && ring->traces.pool && config_of(ring)->member == 0)
            hg_suricata_clear(config_of(ring));
    }
}

static void on_change(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                      void *argument)
{
    struct hg_readers *readers = argument;
    survey(readers);
    long period = SURVEY_PERIOD + (long)readers->count * SURVEY_PERIOD_PER_READER;
    evtimer_add(readers->timer, (&(struct timeval){period / 1000000, period % 1000000}));
}

struct hg_readers *hg_readers_open(struct event_base *events)
{
    struct hg_readers *readers = hg_need(calloc(1, sizeof *readers));
    readers->timer = hg_need(evtimer_new(events, on_change, readers));
    return readers;
}

void hg_readers_close(struct hg_readers *readers)
{
    if (!readers)
        return;
    struct reader *reader, *next;
    LIST_FOREACH_SAFE (reader, &readers->all, link, next)
        forget(readers, reader);
    for (unsigned i = 0; i < readers->ring_count; i++)
        if (readers->rings[i].registrant_fd >= 0)
            close(readers->rings[i].registrant_fd);
    event_free(readers->timer);
    free(readers->rings);
    free(readers);
}

/* The number of rings, if this one is not watched. */
static unsigned index_of(const struct hg_readers *readers, const struct hg_shared_ring *shared)
{
    unsigned index = 0;
    while (index < readers->ring_count && readers->rings[index].shared != shared)
        index++;
    return index;
}

bool hg_readers_present(struct hg_readers *readers, const struct hg_shared_ring *ring)
{
    unsigned index = index_of(readers, ring);
    return index < readers->ring_count && readers->rings[index].attended;
}

void hg_readers_watch(struct hg_readers *readers, struct hg_shared_ring *shared)
{
    if (index_of(readers, shared) < readers->ring_count)
        return;
    unsigned index = readers->ring_count++;
    readers->rings = hg_need(reallocarray(readers->rings, index + 1, sizeof *readers->rings));
    struct ring *ring = &readers->rings[index];
    *ring = (struct ring){.shared = shared, .position = hg_shared_ring_position(shared), .registrant_fd = -1};
    struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        reader->stakes = hg_need(reallocarray(reader->stakes, index + 1, sizeof *reader->stakes));
        reader->stakes[index] = (struct stake){tie_of(reader, ring), ring->position};
    }
    evtimer_add(readers->timer, &(struct timeval){0});
}

/* A process other than the newcomer that is known to read the ring, or is about to; else 0. */
static pid_t occupant_of(const struct hg_readers *readers, unsigned index, pid_t newcomer)
{
    const struct ring *ring = &readers->rings[index];
    const struct reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
        if (reader->stakes[index].tie == SURELY)
            return reader->process.pid;
    return ring->registrant == newcomer || hg_process_exited(ring->registrant_fd) ? 0 : ring->registrant;
}

int hg_readers_register(struct hg_readers *readers, struct hg_shared_ring *const rings[], unsigned count,
                        pid_t pid, struct hg_error *error)
{
    for (unsigned i = 0; i < count; i++)
        hg_readers_watch(readers, rings[i]);
    survey(readers);
    for (unsigned i = 0; i < count; i++) {
        pid_t occupant = occupant_of(readers, index_of(readers, rings[i]), pid);
        if (occupant)
            return hg_fail(error, "%s: process %d reads it, and a ring has one reader; stop that one first",
                           hg_shared_ring_config(rings[i])->name, occupant);
    }
    for (unsigned i = 0; i < count; i++) {
        struct ring *ring = &readers->rings[index_of(readers, rings[i])];
        if (ring->registrant_fd >= 0)
            close(ring->registrant_fd);
        ring->registrant = pid;
        ring->registrant_fd = pidfd_open(pid, 0);
        if (ring->registrant_fd < 0)
            return hg_fail(error, "cannot follow the caller: %s; run it in the primary's PID namespace",
                           strerror(errno));
    }
    return 0;
}
