#include "ctl/run_guard.h"

#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/text.h"
#include "secondary/run.h"

/* A reader has this long to write out what it holds, as in the packaged units. */
#define KILL_AFTER (20 * HG_SECOND)
enum { DESCENDANT_POLL_MS = 1000, EXIT_POLL_US = 200000 };

static bool is_marked(const char *environment_file, const char *mark)
{
    FILE *file = fopen(environment_file, "re");
    if (!file)
        return false;
    char *entry = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getdelim(&entry, &size, '\0', file) > 0)
        found = strcmp(entry, mark) == 0;
    free(entry);
    fclose(file);
    return found;
}

static bool has_exited(int pidfd)
{
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) == 1;
}

/* Signals the command and its marked descendants, each once, and returns whether there were any. */
static bool signal_all(pid_t command, int command_fd, const char *mark, int number)
{
    bool any = !has_exited(command_fd) && pidfd_send_signal(command_fd, number, NULL, 0) == 0;
    glob_t files;
    size_t count = glob("/proc/[0-9]*/environ", GLOB_NOSORT, NULL, &files) == 0 ? files.gl_pathc : 0;
    for (size_t i = 0; i < count; i++) {
        pid_t pid = (pid_t)strtol(files.gl_pathv[i] + strlen("/proc/"), NULL, 10);
        if (pid != command && is_marked(files.gl_pathv[i], mark))
            any |= kill(pid, number) == 0;
    }
    globfree(&files);
    return any;
}

static void guard(int primary_fd, pid_t command, int command_fd, const char *mark)
{
    struct pollfd exits[] = {{.fd = primary_fd, .events = POLLIN}, {.fd = command_fd, .events = POLLIN}};
    while (poll(exits, 2, -1) < 0)
        continue;
    /* A command that has daemonized lives on in a descendant. */
    while (!has_exited(primary_fd) && signal_all(command, command_fd, mark, 0))
        poll(exits, 1, DESCENDANT_POLL_MS);
    if (!has_exited(primary_fd))
        return;

    signal_all(command, command_fd, mark, SIGTERM);
    signal_all(command, command_fd, mark, SIGCONT);
    for (uint64_t deadline = hg_monotonic_now() + KILL_AFTER; signal_all(command, command_fd, mark, 0);
         usleep(EXIT_POLL_US)) {
        if (hg_monotonic_now() > deadline) {
            signal_all(command, command_fd, mark, SIGKILL);
            return;
        }
    }
}

/* Forks twice, so that the command has no child that it does not know of. */
static void start_detached(int primary_fd, pid_t command, int command_fd, const char *mark)
{
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    if (setsid() >= 0 && fork() == 0) {
        /* Whoever reads the command's output must not wait for this process. */
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
        guard(primary_fd, command, command_fd, mark);
    }
    _exit(0);
}

void hg_run_guard_start(pid_t primary)
{
    /* The time tells this run from a later one with the same pid. */
    pid_t command = getpid();
    char *mark = hg_format(HG_RUN_VARIABLE "=%d.%" PRIu64, command, hg_monotonic_now());
    setenv(HG_RUN_VARIABLE, mark + sizeof HG_RUN_VARIABLE, 1);
    /* A pidfd closes at exec. */
    int primary_fd = primary ? pidfd_open(primary, 0) : -1, command_fd = pidfd_open(command, 0);
    if (primary_fd >= 0 && command_fd >= 0)
        start_detached(primary_fd, command, command_fd, mark);
    free(mark);
}
