#include "secondary/secondary.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <rte_eal.h>

#include "base/error.h"

#define SOCKET_PREFIX "mp_socket_" /* then PID_NONCE */

int hg_secondary_list(struct hg_strings *sockets)
{
    DIR *folder = opendir(rte_eal_get_runtime_dir());
    if (!folder)
        return -1;
    for (struct dirent *entry; errno = 0, entry = readdir(folder);)
        if (strncmp(entry->d_name, SOCKET_PREFIX, strlen(SOCKET_PREFIX)) == 0)
            hg_strings_add(sockets, entry->d_name);
    int result = errno ? -1 : 0;
    closedir(folder);
    return result;
}

enum hg_reads hg_reads_of(const struct hg_strings *command, const struct hg_reader_program *const programs[],
                          struct hg_strings *rings)
{
    const char *name = command->count ? basename(command->items[0]) : "";
    if (strcmp(name, "dpdk-dumpcap") == 0 || strcmp(name, "dpdk-proc-info") == 0)
        return HG_READS_NOTHING;
    while (*programs && strcmp((*programs)->name, name) != 0)
        programs++;
    const struct hg_reader_program *program = *programs;
    if (program && program->find_port_pool)
        return HG_READS_PORTS;
    if (program && program->find_rings)
        program->find_rings(command, rings);
    return rings->count ? HG_READS_NAMED_RINGS : HG_READS_ANYTHING;
}

void hg_secondary_open(struct hg_secondary *secondary, const char *socket,
                       const struct hg_reader_program *const programs[])
{
    pid_t pid = (pid_t)strtol(socket + strlen(SOCKET_PREFIX), NULL, 10);
    *secondary = (struct hg_secondary){
        .socket = hg_need(strdup(socket)), .pidfd = pidfd_open(pid, 0), .mempool_code.end = UINTPTR_MAX};
    struct hg_address_range code = secondary->mempool_code;
    enum hg_certainty is_secondary =
        secondary->pidfd < 0 || pid == getpid() ? HG_CERTAINLY_NOT : hg_process_is_secondary(pid, &code);
    if (is_secondary != HG_CERTAINLY_NOT) {
        secondary->pid = pid;
        secondary->mempool_code = code;
        struct hg_strings command = hg_process_words(pid, "cmdline");
        secondary->reads = hg_reads_of(&command, programs, &secondary->rings);
        hg_strings_clear(&command);
    }
    /*
     * Unless the pid is certainly the socket's owner, it may belong to an unrelated process that never exits.
     * In that case only the socket is watched, which closes when its real owner leaves DPDK.
     */
    if (is_secondary != HG_CERTAINLY && secondary->pidfd >= 0) {
        close(secondary->pidfd);
        secondary->pidfd = -1;
    }
}

static struct sockaddr_un address_of(const struct hg_secondary *secondary)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", rte_eal_get_runtime_dir(),
             secondary->socket);
    return address;
}

bool hg_secondary_lives(const struct hg_secondary *secondary)
{
    if (!hg_process_exited(secondary->pidfd))
        return true;
    /*
     * The process has exited or cannot be followed, but it or a forked child may still use the buffers. If
     * so, its socket is still bound. Connecting tests that, and sends nothing.
     */
    struct sockaddr_un address = address_of(secondary);
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return true;
    int cause = connect(probe, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
    close(probe);
    /*
     * EACCES means that the socket is another user's. The primary's EAL cannot reply to such a socket either,
     * so its owner never finished attaching and holds no buffer.
     */
    return cause != ECONNREFUSED && cause != ENOENT && cause != EACCES;
}

void hg_secondary_close(struct hg_secondary *secondary)
{
    struct sockaddr_un address = address_of(secondary);
    if (!hg_secondary_lives(secondary))
        unlink(address.sun_path);
    if (secondary->pidfd >= 0)
        close(secondary->pidfd);
    hg_strings_clear(&secondary->rings);
    free(secondary->socket);
}
