#include "serve/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/sys/queue.h>

#include "base/clock.h"
#include "base/error.h"

enum { BACKLOG = 256, BYTES_PER_TURN = 32 << 10 };

/* In microseconds. */
enum {
    PATIENCE = 5000000, /* for a whole request, and for each step of a reply */
    GRACE = 100000,     /* the same, while others wait for a place */
    ACCEPT_RETRY = 5000,
    SHORTEST_REST = 2000,
};

enum stage { READING, QUEUED, SERVED, WRITING };

struct hg_client {
    struct hg_listener *listener; /* NULL once that has closed */
    const struct hg_protocol *protocol;
    TAILQ_ENTRY(hg_client) link;
    enum stage stage;
    int64_t since;
    int fd;
    struct event *ready;
    struct evbuffer *bytes; /* the request, then the reply */
    void *reply;
    bool more;
};

struct hg_listener {
    const struct hg_protocol *protocol;
    void *context;
    int fd;
    struct event *arrival, *retry, *turn;
    TAILQ_HEAD(, hg_client) clients; /* longest in their stage first */
    unsigned count;
    int64_t rest_owed;
};

static int64_t now(void)
{
    return (int64_t)(hg_monotonic_now() / HG_MICROSECOND);
}

static void add_within(struct event *event, int64_t time)
{
    time = time > 0 ? time : 0;
    event_add(event, &(struct timeval){time / 1000000, time % 1000000});
}

static void detach(struct hg_listener *listener, struct hg_client *client)
{
    TAILQ_REMOVE(&listener->clients, client, link);
    listener->count--;
    client->listener = NULL;
    event_free(client->ready);
}

static void dismiss(struct hg_client *client)
{
    if (client->listener)
        detach(client->listener, client);
    if (client->reply)
        client->protocol->release(client->reply);
    evbuffer_free(client->bytes);
    close(client->fd);
    free(client);
}

static void enter(struct hg_client *client, enum stage stage)
{
    struct hg_listener *listener = client->listener;
    client->stage = stage;
    client->since = now();
    TAILQ_REMOVE(&listener->clients, client, link);
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    if (stage == QUEUED && !evtimer_pending(listener->turn, NULL))
        add_within(listener->turn, 0);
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
        dismiss(client);
    } else if (drained) {
        enter(client, QUEUED);
    } else {
        enter(client, WRITING);
        event_assign(client->ready, event_get_base(client->ready), client->fd, EV_WRITE, on_writable, client);
        add_within(client->ready, PATIENCE);
    }
}

static void on_writable(evutil_socket_t fd __attribute__((unused)), short what, void *argument)
{
    if (what & EV_WRITE)
        send_some(argument);
    else
        dismiss(argument);
}

static void continue_reply(struct hg_client *client)
{
    while (client->more && evbuffer_get_length(client->bytes) < BYTES_PER_TURN)
        client->more = client->protocol->produce(client->reply, client->bytes);
    send_some(client);
}

void hg_client_reply(struct hg_client *client, void *reply)
{
    client->reply = reply;
    client->more = true;
    continue_reply(client);
}

int hg_client_socket(const struct hg_client *client)
{
    return client->fd;
}

static ev_ssize_t request_length(const struct hg_client *client)
{
    const char *end = client->protocol->request_end;
    return evbuffer_search(client->bytes, end, strlen(end), NULL).pos;
}

static void serve(struct hg_listener *listener, struct hg_client *client)
{
    ev_ssize_t length = request_length(client);
    struct evbuffer *request = client->bytes;
    client->bytes = hg_need(evbuffer_new());
    enter(client, SERVED);
    if (length < 0)
        client->protocol->serve(listener->context, client, NULL, 0);
    else
        client->protocol->serve(listener->context, client, (char *)evbuffer_pullup(request, -1),
                                (size_t)length);
    evbuffer_free(request);
}

/* Works for one client, and then rests as long as it worked, so that a flood gets half a CPU at most. */
static void on_turn(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                    void *argument)
{
    struct hg_listener *listener = argument;
    struct hg_client *client = TAILQ_FIRST(&listener->clients);
    while (client && client->stage != QUEUED)
        client = TAILQ_NEXT(client, link);
    if (!client)
        return;
    int64_t start = now();
    if (client->reply)
        continue_reply(client);
    else
        serve(listener, client);
    listener->rest_owed += now() - start;
    int64_t rest = listener->rest_owed < SHORTEST_REST ? 0 : listener->rest_owed;
    listener->rest_owed -= rest;
    event_base_update_cache_time(event_get_base(listener->turn));
    add_within(listener->turn, rest);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    struct hg_client *client = argument;
    int room = HG_MAX_REQUEST - (int)evbuffer_get_length(client->bytes);
    int got = what & EV_READ ? evbuffer_read(client->bytes, fd, room) : 0;
    if (got == 0 || (got < 0 && errno != EAGAIN))
        dismiss(client);
    else if (got == room || request_length(client) >= 0)
        enter(client, QUEUED);
    else
        add_within(client->ready, client->since + PATIENCE - now());
}

/* When every place is taken, the client that has stalled longest gives up its own. */
static bool make_room(struct hg_listener *listener)
{
    if (listener->count < HG_MAX_CLIENTS)
        return true;
    struct hg_client *client = TAILQ_FIRST(&listener->clients);
    while (client && client->stage != READING && client->stage != WRITING)
        client = TAILQ_NEXT(client, link);
    if (!client || now() - client->since < GRACE)
        return false;
    dismiss(client);
    return true;
}

static void on_arrival(evutil_socket_t fd, short what __attribute__((unused)), void *argument)
{
    struct hg_listener *listener = argument;
    int accepted = make_room(listener) ? accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (accepted < 0) {
        add_within(listener->retry, ACCEPT_RETRY);
        return;
    }
    struct hg_client *client = hg_need(malloc(sizeof *client));
    *client = (struct hg_client){
        .listener = listener,
        .protocol = listener->protocol,
        .since = now(),
        .fd = accepted,
        .ready = hg_need(event_new(event_get_base(listener->turn), accepted, EV_READ, on_readable, client)),
        .bytes = hg_need(evbuffer_new()),
    };
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    listener->count++;
    add_within(client->ready, PATIENCE);
    event_add(listener->arrival, NULL);
}

static void on_retry(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                     void *argument)
{
    event_add(((struct hg_listener *)argument)->arrival, NULL);
}

struct hg_listener *hg_listener_open(struct event_base *events, int fd, const struct hg_protocol *protocol,
                                     void *context)
{
    if (listen(fd, BACKLOG) < 0)
        return NULL;
    struct hg_listener *listener = hg_need(malloc(sizeof *listener));
    *listener = (struct hg_listener){
        .protocol = protocol,
        .context = context,
        .fd = fd,
        .arrival = hg_need(event_new(events, fd, EV_READ, on_arrival, listener)),
        .retry = hg_need(evtimer_new(events, on_retry, listener)),
        .turn = hg_need(evtimer_new(events, on_turn, listener)),
    };
    TAILQ_INIT(&listener->clients);
    event_add(listener->arrival, NULL);
    return listener;
}

void hg_listener_close(struct hg_listener *listener)
{
    struct hg_client *client, *next;
    TAILQ_FOREACH_SAFE (client, &listener->clients, link, next) {
        detach(listener, client);
        if (client->stage != SERVED)
            dismiss(client);
    }
    event_free(listener->arrival);
    event_free(listener->retry);
    event_free(listener->turn);
    close(listener->fd);
    free(listener);
}
