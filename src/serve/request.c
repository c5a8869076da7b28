#include "serve/request.h"

#include <stdlib.h>
#include <string.h>

/* A result is written piece by piece, since a long list at once would hold up the event loop. */
struct hg_reply {
    json_t *whole;
    void *member; /* of the result; NULL before the first */
    size_t element;
    struct hg_reply_stream stream; /* its list comes before the other members */
    size_t streamed;
    bool stream_ended;
};

json_t *hg_request_decode(const char *bytes, size_t length, const struct hg_command *commands,
                          const struct hg_command **command, struct hg_error *error)
{
    json_error_t syntax;
    json_t *request = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &syntax);
    const char *name = json_string_value(json_object_get(request, "command"));
    for (*command = commands; name && (*command)->name; ++*command)
        if (strcmp((*command)->name, name) == 0)
            return request;
    if (!request)
        hg_error_set(error, HG_BAD_USAGE, "request: %s; send one JSON object on a line", syntax.text);
    else if (!name)
        hg_error_set(error, HG_BAD_USAGE, "request: it names no command; send {\"command\": NAME}");
    else
        hg_error_set(error, HG_BAD_USAGE, "request: version " HG_VERSION " has no command '%.80s'", name);
    json_decref(request);
    return NULL;
}

static struct hg_reply *reply_of(json_t *whole)
{
    struct hg_reply *reply = hg_need(calloc(1, sizeof *reply));
    reply->whole = hg_need(whole);
    return reply;
}

struct hg_reply *hg_reply_of_result(json_t *result)
{
    return reply_of(json_pack("{so?}", "result", result));
}

struct hg_reply *hg_reply_of_stream(json_t *result, struct hg_reply_stream stream)
{
    struct hg_reply *reply = hg_reply_of_result(result);
    reply->stream = stream;
    return reply;
}

struct hg_reply *hg_reply_of_error(const struct hg_error *error)
{
    return reply_of(json_pack("{sosi}", "error", hg_json_text(error->text), "status", (int)error->status));
}

static int append(const char *bytes, size_t length, void *output)
{
    return evbuffer_add(output, bytes, length);
}

static void dump(struct evbuffer *output, const char *before, const json_t *value, const char *after)
{
    append(before, strlen(before), output);
    json_dump_callback(value, append, output, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    append(after, strlen(after), output);
}

/* Appends the current member of the result, or its next element if it is a list. Returns true at its end. */
static bool produce_member(struct hg_reply *reply, const char *before, struct evbuffer *output)
{
    json_t *value = json_object_iter_value(reply->member);
    size_t index = reply->element, count = json_array_size(value);
    if (index == 0) {
        json_t *key = json_string(json_object_iter_key(reply->member));
        dump(output, before, key, ":");
        json_decref(key);
    }
    if (count == 0) {
        dump(output, "", value, "");
        return true;
    }
    reply->element = (index + 1) % count;
    dump(output, index ? "," : "[", json_array_get(value, index), reply->element ? "" : "]");
    /* Freeing a long list at once would hold up the loop too, so an element is freed as soon as it is sent.
     */
    if (value->refcount == 1 && json_object_get(reply->whole, "result")->refcount == 1)
        json_array_set_new(value, index, json_null());
    return reply->element == 0;
}

/* Appends the stream's next element, or the end of its list. Returns whether more of the reply follows. */
static bool produce_streamed(struct hg_reply *reply, json_t *result, struct evbuffer *output)
{
    struct hg_error error;
    json_t *element = NULL;
    if (reply->streamed == 0)
        evbuffer_add_printf(output, "{\"result\":{\"%s\":[", reply->stream.key);
    if (reply->stream.next(reply->stream.state, &element, &error) < 0) {
        json_t *text = hg_json_text(error.text);
        dump(output, "]},\"error\":", text, "");
        evbuffer_add_printf(output, ",\"status\":%d}\n", (int)error.status);
        json_decref(text);
        return false;
    }
    if (element) {
        dump(output, reply->streamed++ ? "," : "", element, "");
        json_decref(element);
        return true;
    }
    reply->stream_ended = true;
    reply->member = json_object_iter(result);
    evbuffer_add_printf(output, reply->member ? "]" : "]}}\n");
    return reply->member != NULL;
}

bool hg_reply_produce(struct hg_reply *reply, struct evbuffer *output)
{
    json_t *result = json_object_get(reply->whole, "result");
    if (reply->stream.next && !reply->stream_ended)
        return produce_streamed(reply, result, output);
    if (json_object_size(result) == 0) {
        dump(output, "", reply->whole, "\n");
        return false;
    }
    const char *before = reply->member ? "," : "{\"result\":{";
    if (!reply->member)
        reply->member = json_object_iter(result);
    if (produce_member(reply, before, output))
        reply->member = json_object_iter_next(result, reply->member);
    if (!reply->member)
        append("}}\n", 3, output);
    return reply->member != NULL;
}

void hg_reply_release(struct hg_reply *reply)
{
    if (reply->stream.release)
        reply->stream.release(reply->stream.state);
    json_decref(reply->whole);
    free(reply);
}
