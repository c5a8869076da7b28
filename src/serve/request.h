/* Decodes control requests and encodes their replies. It uses no socket, so that a fuzzer can call it. */
#pragma once

#include <stdbool.h>

#include <event2/buffer.h>

#include "serve/server.h"

struct hg_reply;

/* Returns the request as a new reference, and sets command to its entry in commands. Returns NULL on error.
 */
json_t *hg_request_decode(const char *bytes, size_t length, const struct hg_command *commands,
                          const struct hg_command **command, struct hg_error *error);

/* Makes the reply {"result": result}, and takes over the reference to result. */
struct hg_reply *hg_reply_of_result(json_t *result);

/* Makes the reply that hg_call_stream describes, and takes over the result and the stream. */
struct hg_reply *hg_reply_of_stream(json_t *result, struct hg_reply_stream stream);

/* Makes the reply {"error": text, "status": status}. */
struct hg_reply *hg_reply_of_error(const struct hg_error *error);

/* Appends the next piece of the reply, at most one element of a list, and returns whether more follows. */
bool hg_reply_produce(struct hg_reply *reply, struct evbuffer *output);

/* Frees the reply, whether or not all of it was produced. */
void hg_reply_release(struct hg_reply *reply);
