#include "secondary/mp_sockets.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_eal.h>

#define SOCKET_PREFIX "mp_socket_" /* then PID_NONCE */
/* A hidden socket's name starts with this in place of the 'm', so that its path is no longer than before. */
#define HIDDEN_MARK '_'
#define MEMORY_MAP_PREFIX "fbarray_memseg-" /* then SIZE-NODE-INDEX, and _PID if it is a secondary's */

/* Keeps a socket from being overlooked while it is renamed. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;

static struct sockaddr_un address_of(const char *socket, bool hidden)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%c%s", rte_eal_get_runtime_dir(),
             hidden ? HIDDEN_MARK : socket[0], socket + 1);
    return address;
}

int hg_mp_socket_list(struct hg_strings *sockets)
{
    DIR *folder = opendir(rte_eal_get_runtime_dir());
    if (!folder)
        return -1;
    pthread_mutex_lock(&names_lock);
    for (struct dirent *entry; errno = 0, entry = readdir(folder);) {
        if (entry->d_name[0] == HIDDEN_MARK)
            entry->d_name[0] = SOCKET_PREFIX[0];
        if (strncmp(entry->d_name, SOCKET_PREFIX, strlen(SOCKET_PREFIX)) == 0)
            hg_strings_add(sockets, entry->d_name);
    }
    int result = errno ? -1 : 0;
    pthread_mutex_unlock(&names_lock);
    closedir(folder);
    return result;
}

pid_t hg_mp_socket_pid(const char *socket)
{
    return (pid_t)strtol(socket + strlen(SOCKET_PREFIX), NULL, 10);
}

enum hg_socket_state hg_mp_socket_state(const char *name)
{
    struct pollfd probe = {.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), .events = POLLOUT};
    if (probe.fd < 0)
        return HG_SOCKET_OPEN;
    int cause = ENOENT;
    pthread_mutex_lock(&names_lock);
    for (int hidden = 0; hidden < 2 && cause == ENOENT; hidden++) {
        struct sockaddr_un address = address_of(name, hidden);
        cause = connect(probe.fd, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
    }
    pthread_mutex_unlock(&names_lock);
    bool full = !cause && poll(&probe, 1, 0) == 0;
    close(probe.fd);
    /*
     * EACCES means that the socket is another user's. The primary's EAL cannot reply to such a socket either,
     * so its owner never finished attaching and holds no buffer.
     */
    if (cause == ECONNREFUSED || cause == ENOENT || cause == EACCES)
        return HG_SOCKET_CLOSED;
    return full ? HG_SOCKET_FULL : HG_SOCKET_OPEN;
}

void hg_mp_socket_hide(const char *socket, bool hidden)
{
    struct sockaddr_un from = address_of(socket, !hidden), to = address_of(socket, hidden);
    pthread_mutex_lock(&names_lock);
    rename(from.sun_path, to.sun_path);
    pthread_mutex_unlock(&names_lock);
}

/* Only its owner ever opens such a file, and it keeps the file mapped, so removing one too early is harmless.
 */
static void remove_memory_maps_of_the_dead(void)
{
    DIR *folder = opendir(rte_eal_get_runtime_dir());
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, MEMORY_MAP_PREFIX, strlen(MEMORY_MAP_PREFIX)) != 0)
            continue;
        const char *pid = strchr(entry->d_name + strlen(MEMORY_MAP_PREFIX), '_');
        if (pid && kill((pid_t)strtol(pid + 1, NULL, 10), 0) < 0 && errno == ESRCH)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

void hg_mp_socket_remove(const char *socket)
{
    pthread_mutex_lock(&names_lock);
    for (int hidden = 0; hidden < 2; hidden++) {
        struct sockaddr_un address = address_of(socket, hidden);
        unlink(address.sun_path);
    }
    pthread_mutex_unlock(&names_lock);
    remove_memory_maps_of_the_dead();
}
