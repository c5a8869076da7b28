/*
 * A listening socket whose clients send one request and get one reply. It bounds their number, size, time
 * and share of the event loop, which libevent's own listener and HTTP server cannot do before 2.2.
 */
#pragma once

#include <stdbool.h>

#include <event2/buffer.h>
#include <event2/event.h>

#define HG_MAX_CLIENTS 64
#define HG_MAX_REQUEST (64 << 10)

struct hg_listener;
struct hg_client;

struct hg_protocol {
    const char *request_end;
    /* Must lead to one hg_client_reply, now or later. request is NULL if it is too long. */
    void (*serve)(void *context, struct hg_client *client, const char *request, size_t length);
    /* Appends a short piece of a reply, and returns whether more follows. */
    bool (*produce)(void *reply, struct evbuffer *output);
    void (*release)(void *reply);
};

/* Takes over a bound, non-blocking socket. Returns NULL, with errno set, if it cannot listen. */
struct hg_listener *hg_listener_open(struct event_base *events, int fd, const struct hg_protocol *protocol,
                                     void *context);

/* A client that still awaits its reply stays valid until it gets one. */
void hg_listener_close(struct hg_listener *listener);

int hg_client_socket(const struct hg_client *client);

/* Takes over the reply. The client may be gone when this returns. */
void hg_client_reply(struct hg_client *client, void *reply);
