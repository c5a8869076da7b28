/* A thread that reads a sensor's ring and writes to a descriptor, so that no lcore waits for the kernel. */
#pragma once

#include <pthread.h>

#include "queue/shared_ring.h"

/* Returns a bit for each of the frames, at most 64, that it could not write, and leaves errno to say why. */
typedef uint64_t hg_write_fn(int descriptor, struct rte_mbuf *const frames[], unsigned count);

/* Part of a sensor, and used again by whichever has its slot next. The counts go on. */
struct hg_io_thread {
    pthread_t thread;
    struct hg_shared_ring *ring;
    hg_write_fn *write;
    int descriptor;
    bool running;
    atomic_bool stopping;
    _Atomic uint64_t written, written_bytes, failed;
    atomic_int failure; /* errno of the last that failed */
};

struct hg_sensor;

/* Gives the sensor a ring if it has none, and takes over the descriptor. Returns 0 or -1. */
int hg_io_thread_start(struct hg_sensor *sensor, int descriptor, hg_write_fn *write, struct hg_error *error);

/* Asks the thread to end once the ring is empty. Returns whether it has. */
bool hg_io_thread_stop(struct hg_io_thread *io_thread);
