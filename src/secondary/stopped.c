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

static struct {
    pthread_t thread;
    atomic_bool running;

    pthread_mutex_t check_lock; /* held for a whole check, and guards the next three */
    json_t *full_since;         /* a time for each full socket */
    uint64_t grew_at;
    size_t socket_count;

    pthread_mutex_t result_lock;
    json_t *stopped; /* an entry of hg_stopped_readers for each socket; only a check changes it */
} watch = {.check_lock = PTHREAD_MUTEX_INITIALIZER, .result_lock = PTHREAD_MUTEX_INITIALIZER};

/* Across PID namespaces, the pid in a socket's name may be that of an unrelated process. */
static bool is_secondary(pid_t pid)
{
    return pid != getpid() && hg_process_is_secondary(pid, &(struct hg_address_range){0}) == HG_CERTAINLY;
}

static json_t *describe(const char *socket)
{
    pid_t pid = hg_mp_socket_pid(socket);
    char *name = is_secondary(pid) ? hg_process_name(pid) : hg_format("in another PID namespace");
    warnx("process %d (%s) is stopped, and reads nothing; continue it or end it", pid, name);
    json_t *entry = json_pack("{si so}", "pid", pid, "program", hg_json_text(name));
    free(name);
    return entry;
}

/* Adds the socket to full_since if it is full now. */
static bool has_long_been_full(const char *socket, json_t *full_since, uint64_t now)
{
    if (hg_mp_socket_state(socket) != HG_SOCKET_FULL)
        return false;
    const json_t *earlier = json_object_get(watch.full_since, socket);
    uint64_t since = earlier ? (uint64_t)json_integer_value(earlier) : now;
    json_object_set_new_nocheck(full_since, socket, json_integer((json_int_t)since));
    return now - since >= FULL_TIME;
}

/* Hides the sockets of just the stopped processes, and returns whether there are any. Needs check_lock. */
static bool check(void)
{
    struct hg_strings sockets = {0};
    if (hg_mp_socket_list(&sockets) < 0) {
        hg_strings_clear(&sockets);
        return json_object_size(watch.stopped) > 0;
    }
    uint64_t now = hg_monotonic_now();
    json_t *stopped = json_object(), *full_since = json_object();
    for (size_t i = 0; i < sockets.count; i++) {
        const char *socket = sockets.items[i];
        const json_t *known = json_object_get(watch.stopped, socket);
        pid_t pid = hg_mp_socket_pid(socket);
        if (has_long_been_full(socket, full_since, now) ||
            (hg_process_is_stopped(pid) && (known || is_secondary(pid)))) {
            json_object_set_new_nocheck(stopped, socket, known ? json_deep_copy(known) : describe(socket));
            if (now - watch.grew_at > GROWTH_TIME)
                hg_mp_socket_hide(socket, true);
        } else if (known) {
            hg_mp_socket_hide(socket, false);
        }
    }
    watch.socket_count = sockets.count;
    hg_strings_clear(&sockets);
    json_decref(watch.full_since);
    watch.full_since = full_since;

    pthread_mutex_lock(&watch.result_lock);
    json_decref(watch.stopped);
    watch.stopped = stopped;
    pthread_mutex_unlock(&watch.result_lock);
    return json_object_size(stopped) > 0;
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
        useconds_t period = CHECK_PERIOD_US + (useconds_t)watch.socket_count * CHECK_PERIOD_PER_READER_US;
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
    json_t *list = json_array(), *entry;
    const char *socket;
    pthread_mutex_lock(&watch.result_lock);
    json_object_foreach (watch.stopped, socket, entry)
        json_array_append_new(list, json_deep_copy(entry));
    pthread_mutex_unlock(&watch.result_lock);
    return list;
}
