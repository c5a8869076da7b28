#include "serve/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/sys/queue.h>

#include "base/clock.h"
#include "base/error.h"

enum { BYTES_PER_TURN = 32 << 10 };

/* Times are in nanoseconds. A pause shorter than SHORTEST_PAUSE is put off until more has added up. */
#define ACCEPT_RETRY (5 * HG_MILLISECOND)
#define SHORTEST_PAUSE (2 * HG_MILLISECOND)

enum stage {
    READING,
    QUEUED,   /* It waits for its turn, either to be handled or for the next part of its reply. */
    HANDLING, /* The handler has its request, and has not replied yet. */
    WRITING,
};

struct hg_client {
    struct hg_listener *listener; /* NULL once that has closed */
    TAILQ_ENTRY(hg_client) link;
    enum stage stage;
    uint64_t since; /* when it entered the stage */
    int fd;
    struct event *ready;
    struct evbuffer *bytes; /* the request, then the reply */
    struct hg_reply *reply;
    bool more; /* whether part of the reply is still to be produced */
};

struct hg_listener {
    hg_request_fn *handler;
    void *context;
    int fd;
    struct event *acceptable, *retry, *turn;
    TAILQ_HEAD(, hg_client) clients; /* in the order in which they entered their stage */
    unsigned count;
    uint64_t pause_owed;
};

static void add_with_timeout(struct event *event, uint64_t timeout)
{
    event_add(event, HG_TIMEVAL(timeout));
}

static void detach(struct hg_listener *listener, struct hg_client *client)
{
    TAILQ_REMOVE(&listener->clients, client, link);
    listener->count--;
    client->listener = NULL;
    event_free(client->ready);
}

static void close_client(struct hg_client *client)
{
    if (client->listener)
        detach(client->listener, client);
    if (client->reply)
        hg_reply_release(client->reply);
    evbuffer_free(client->bytes);
    close(client->fd);
    free(client);
}

static void set_stage(struct hg_client *client, enum stage stage)
{
    struct hg_listener *listener = client->listener;
    client->stage = stage;
    client->since = hg_monotonic_now();
    TAILQ_REMOVE(&listener->clients, client, link);
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    if (stage == QUEUED && !evtimer_pending(listener->turn, NULL))
        add_with_timeout(listener->turn, 0);
}

static void on_writable(evutil_socket_t fd, short what, void *argument);

static void send_some(struct hg_client *client)
{
    size_t length = evbuffer_get_length(client->bytes);
    ssize_t sent = send(client->fd, evbuffer_pullup(client->bytes, -1), length, MSG_NOSIGNAL);
    bool failed = sent < 0 && errno != EAGAIN;
    evbuffer_drain(client->bytes, sent > 0 ? (size_t)sent : 0);
    bool drained = evbuffer_get_length(client->bytes) == 0;
    if (failed || !client->listener || (drained && !client->more)) {
        close_client(client);
    } else if (drained) {
        set_stage(client, QUEUED);
    } else {
        set_stage(client, WRITING);
        event_assign(client->ready, event_get_base(client->ready), client->fd, EV_WRITE, on_writable, client);
        add_with_timeout(client->ready, HG_CLIENT_TIMEOUT);
    }
}

static void on_writable(evutil_socket_t fd __attribute__((unused)), short what, void *argument)
{
    if (what & EV_WRITE)
        send_some(argument);
    else
        close_client(argument);
}

static void continue_reply(struct hg_client *client)
{
    while (client->more && evbuffer_get_length(client->bytes) < BYTES_PER_TURN)
        client->more = hg_reply_produce(client->reply, client->bytes);
    send_some(client);
}

void hg_client_reply(struct hg_client *client, struct hg_reply *reply)
{
    client->reply = reply;
    client->more = true;
    continue_reply(client);
}

int hg_client_socket(const struct hg_client *client)
{
    return client->fd;
}

int hg_client_detach(struct hg_client *client)
{
    int fd = fcntl(client->fd, F_DUPFD_CLOEXEC, 0);
    close_client(client);
    return fd;
}

static ev_ssize_t request_length(const struct hg_client *client)
{
    return evbuffer_search(client->bytes, "\n", 1, NULL).pos;
}

