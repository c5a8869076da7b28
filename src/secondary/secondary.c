#include "secondary/secondary.h"

#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/error.h"
#include "secondary/mp_sockets.h"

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
    pid_t pid = hg_mp_socket_pid(socket);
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

bool hg_secondary_lives(const struct hg_secondary *secondary)
{
    /* If the process has exited or cannot be followed, it or a forked child may still use the buffers. */
    return !hg_process_exited(secondary->pidfd) || hg_mp_socket_state(secondary->socket) != HG_SOCKET_CLOSED;
}

void hg_secondary_close(struct hg_secondary *secondary)
{
    if (!hg_secondary_lives(secondary))
        hg_mp_socket_remove(secondary->socket);
    if (secondary->pidfd >= 0)
        close(secondary->pidfd);
    hg_strings_clear(&secondary->rings);
    free(secondary->socket);
}
