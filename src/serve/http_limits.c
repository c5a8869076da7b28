/*
 * evhttp has settings for a request's size and time. Before libevent 2.2 it has none for the number of
 * connections, so they are counted here, through the bufferevents that evhttp lets its user supply.
 */
#include "serve/http_limits.h"

#include <stdlib.h>

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>

#include "base/clock.h"
#include "serve/client_limits.h"

struct hg_http_limits {
    struct evconnlistener *listener;
    struct event *timer;
    unsigned count;
    struct connection {
        struct bufferevent *stream; /* a reference of our own */
        uint64_t accepted;
    } connections[HG_MAX_CLIENTS]; /* the oldest first */
};

/* evhttp does not tell when it closes a connection, but freeing a bufferevent clears its callbacks. */
static void release_closed(struct hg_http_limits *limits)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < limits->count; i++) {
        bufferevent_event_cb callback;
        bufferevent_getcb(limits->connections[i].stream, NULL, NULL, &callback, NULL);
        if (callback)
            limits->connections[kept++] = limits->connections[i];
        else
            bufferevent_decref(limits->connections[i].stream);
    }
    limits->count = kept;
}

/* New clients wait in the backlog unless there is room, or the oldest connection has had its time. */
static void pause_or_resume_accepting(struct hg_http_limits *limits)
{
    if (limits->count < HG_MAX_CLIENTS ||
        hg_monotonic_now() - limits->connections[0].accepted >= HG_BUSY_CLIENT_TIMEOUT)
        evconnlistener_enable(limits->listener);
    else
        evconnlistener_disable(limits->listener);
}

static void on_timer(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
                     void *limits)
{
    release_closed(limits);
    pause_or_resume_accepting(limits);
}

/* Without a pause, a lack of file descriptors would make the loop spin. The timer resumes accepting. */
static void on_accept_error(struct evconnlistener *listener, void *http __attribute__((unused)))
{
    evconnlistener_disable(listener);
}

/* evhttp's settings do not bound the line that gives a chunk's size, nor what follows a bad request. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change __attribute__((unused)),
                     void *stream)
{
    if (evbuffer_get_length(input) <= (size_t)2 * HG_MAX_REQUEST)
        return;
    bufferevent_disable(stream, EV_READ);
    bufferevent_trigger_event(stream, BEV_EVENT_READING | BEV_EVENT_ERROR, BEV_TRIG_DEFER_CALLBACKS);
}

static struct bufferevent *on_accept(struct event_base *events, void *context)
{
    struct hg_http_limits *limits = context;
    release_closed(limits);
    if (limits->count == HG_MAX_CLIENTS) {
        /* evhttp closes a connection as soon as it times out. */
        bufferevent_trigger_event(limits->connections[0].stream, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
        release_closed(limits);
    }
    struct bufferevent *stream = hg_need(bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE));
    hg_need(evbuffer_add_cb(bufferevent_get_input(stream), on_input, stream));
    bufferevent_incref(stream);
    limits->connections[limits->count++] = (struct connection){stream, hg_monotonic_now()};
    pause_or_resume_accepting(limits);
    return stream;
}

struct hg_http_limits *hg_http_limits_apply(struct evhttp *http, struct evconnlistener *listener)
{
    struct hg_http_limits *limits = hg_need(calloc(1, sizeof *limits));
    limits->listener = listener;
    limits->timer = hg_need(event_new(evconnlistener_get_base(listener), -1, EV_PERSIST, on_timer, limits));
    event_add(limits->timer, HG_TIMEVAL(HG_BUSY_CLIENT_TIMEOUT));
    evconnlistener_set_error_cb(listener, on_accept_error);
    evhttp_set_bevcb(http, on_accept, limits);
    evhttp_set_max_headers_size(http, HG_MAX_REQUEST);
    evhttp_set_max_body_size(http, HG_MAX_REQUEST);
    evhttp_set_timeout_tv(http, HG_TIMEVAL(HG_CLIENT_TIMEOUT));
    return limits;
}

void hg_http_limits_free(struct hg_http_limits *limits)
{
    release_closed(limits);
    event_free(limits->timer);
    free(limits);
}
