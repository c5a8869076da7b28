#include "agents/libpcap/connection.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "serve/feed_socket.h"

#define RETRY_INTERVAL (25 * HG_MILLISECOND)
/* A predecessor that was just killed takes a moment to exit. */
#define BUSY_TIMEOUT HG_SECOND
#define OPEN_TIMEOUT (5 * HG_SECOND)
#define CONNECTOR_TIMEOUT_MS 200
#define MAX_WAKE_UPS_READ 64

/* Times for the timer, beside those of the monotonic clock. */
enum { NEVER = 0, AT_ONCE = 1 };

/* This also takes back an expiry, so the timer is never read. */
static void set_timer(struct hg_feed_connection *connection, uint64_t time)
{
    if (time == NEVER && !atomic_exchange(&connection->timer_set, false))
        return;
    struct itimerspec setting = {.it_value = {(time_t)(time / HG_SECOND), (long)(time % HG_SECOND)}};
    timerfd_settime(connection->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    if (time != NEVER)
        connection->timer_set = true;
}

void hg_feed_interrupt(struct hg_feed_connection *connection)
{
    set_timer(connection, AT_ONCE);
}

static void add_new_drops(struct hg_feed_connection *connection)
{
    uint64_t count = connection->mapping.header ? connection->mapping.header->dropped : 0;
    if (count > connection->header_dropped) {
        connection->dropped += count - connection->header_dropped;
        connection->header_dropped = count;
    }
}

uint64_t hg_feed_dropped(struct hg_feed_connection *connection)
{
    if (atomic_exchange(&connection->header_available, false)) {
        add_new_drops(connection);
        connection->header_available = true;
    }
    return connection->dropped;
}

static void close_all(const int descriptors[], unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

static void disconnect(struct hg_feed_connection *connection)
{
    while (connection->mapping.header && !atomic_exchange(&connection->header_available, false))
        sched_yield();
    add_new_drops(connection);
    hg_feed_unmap(&connection->mapping);
    if (connection->socket >= 0) {
        epoll_ctl(connection->selectable, EPOLL_CTL_DEL, connection->socket, NULL);
        close(connection->socket);
    }
    connection->socket = -1;
}

/* Gives up for good, with the error that the caller has set. */
static int fail(struct hg_feed_connection *connection)
{
    disconnect(connection);
    connection->failed = true;
    hg_feed_interrupt(connection);
    return hg_error_locate(&connection->error, HG_FEED_DEVICE_PREFIX "%.100s", connection->name);
}

int hg_feed_fail_as_damaged(struct hg_feed_connection *connection)
{
    hg_error_set(&connection->error, HG_FAILED,
                 "its memory is damaged; restart the primary and this program");
    return fail(connection);
}

/* The cause may be NULL. Otherwise it is reported, once for each wait. */
static int retry_later(struct hg_feed_connection *connection, const char *cause)
{
    if (cause && !connection->said_waiting)
        fprintf(stderr, "headgate: waiting for " HG_FEED_DEVICE_PREFIX "%s: %s\n", connection->name, cause);
    if (cause) {
        connection->said_waiting = true;
        connection->busy_since = 0;
    }
    disconnect(connection);
    connection->retry_at = hg_monotonic_now() + RETRY_INTERVAL;
    set_timer(connection, connection->retry_at);
    return 0;
}

/* Returns a socket to the connector, or -1 if headgatectl run has left none. */
static int join_connector(void)
{
    const char *ticket = getenv(HG_CONNECTOR_VARIABLE);
    if (!ticket || strlen(ticket) != HG_TICKET_SIZE - 1)
        return -1;
    struct sockaddr_un address = hg_connector_address(ticket);
    struct ucred peer;
    int connector = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connector < 0)
        return -1;
    if (connect(connector, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(connector, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid()) &&
        hg_send_with_descriptors(connector, ticket, HG_TICKET_SIZE, NULL, 0))
        return connector;
    close(connector);
    return -1;
}

/* Returns a socket or a negative errno. An answer that comes too late serves the next call. */
static int connect_through(int connector)
{
    char byte = 0;
    int descriptors[HG_MAX_PASSED_DESCRIPTORS];
    if (!hg_send_with_descriptors(connector, &byte, 1, NULL, 0))
        return -errno;
    poll(&(struct pollfd){.fd = connector, .events = POLLIN}, 1, CONNECTOR_TIMEOUT_MS);
    hg_receive_with_descriptors(connector, &byte, 1, descriptors);
    return descriptors[0] >= 0 ? descriptors[0] : -ENOENT;
}

static bool send_message(const struct hg_feed_connection *connection, enum hg_feed_message_type type)
{
    struct hg_feed_message message = hg_feed_message_of(type, connection->name);
    return hg_send_with_descriptors(connection->socket, &message, sizeof message, NULL, 0);
}

static int watch(const struct hg_feed_connection *connection, int descriptor)
{
    return epoll_ctl(connection->selectable, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN});
}

static int ask_for_feed(struct hg_feed_connection *connection)
{
    int outcome = hg_feed_connect(connection->control);
    if (outcome < 0 && connection->connector >= 0)
        outcome = connect_through(connection->connector);
    if (outcome == -ENOENT || outcome == -ECONNREFUSED || outcome == -EAGAIN)
        return retry_later(connection, "no headgate with feeds runs yet");
    if (outcome < 0) {
        hg_error_set(&connection->error, HG_FAILED, "cannot connect to %.200s: %s; %s",
                     connection->control ? connection->control : "headgate", strerror(-outcome),
                     outcome == -EACCES ? "run this as a member of the socket's group, or let root start it "
                                          "with headgatectl run --user"
                                        : "see that this is its --control path");
        return connection->opening ? fail(connection) : retry_later(connection, connection->error.text);
    }
    connection->socket = outcome;
    set_timer(connection, NEVER);
    if (watch(connection, connection->socket) || !send_message(connection, HG_FEED_OPEN))
        return retry_later(connection, NULL);
    return 0;
}

static int count_waiting(struct hg_feed_connection *connection)
{
    int waiting = hg_feed_count_waiting(&connection->mapping);
    return waiting < 0 ? hg_feed_fail_as_damaged(connection) : waiting;
}

/* Returns whether the primary is still there. */
static bool discard_wake_ups(int socket)
{
    for (unsigned i = 0; i < MAX_WAKE_UPS_READ; i++) {
        char byte;
        ssize_t length = recv(socket, &byte, 1, MSG_DONTWAIT);
        if (length <= 0)
            return length < 0 && errno == EAGAIN;
    }
    return true;
}

static int prepare_to_sleep(struct hg_feed_connection *connection)
{
    bool connected = discard_wake_ups(connection->socket);
    set_timer(connection, NEVER);
    hg_feed_ask_for_wake_up(&connection->mapping);
    int waiting = count_waiting(connection);
    /* No wake-up may come for these records, and the program may select before it has read them all. */
    if (waiting > 0)
        set_timer(connection, AT_ONCE);
    /* The memory outlives its primary, and is given up only once it has been read to its end. */
    return waiting || connected ? waiting : retry_later(connection, "headgate has closed it");
}

static int accept_offer(struct hg_feed_connection *connection, const struct hg_feed_message *offer,
                        const int descriptors[HG_MAX_PASSED_DESCRIPTORS])
{
    if (hg_feed_map(&connection->mapping, offer, descriptors[0], descriptors[1], &connection->error))
        return fail(connection);
    /* What was dropped before the program opened the feed was not dropped for it. */
    connection->header_dropped = connection->opening ? connection->mapping.header->dropped : 0;
    if (!send_message(connection, HG_FEED_MAPPED)) {
        hg_feed_unmap(&connection->mapping);
        return retry_later(connection, NULL);
    }
    connection->header_available = true;
    if (connection->said_waiting)
        fprintf(stderr, "headgate: reading " HG_FEED_DEVICE_PREFIX "%s\n", connection->name);
    connection->said_waiting = false;
    connection->busy_since = 0;
    return prepare_to_sleep(connection);
}

static int handle_refusal(struct hg_feed_connection *connection, const struct hg_feed_message *refusal)
{
    uint64_t now = hg_monotonic_now();
    hg_error_set(&connection->error, HG_FAILED, "%s", refusal->text);
    if (refusal->type == HG_FEED_BUSY && !connection->busy_since)
        connection->busy_since = now;
    if (refusal->type == HG_FEED_BUSY && now - connection->busy_since < BUSY_TIMEOUT)
        return retry_later(connection, NULL);
    /* A reload may bring back a feed that it has removed. */
    if (refusal->type == HG_FEED_UNKNOWN && !connection->opening)
        return retry_later(connection, connection->error.text);
    return fail(connection);
}

static int receive_answer(struct hg_feed_connection *connection)
{
    struct hg_feed_message answer;
    int descriptors[HG_MAX_PASSED_DESCRIPTORS], result;
    set_timer(connection, NEVER);
    ssize_t length = hg_receive_with_descriptors(connection->socket, &answer, sizeof answer, descriptors);
    if (length <= 0)
        result = length < 0 && errno == EAGAIN ? 0 : retry_later(connection, NULL);
    else if (hg_feed_message_check(&answer, (size_t)length, "primary", &connection->error))
        result = fail(connection);
    else if (answer.type == HG_FEED_OFFER)
        result = accept_offer(connection, &answer, descriptors);
    else
        result = handle_refusal(connection, &answer);
    close_all(descriptors, HG_MAX_PASSED_DESCRIPTORS);
    return result;
}

int hg_feed_poll(struct hg_feed_connection *connection)
{
    if (connection->mapping.header) {
        int waiting = count_waiting(connection);
        return waiting ? waiting : prepare_to_sleep(connection);
    }
    if (connection->failed)
        return -1;
    if (connection->socket >= 0)
        return receive_answer(connection);
    if (hg_monotonic_now() >= connection->retry_at)
        return ask_for_feed(connection);
    set_timer(connection, connection->retry_at);
    return 0;
}

int hg_feed_open(struct hg_feed_connection *connection, const char *name)
{
    const char *control = getenv(HG_CONTROL_VARIABLE);
    *connection = (struct hg_feed_connection){
        .name = name,
        .control = control && *control ? hg_need(strdup(control)) : NULL,
        .selectable = epoll_create1(EPOLL_CLOEXEC),
        .socket = -1,
        .connector = join_connector(),
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .opening = true,
    };
    if (connection->selectable < 0 || connection->timer < 0 || watch(connection, connection->timer)) {
        hg_error_set(&connection->error, HG_FAILED, "%s; raise this program's limit on open files",
                     strerror(errno));
        return fail(connection);
    }
    /* A primary that runs is waited for, so that its refusal is the result of opening. */
    uint64_t deadline = hg_monotonic_now() + OPEN_TIMEOUT;
    while (hg_feed_poll(connection) == 0 && !connection->mapping.header && !connection->said_waiting &&
           hg_monotonic_now() < deadline)
        poll(&(struct pollfd){.fd = connection->selectable, .events = POLLIN}, 1,
             RETRY_INTERVAL / HG_MILLISECOND);
    connection->opening = false;
    return connection->failed ? -1 : 0;
}

void hg_feed_close(struct hg_feed_connection *connection)
{
    disconnect(connection);
    close_all((int[]){connection->selectable, connection->timer, connection->connector}, 3);
    free(connection->control);
}
