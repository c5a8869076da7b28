#include "secondary/runners.h"

#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "secondary/process.h"
#include "secondary/run.h"

void hg_runners_close(struct hg_runners *runners)
{
    for (unsigned ring = 0; ring < HG_MAX_SENSORS; ring++)
        if (runners->of_ring[ring].pid)
            close(runners->of_ring[ring].pidfd);
}

int hg_runners_set(struct hg_runners *runners, unsigned ring, pid_t pid)
{
    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0)
        return -1;
    pthread_mutex_lock(&runners->lock);
    if (runners->of_ring[ring].pid)
        close(runners->of_ring[ring].pidfd);
    runners->of_ring[ring] = (struct hg_runner){pid, pidfd};
    pthread_mutex_unlock(&runners->lock);
    return 0;
}

pid_t hg_runners_living(struct hg_runners *runners, unsigned ring)
{
    pthread_mutex_lock(&runners->lock);
    struct hg_runner runner = runners->of_ring[ring];
    bool lives = runner.pid && !hg_process_exited(runner.pidfd);
    pthread_mutex_unlock(&runners->lock);
    return lives ? runner.pid : 0;
}

/* Marks the rings of which the process is the runner, and returns whether there are any. */
static bool mark_rings(struct hg_runners *runners, pid_t pid, bool must_be_alive, bool marks[HG_MAX_SENSORS])
{
    bool any = false;
    pthread_mutex_lock(&runners->lock);
    for (unsigned ring = 0; ring < HG_MAX_SENSORS; ring++) {
        const struct hg_runner *runner = &runners->of_ring[ring];
        marks[ring] = pid && runner->pid == pid && !(must_be_alive && hg_process_exited(runner->pidfd));
        any |= marks[ring];
    }
    pthread_mutex_unlock(&runners->lock);
    return any;
}

static pid_t runner_in_environment(pid_t pid)
{
    struct hg_strings environment = hg_process_words(pid, "environ");
    pid_t runner = 0;
    for (size_t i = 0; i < environment.count; i++)
        if (strncmp(environment.items[i], HG_RUN_VARIABLE "=", sizeof HG_RUN_VARIABLE) == 0)
            runner = (pid_t)strtol(environment.items[i] + sizeof HG_RUN_VARIABLE, NULL, 10);
    hg_strings_clear(&environment);
    return runner;
}

bool hg_runners_find(struct hg_runners *runners, pid_t pid, bool registered[HG_MAX_SENSORS])
{
    for (pid_t ancestor = pid; ancestor; ancestor = hg_process_parent(ancestor))
        if (mark_rings(runners, ancestor, true, registered))
            return true;
    /* A process that has daemonized is no longer its runner's descendant. */
    return mark_rings(runners, runner_in_environment(pid), false, registered);
}
