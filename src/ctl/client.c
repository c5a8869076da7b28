#include "ctl/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <bsd/string.h>

#include "base/list.h"
#include "config/paths.h"
#include "ctl/reply.h"

enum { TIMEOUT_SECONDS = 15 };

/* Returns the socket, or a negative errno. */
static int connect_to(const char *path, bool patient)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct timeval limit = {.tv_sec = TIMEOUT_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (!patient)
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    return -cause;
}

static bool is_absent(int outcome)
{
    return outcome == -ENOENT || outcome == -ECONNREFUSED;
}

static int set_socket_error(const char *path, int cause, struct hg_error *error)
{
    if (cause == EAGAIN)
        return hg_fail(error, "%s: no answer in %d s; see whether its process is stopped", path,
                       TIMEOUT_SECONDS);
    const char *cure = cause == EACCES ? "run this as the socket's owner, or as a member of its group"
                                       : "see that headgate runs, and that this is its --control path";
    return hg_fail(error, "%.300s: %s; %s", path, strerror(cause), cure);
}

static int connect_to_default(struct hg_ctl_client *client, struct hg_error *error)
{
    struct hg_strings paths = hg_default_control_paths();
    int fd = -ENOENT;
    size_t tried = 0;
    while (is_absent(fd) && tried < paths.count)
        fd = connect_to(paths.items[tried++], client->patient);
    if (is_absent(fd))
        hg_error_set(error, HG_FAILED,
                     "nothing listens on %s or %s; start headgate, or name its socket with --control",
                     paths.items[0], paths.items[1]);
    else if (fd < 0)
        set_socket_error(paths.items[tried - 1], -fd, error);
    else
        client->path = hg_format("%s", paths.items[tried - 1]);
    hg_strings_clear(&paths);
    return fd;
}

static json_t *exchange(struct hg_ctl_client *client, int fd, const json_t *request, struct hg_error *error)
{
    const char *path = client->path;
    char *text = hg_need(json_dumps(request, JSON_COMPACT)), *line = hg_format("%s\n", text);
    /* If this fails, either a refusal waits to be read or the reading fails too. */
    send(fd, line, strlen(line), MSG_NOSIGNAL);
    free(line);
    free(text);
    FILE *stream = hg_need(fdopen(fd, "r"));
    json_t *reply = json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL);
    if (!reply && ferror(stream))
        set_socket_error(path, errno, error);
    else if (!reply)
        hg_error_set(error, HG_FAILED, "%s: the reply broke off, or is not headgate's; see its log", path);
    if (client->keeps_stream)
        client->stream = stream;
    else
        fclose(stream);
    return reply;
}

json_t *hg_ctl_ask(struct hg_ctl_client *client, const char *command, json_t *arguments,
                   struct hg_error *error)
{
    json_t *request = arguments ? arguments : json_object();
    json_object_set_new(request, "command", json_string(command));
    int fd = client->path ? connect_to(client->path, client->patient) : connect_to_default(client, error);
    if (fd < 0 && client->path)
        set_socket_error(client->path, -fd, error);
    struct ucred server = {0};
    if (fd >= 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof server});
    client->server = server.pid;
    json_t *reply = fd < 0 ? NULL : exchange(client, fd, request, error);
    /* A long reply that fails on the way has both members. */
    json_t *result = json_object_get(reply, "error") ? NULL : json_incref(json_object_get(reply, "result"));
    client->answered = reply != NULL;
    if (reply && !result)
        hg_error_set(error, hg_count_at(reply, "status") == HG_BAD_USAGE ? HG_BAD_USAGE : HG_FAILED, "%s",
                     hg_text_or(reply, "error", "the reply is not headgate's"));
    json_decref(reply);
    json_decref(request);
    return result;
}