static void handle_request(struct hg_listener *listener, struct hg_client *client)
{
    ev_ssize_t length = request_length(client);
    struct evbuffer *request = client->bytes;
    client->bytes = hg_need(evbuffer_new());
    set_stage(client, HANDLING);
    if (length < 0)
        listener->handler(listener->context, client, NULL, 0);
    else
        listener->handler(listener->context, client, (char *)evbuffer_pullup(request, -1), (size_t)length);
    evbuffer_free(request);
}

/* Works for one client and then pauses for as long as that took, so that a flood gets half a CPU at most. */
static void on_turn(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                    void *argument)
{
    struct hg_listener *listener = argument;
    struct hg_client *client = TAILQ_FIRST(&listener->clients);
    while (client && client->stage != QUEUED)
        client = TAILQ_NEXT(client, link);
    if (!client)
        return;
    uint64_t start = hg_monotonic_now();
    if (client->reply)
        continue_reply(client);
    else
        handle_request(listener, client);
    listener->pause_owed += hg_monotonic_now() - start;
    uint64_t pause = listener->pause_owed < SHORTEST_PAUSE ? 0 : listener->pause_owed;
    listener->pause_owed -= pause;
    event_base_update_cache_time(event_get_base(listener->turn));
    add_with_timeout(listener->turn, pause);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct hg_client *client = argument;
    int room = HG_MAX_REQUEST - (int)evbuffer_get_length(client->bytes);
    int got = what & EV_READ ? evbuffer_read(client->bytes, fd, room) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        close_client(client);
    else if (got == room || request_length(client) >= 0)
        set_stage(client, QUEUED);
    else
        add_with_timeout(client->ready,
                         HG_CLIENT_TIMEOUT - MIN(hg_monotonic_now() - client->since, HG_CLIENT_TIMEOUT));
}

/* Returns whether another client fits. At the limit, it closes the one that has stalled the longest. */
static bool make_room(struct hg_listener *listener)
{
    if (listener->count < HG_MAX_CLIENTS)
        return true;
    struct hg_client *client = TAILQ_FIRST(&listener->clients);
    while (client && client->stage != READING && client->stage != WRITING)
        client = TAILQ_NEXT(client, link);
    if (!client || hg_monotonic_now() - client->since < HG_BUSY_CLIENT_TIMEOUT)
        return false;
    close_client(client);
    return true;
}

static void on_acceptable(evutil_socket_t fd, short what __attribute__((unused)), void *argument)
{
    struct hg_listener *listener = argument;
    int accepted = make_room(listener) ? accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (accepted < 0) {
        add_with_timeout(listener->retry, ACCEPT_RETRY);
        return;
    }
    struct hg_client *client = hg_need(malloc(sizeof *client));
    *client = (struct hg_client){
        .listener = listener,
        .since = hg_monotonic_now(),
        .fd = accepted,
        .ready = hg_need(event_new(event_get_base(listener->turn), accepted, EV_READ, on_readable, client)),
        .bytes = hg_need(evbuffer_new()),
    };
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    listener->count++;
    add_with_timeout(client->ready, HG_CLIENT_TIMEOUT);
    event_add(listener->acceptable, NULL);
}

static void on_retry(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                     void *argument)
{
    event_add(((struct hg_listener *)argument)->acceptable, NULL);
}

struct hg_listener *hg_listener_open(struct event_base *events, int fd, hg_request_fn *handler, void *context)
{
    if (listen(fd, HG_LISTEN_BACKLOG) < 0)
        return NULL;
    struct hg_listener *listener = hg_need(malloc(sizeof *listener));
    *listener = (struct hg_listener){
        .handler = handler,
        .context = context,
        .fd = fd,
        .acceptable = hg_need(event_new(events, fd, EV_READ, on_acceptable, listener)),
        .retry = hg_need(evtimer_new(events, on_retry, listener)),
        .turn = hg_need(evtimer_new(events, on_turn, listener)),
    };
    TAILQ_INIT(&listener->clients);
    event_add(listener->acceptable, NULL);
    return listener;
}

void hg_listener_close(struct hg_listener *listener)
{
    struct hg_client *client, *next;
    TAILQ_FOREACH_SAFE (client, &listener->clients, link, next) {
        detach(listener, client);
        if (client->stage != HANDLING)
            close_client(client);
    }
    event_free(listener->acceptable);
    event_free(listener->retry);
    event_free(listener->turn);
    close(listener->fd);
    free(listener);
}
