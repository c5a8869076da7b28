#include "serve/unix_socket.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/string.h>

#include "base/files.h"

enum { SOCKET_MODE = 0660, FOLDER_MODE = 0750 };

static int unix_socket(int type)
{
    return socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int remove_stale(const struct sockaddr_un *address, int type, struct hg_error *error)
{
    struct stat file;
    if (lstat(address->sun_path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return hg_fail(error, "it exists and is not a socket; remove it, or choose another path");
    int probe = unix_socket(type);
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

int hg_socket_file_bind(struct hg_socket_file *file, const char *path, int type, struct hg_error *error)
{
    *file = (struct hg_socket_file){.address.sun_family = AF_UNIX};
    size_t size = sizeof file->address.sun_path;
    if (!*path || strlcpy(file->address.sun_path, path, size) >= size)
        return hg_refuse(error, "a socket's path has 1 to %zu bytes; choose another", size - 1);
    if (hg_make_parents(path, FOLDER_MODE))
        return hg_fail(error, "cannot create the folder of %s: %s; choose one that this user may write to",
                       path, strerror(errno));
    if (remove_stale(&file->address, type, error))
        return -1;
    /* bind gives the file the socket's own mode less the umask, so it is never open to others. */
    int fd = unix_socket(type);
    if (fd >= 0 && fchmod(fd, SOCKET_MODE) == 0 &&
        bind(fd, (struct sockaddr *)&file->address, sizeof file->address) == 0 &&
        chmod(path, SOCKET_MODE) == 0 && lstat(path, &file->status) == 0)
        return fd;
    hg_error_set(error, HG_FAILED, "%s; choose a folder that this user may write to", strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

void hg_socket_file_remove(const struct hg_socket_file *file)
{
    struct stat now;
    if (lstat(file->address.sun_path, &now) == 0 && now.st_dev == file->status.st_dev &&
        now.st_ino == file->status.st_ino)
        unlink(file->address.sun_path);
}
