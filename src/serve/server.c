#include "serve/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/listener.h"
#include "serve/request.h"
#include "serve/unix_socket.h"

struct hg_server {
    struct hg_listener *listener;
    const struct hg_command *commands;
    void *context;
    struct hg_socket_file file;
};

/* struct hg_call is never defined. It is the handle by which commands know a struct hg_client. */
static struct hg_client *client_of(const struct hg_call *call)
{
    return (struct hg_client *)call;
}

void hg_call_answer(struct hg_call *call, json_t *result)
{
    hg_client_reply(client_of(call), hg_reply_of_result(result));
}

void hg_call_stream(struct hg_call *call, json_t *result, struct hg_reply_stream stream)
{
    hg_client_reply(client_of(call), hg_reply_of_stream(result, stream));
}

void hg_call_fail(struct hg_call *call, const struct hg_error *error)
{
    hg_client_reply(client_of(call), hg_reply_of_error(error));
}

int hg_call_detach(struct hg_call *call)
{
    return hg_client_detach(client_of(call));
}

pid_t hg_call_pid(const struct hg_call *call)
{
    struct ucred peer = {0};
    getsockopt(hg_client_socket(client_of(call)), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

static void serve(void *context, struct hg_client *client, const char *bytes, size_t length)
{
    struct hg_server *server = context;
    struct hg_call *call = (struct hg_call *)client;
    const struct hg_command *command = NULL;
    struct hg_error error;
    json_t *request = NULL;
    if (bytes)
        request = hg_request_decode(bytes, length, server->commands, &command, &error);
    else
        hg_error_set(&error, HG_BAD_USAGE, "request: it is longer than %d bytes", HG_MAX_REQUEST);
    if (request)
        command->run(server->context, call, request);
    else
        hg_call_fail(call, &error);
    json_decref(request);
}

struct hg_server *hg_server_open(struct event_base *events, const char *path,
                                 const struct hg_command *commands, void *context, struct hg_error *error)
{
    struct hg_server *server = hg_need(malloc(sizeof *server));
    *server = (struct hg_server){.commands = commands, .context = context};
    int fd = hg_socket_file_bind(&server->file, path, SOCK_STREAM, error);
    if (fd >= 0 && (server->listener = hg_listener_open(events, fd, serve, server)))
        return server;
    if (fd >= 0) {
        hg_error_set(error, HG_FAILED, "cannot listen: %s; choose another path", strerror(errno));
        close(fd);
    }
    hg_error_locate(error, "--control %.200s", path);
    free(server);
    return NULL;
}

void hg_server_close(struct hg_server *server)
{
    if (!server)
        return;
    hg_socket_file_remove(&server->file);
    hg_listener_close(server->listener);
    free(server);
}
