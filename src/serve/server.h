/*
 * The control socket. A client sends one JSON object on a line, and gets one back. Only the event loop's
 * thread may call these functions.
 */
#pragma once

#include <sys/types.h>

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"
#include "serve/escape.h"

struct hg_server;
struct hg_call;

/*
 * Runs a command. It must lead to exactly one hg_call_answer or hg_call_fail, now or later, even if the
 * client has gone. The request is valid only until it returns.
 */
typedef void hg_command_fn(void *context, struct hg_call *call, const json_t *request);

struct hg_command {
    const char *name; /* the request's "command"; NULL ends a table */
    hg_command_fn *run;
};

/* Listens on a Unix socket at path, where it replaces a stale one. Returns NULL on error. */
struct hg_server *hg_server_open(struct event_base *events, const char *path,
                                 const struct hg_command *commands, void *context, struct hg_error *error);

/* Stops listening and removes the socket. Open calls may still be answered afterwards. It accepts NULL. */
void hg_server_close(struct hg_server *server);

/* Sends {"result": result}, and takes over the reference. */
void hg_call_answer(struct hg_call *call, json_t *result);

/* A list that is too long to build at once. Each element is made when the client is ready for it. */
struct hg_reply_stream {
    const char *key; /* a plain word that outlives the reply */
    /* Sets element to a new reference, or to NULL after the last. Returns 0, or -1 if it cannot go on. */
    int (*next)(void *state, json_t **element, struct hg_error *error);
    void (*release)(void *state);
    void *state;
};

/*
 * Like hg_call_answer, with the stream's list as one more member of the result. If the stream fails, the
 * reply has "error" and "status" after an incomplete result.
 */
void hg_call_stream(struct hg_call *call, json_t *result, struct hg_reply_stream stream);

/* Sends {"error": text, "status": status}. */
void hg_call_fail(struct hg_call *call, const struct hg_error *error);

/* Ends the call without an answer, and returns its socket, or -1. The caller answers and closes that. */
int hg_call_detach(struct hg_call *call);

/* Returns the id of the process that made the call, or 0 if it is not known. */
pid_t hg_call_pid(const struct hg_call *call);
