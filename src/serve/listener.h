/*
 * The connections of the control socket. Each client sends one line and gets one reply, within the limits of
 * client_limits.h. Only the event loop's thread may call these functions.
 */
#pragma once

#include <event2/event.h>

#include "serve/client_limits.h"
#include "serve/request.h"

struct hg_listener;
struct hg_client;

/* Handles a request, which is NULL if it was too long. It must lead to one hg_client_reply, now or later. */
typedef void hg_request_fn(void *context, struct hg_client *client, const char *request, size_t length);

/* Takes over a bound, non-blocking socket. Returns NULL, with errno set, if it cannot listen. */
struct hg_listener *hg_listener_open(struct event_base *events, int fd, hg_request_fn *handler,
                                     void *context);

/* Closes the socket and its connections. A client that awaits its reply stays valid until it gets one. */
void hg_listener_close(struct hg_listener *listener);

/* Returns the client's socket, which the listener still owns. */
int hg_client_socket(const struct hg_client *client);

/* Frees a client that awaits its reply, and returns its socket, or -1. The caller then owns that. */
int hg_client_detach(struct hg_client *client);

/* Takes over the reply and starts to send it. The client may have been freed when this returns. */
void hg_client_reply(struct hg_client *client, struct hg_reply *reply);
