/*
 * DPDK's primary tells all secondaries whenever one of them starts, and whenever the heap grows. A stopped
 * process reads nothing, so its socket soon fills, and the primary then blocks for good. Its socket is
 * therefore hidden until it runs again. As it would not learn of new memory, the heap may not grow meanwhile.
 */
#include "secondary/stopped.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>
#include <rte_memory.h>

#include "base/clock.h"
#include "base/text.h"
#include "secondary/mp_sockets.h"
#include "secondary/process.h"
#include "serve/escape.h"

#define CHECK_PERIOD_US 10000
#define CHECK_PERIOD_PER_READER_US 500
/* No socket is hidden for this long after the heap was allowed to grow, so that all hear of the new memory.
 */
#define GROWTH_TIME (250 * HG_MILLISECOND)
/* A process that cannot be seen to be stopped counts as such once its socket has been full for this long. */
#define FULL_TIME HG_SECOND
/* Asking for a process's cgroup takes a lock of the whole system, so it is done less often. */
#define FREEZER_PERIOD (100 * HG_MILLISECOND)

/* What is known about the owner of one socket. */
struct owner {
    char *socket;
    pid_t pid;           /* or 0 if it cannot be seen from here */
    uint64_t full_since; /* or 0 */
    uint64_t freezer_seen_at;
    bool frozen;
    bool stopped; /* in any of these ways */
};

static struct {
    pthread_t thread;
    atomic_bool running;

    pthread_mutex_t check_lock; /* held for a whole check, and guards the next three */
    struct owner *owners;
    size_t owner_count;
    uint64_t grew_at;

    pthread_mutex_t result_lock;
    json_t *stopped; /* what hg_stopped_readers returns */
} watch = {.check_lock = PTHREAD_MUTEX_INITIALIZER, .result_lock = PTHREAD_MUTEX_INITIALIZER};

static struct owner owner_of(const char *socket)
{
    for (size_t i = 0; i < watch.owner_count; i++)
        if (strcmp(watch.owners[i].socket, socket) == 0)
            return watch.owners[i];
    bool closed = hg_mp_socket_state(socket) == HG_SOCKET_CLOSED;
    return (struct owner){.pid = closed ? 0 : hg_process_find_secondary(hg_mp_socket_pid(socket))};
}

/* Brings the list of owners up to date, unless the sockets cannot be listed. */
static void update_owners(void)
{
    struct hg_strings sockets = {0};
    if (hg_mp_socket_list(&sockets) == 0) {
        struct owner *owners = hg_need(calloc(sockets.count + 1, sizeof *owners));
        for (size_t i = 0; i < sockets.count; i++) {
            owners[i] = owner_of(sockets.items[i]);
            owners[i].socket = hg_format("%s", sockets.items[i]);
        }
        for (size_t i = 0; i < watch.owner_count; i++)
            free(watch.owners[i].socket);
        free(watch.owners);
        watch.owners = owners;
        watch.owner_count = sockets.count;
    }
    hg_strings_clear(&sockets);
}

static bool is_stopped(struct owner *owner, uint64_t now)
{
    if (hg_mp_socket_state(owner->socket) != HG_SOCKET_FULL)
        owner->full_since = 0;
    else if (!owner->full_since)
        owner->full_since = now;
    if (now - owner->freezer_seen_at >= FREEZER_PERIOD) {
        owner->freezer_seen_at = now;
        owner->frozen = hg_process_is_frozen(owner->pid);
    }
    return owner->frozen || (owner->full_since && now - owner->full_since >= FULL_TIME) ||
           hg_process_is_stopped(owner->pid);
}

/* Returns the owner's entry for hg_stopped_readers, and logs it unless it was stopped at the last check too.
 */
static json_t *report(const struct owner *owner)
{
    pid_t pid = owner->pid ? owner->pid : hg_mp_socket_pid(owner->socket);
    char *name = owner->pid ? hg_process_name(pid) : hg_format("in another PID namespace");
    if (!owner->stopped)
        warnx("process %d is stopped, and reads nothing; continue it or end it", pid);
    json_t *entry = json_pack("{si so}", "pid", pid, "program", hg_json_text(name));
    free(name);
    return entry;
}

/* Hides the sockets of just the stopped processes, and returns whether there are any. Needs check_lock. */
static bool check(void)
{
    update_owners();
    uint64_t now = hg_monotonic_now();
    json_t *entries = json_array();
    for (size_t i = 0; i < watch.owner_count; i++) {
        struct owner *owner = &watch.owners[i];
        bool stopped = is_stopped(owner, now);
        if (stopped)
            json_array_append_new(entries, report(owner));
        if (stopped ? now - watch.grew_at > GROWTH_TIME : owner->stopped)
            hg_mp_socket_hide(owner->socket, stopped);
        owner->stopped = stopped;
    }
    pthread_mutex_lock(&watch.result_lock);
    json_decref(watch.stopped);
    watch.stopped = entries;
    pthread_mutex_unlock(&watch.result_lock);
    return json_array_size(entries) > 0;
}

/* DPDK asks before it grows a heap, also when it does so for a secondary. */
static int allow_growth(int node __rte_unused, size_t limit __rte_unused, size_t size __rte_unused)
{
    pthread_mutex_lock(&watch.check_lock);
    bool refused = check();
    if (!refused)
        watch.grew_at = hg_monotonic_now();
    pthread_mutex_unlock(&watch.check_lock);
    return refused ? -1 : 0;
}

static void *keep_checking(void *unused __rte_unused)
{
    while (watch.running) {
        pthread_mutex_lock(&watch.check_lock);
        check();
        useconds_t period = CHECK_PERIOD_US + (useconds_t)watch.owner_count * CHECK_PERIOD_PER_READER_US;
        pthread_mutex_unlock(&watch.check_lock);
        usleep(period);
    }
    return NULL;
}

void hg_stopped_readers_start(void)
{
    for (unsigned i = 0; i < rte_socket_count(); i++)
        rte_mem_alloc_validator_register("hg.stopped", allow_growth, rte_socket_id_by_idx(i), 0);
    watch.running = true;
    hg_need(pthread_create(&watch.thread, NULL, keep_checking, NULL) ? NULL : &watch);
}

void hg_stopped_readers_end(void)
{
    if (atomic_exchange(&watch.running, false))
        pthread_join(watch.thread, NULL);
}

json_t *hg_stopped_readers(void)
{
    pthread_mutex_lock(&watch.result_lock);
    json_t *list = watch.stopped ? json_deep_copy(watch.stopped) : json_array();
    pthread_mutex_unlock(&watch.result_lock);
    return list;
}
