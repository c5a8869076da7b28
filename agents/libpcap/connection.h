/*
 * A reader's connection to its feed, which is made again whenever the primary returns. One thread at a time
 * may use it, except where a function says otherwise.
 */
#pragma once

#include <stdbool.h>

#include "agents/libpcap/mapping.h"

struct hg_feed_connection {
    const char *name;
    char *control; /* NULL for the default ones */
    /*
     * An epoll instance over the socket and the timer, which stays the same when the socket is replaced. It
     * is readable whenever hg_feed_poll has something to do.
     */
    int selectable;
    int socket, timer;
    atomic_bool timer_set;
    int connector; /* the socket to a process that can connect where this one may not, or -1 */
    struct hg_feed_mapping mapping;

    bool opening;        /* hg_feed_open has not returned yet */
    bool said_waiting;   /* standard error has been told of this wait for the primary */
    uint64_t retry_at;   /* when to connect again */
    uint64_t busy_since; /* when another reader was first found in the way, or 0 */

    _Atomic uint64_t dropped;
    uint64_t header_dropped; /* the header's count, when it was last added to dropped */
    /* Set while there is a mapping. Whoever clears it may use the header's count, or unmap it. */
    atomic_bool header_available;

    bool failed; /* for good, and error says why */
    struct hg_error error;
};

/*
 * Opens the named feed, or succeeds without it if no primary listens yet. The name must outlive the
 * connection. Returns 0 or -1, and either way the connection must be closed.
 */
int hg_feed_open(struct hg_feed_connection *connection, const char *name);
void hg_feed_close(struct hg_feed_connection *connection);

/*
 * Returns how many records wait in the mapping, or -1 if the connection has failed. After 0, the caller may
 * sleep until selectable is readable. It does not wait for the primary.
 */
int hg_feed_poll(struct hg_feed_connection *connection);

/* Makes selectable readable. Any thread and any signal handler may call it. */
void hg_feed_interrupt(struct hg_feed_connection *connection);

/* Ends the connection because the mapping holds something impossible. Returns -1. */
int hg_feed_fail_as_damaged(struct hg_feed_connection *connection);

/* Returns how many frames its primaries have dropped for this reader. Any thread and any signal handler may
 * call it. */
uint64_t hg_feed_dropped(struct hg_feed_connection *connection);
