/*
 * A ring's runner is the last "headgatectl run" process that registered for it. Rings are known here by their
 * index. Any thread may call these functions.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include <headgate/limits.h>

struct hg_runners {
    pthread_mutex_t lock; /* never held across anything slow */
    struct hg_runner {
        pid_t pid; /* 0 if the ring has had no runner */
        int pidfd;
    } of_ring[HG_MAX_SENSORS];
};

/* Closes the descriptors. No other thread may use the runners any more. */
void hg_runners_close(struct hg_runners *runners);

/* Makes the process the ring's runner. Returns 0, or -1 with errno set. */
int hg_runners_set(struct hg_runners *runners, unsigned ring, pid_t pid);

/* Returns the ring's runner if that is alive, and else 0. */
pid_t hg_runners_living(struct hg_runners *runners, unsigned ring);

/*
 * Returns whether a runner started this process, and marks that runner's rings in registered. It reads /proc,
 * which can block.
 */
bool hg_runners_find(struct hg_runners *runners, pid_t pid, bool registered[HG_MAX_SENSORS]);
