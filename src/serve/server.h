/* The control socket: one JSON object on a line in, one out. Runs on the event loop's thread. */
#pragma once

#include <sys/types.h>

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"
#include "serve/escape.h"

struct hg_server;
struct hg_call;

/* Must lead to exactly one answer, now or later, even if the client has gone. request is only borrowed. */
typedef void hg_command_fn(void *context, struct hg_call *call, const json_t *request);

struct hg_command {
    const char *name; /* the request's "command"; NULL ends a table */
    hg_command_fn *run;
};

/* Returns NULL on error. */
struct hg_server *hg_server_open(struct event_base *events, const char *path,
                                 const struct hg_command *commands, void *context, struct hg_error *error);
void hg_server_close(struct hg_server *server);

/* Sends {"result": result}, and takes over the reference. */
void hg_call_answer(struct hg_call *call, json_t *result);

/* Sends {"error": text, "status": status}. */
void hg_call_fail(struct hg_call *call, const struct hg_error *error);

pid_t hg_call_pid(const struct hg_call *call);
