/*
 * bench-crossing CPU CPU prints how many nanoseconds a cache line takes from one CPU to the other. On a
 * virtual machine that changes severalfold with where the host runs them. It takes about a millisecond, at
 * real-time priority, so it can run beside the program that is being measured.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <headgate/limits.h>

#include "base/clock.h"

#define CROSSINGS 10000

static _Alignas(64) atomic_uint turn;

static void move_to(const char *cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(strtoul(cpu, NULL, 10), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) ||
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}))
        err(HG_FAILED, "cannot take CPU %s", cpu);
}

/* Takes every other turn. Returns the time from its second turn on, when both threads are running. */
static uint64_t take_turns(unsigned first)
{
    uint64_t start = 0;
    for (unsigned mine = first; mine <= first + 2 + CROSSINGS; mine += 2) {
        while (atomic_load_explicit(&turn, memory_order_acquire) != mine)
            continue;
        atomic_store_explicit(&turn, mine + 1, memory_order_release);
        if (mine == first + 2)
            start = hg_monotonic_now();
    }
    return hg_monotonic_now() - start;
}

static pthread_barrier_t both_have_moved;

static void *answer(void *cpu)
{
    move_to(cpu);
    pthread_barrier_wait(&both_have_moved);
    take_turns(1);
    return NULL;
}

int main(int argc, char *argv[])
{
    pthread_t other;
    if (argc != 3 || atoi(argv[1]) == atoi(argv[2])) /* NOLINT(cert-err34-c) */
        errx(HG_BAD_USAGE, "give the numbers of two CPUs");
    if (pthread_barrier_init(&both_have_moved, NULL, 2) || pthread_create(&other, NULL, answer, argv[2]))
        errx(HG_FAILED, "cannot start a thread");
    move_to(argv[1]);
    pthread_barrier_wait(&both_have_moved);
    printf("%.1f\n", (double)take_turns(0) / CROSSINGS);
    return pthread_join(other, NULL);
}
