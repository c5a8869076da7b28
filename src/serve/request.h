/* The bytes of a control request and of its reply. No sockets here, so a fuzzer can call it all. */
#pragma once

#include <stdbool.h>

#include <event2/buffer.h>

#include "serve/server.h"

/* Returns the request, a new reference, and finds its entry in commands. Returns NULL on error. */
json_t *hg_request_decode(const char *bytes, size_t length, const struct hg_command *commands,
                          const struct hg_command **command, struct hg_error *error);

/* Both make a reply for the two functions below. The first takes over the reference. */
void *hg_reply_of_result(json_t *result);
void *hg_reply_of_error(const struct hg_error *error);

/* Appends the next piece, one element of a list at most, and returns whether more follows. */
bool hg_reply_produce(void *reply, struct evbuffer *output);
void hg_reply_release(void *reply);
