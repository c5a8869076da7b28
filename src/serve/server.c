#include "serve/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <bsd/string.h>

#include "base/files.h"
#include "serve/listener.h"
#include "serve/request.h"

enum { SOCKET_MODE = 0660, FOLDER_MODE = 0750 };

struct hg_server {
    struct hg_listener *listener;
    const struct hg_command *commands;
    void *context;
    struct sockaddr_un address;
    struct stat file;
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

void hg_call_stream(struct hg_call *call, json_t *result, struct hg_stream stream)
{
    hg_client_reply(client_of(call), hg_reply_of_stream(result, stream));
}

void hg_call_fail(struct hg_call *call, const struct hg_error *error)
{
    hg_client_reply(client_of(call), hg_reply_of_error(error));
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

static int unix_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int make_folders(const char *path, struct hg_error *error)
{
    if (hg_make_parents(path, FOLDER_MODE))
        return hg_fail(error, "cannot create the folder of %s: %s; choose one that this user may write to",
                       path, strerror(errno));
    return 0;
}

static int remove_stale(const struct sockaddr_un *address, struct hg_error *error)
{
    struct stat file;
    if (lstat(address->sun_path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return hg_fail(error, "it exists and is not a socket; remove it, or choose another path");
    int probe = unix_socket();
    if (probe < 0)
        return hg_fail(error, "%s; raise the limit on open files", strerror(errno));
    int cause = connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 ? errno : 0;
    close(probe);
    if (cause != ECONNREFUSED)
        return hg_fail(error, "%s; stop its owner, or choose another path",
                       cause && cause != EAGAIN ? strerror(cause) : "another process is listening there");
    unlink(address->sun_path);
    return 0;
}

static int start(struct hg_server *server, struct event_base *events, struct hg_error *error)
{
    const char *path = server->address.sun_path;
    if (make_folders(server->address.sun_path, error) < 0 || remove_stale(&server->address, error) < 0)
        return -1;
    /* bind gives the file the socket's own mode less the umask, so it is never open to others. */
    int fd = unix_socket();
    if (fd >= 0 && fchmod(fd, SOCKET_MODE) == 0 &&
        bind(fd, (struct sockaddr *)&server->address, sizeof server->address) == 0 &&
        chmod(path, SOCKET_MODE) == 0 && lstat(path, &server->file) == 0)
        server->listener = hg_listener_open(events, fd, serve, server);
    if (server->listener)
        return 0;
    hg_error_set(error, HG_FAILED, "%s; choose a folder that this user may write to", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

struct hg_server *hg_server_open(struct event_base *events, const char *path,
                                 const struct hg_command *commands, void *context, struct hg_error *error)
{
    struct hg_server *server = hg_need(malloc(sizeof *server));
    *server = (struct hg_server){.commands = commands, .context = context, .address.sun_family = AF_UNIX};
    size_t size = sizeof server->address.sun_path;
    if (!*path || strlcpy(server->address.sun_path, path, size) >= size)
        hg_error_set(error, HG_BAD_USAGE, "a socket's path has 1 to %zu bytes; choose another", size - 1);
    else if (start(server, events, error) == 0)
        return server;
    hg_error_locate(error, "--control %.200s", path);
    free(server);
    return NULL;
}

void hg_server_close(struct hg_server *server)
{
    if (!server)
        return;
    struct stat file;
    if (lstat(server->address.sun_path, &file) == 0 && file.st_dev == server->file.st_dev &&
        file.st_ino == server->file.st_ino)
        unlink(server->address.sun_path);
    hg_listener_close(server->listener);
    free(server);
}
