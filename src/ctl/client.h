/* headgatectl's end of the control socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <jansson.h>

#include "base/error.h"

struct hg_ctl_client {
    char *path;        /* in fresh memory; if NULL, the first request looks for a default socket */
    bool patient;      /* waits for a reply without a limit */
    bool keeps_stream; /* more follows the reply, so the caller gets stream, and closes it */
    FILE *stream;
    bool answered; /* whether the last request got a reply, of either kind */
    pid_t server;  /* the process that got the last request; 0 if it is in another PID namespace */
};

/* Takes over arguments, an object or NULL. Returns the result as a new reference, or NULL on error. */
json_t *hg_ctl_ask(struct hg_ctl_client *client, const char *command, json_t *arguments,
                   struct hg_error *error);
