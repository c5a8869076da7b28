/* A thread that reads a sensor's ring and writes to a descriptor, so that no lcore waits for the kernel. */
#pragma once

#include <pthread.h>

#include "queue/shared_ring.h"

/* Writes up to 64 frames. Returns a mask with a bit set for each that failed, and leaves errno to say why. */
typedef uint64_t hg_write_fn(int descriptor, struct rte_mbuf *const frames[], unsigned count);

/* Part of a sensor. The next sensor in the same slot reuses it, and the counters are not reset. */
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

/*
 * Starts the sensor's thread, and creates its ring if it has none. It takes over the descriptor, even on
 * failure. Call it from the control thread. Returns 0 or -1.
 */
int hg_io_thread_start(struct hg_sensor *sensor, int descriptor, hg_write_fn *write, struct hg_error *error);

/* Asks the thread to end once the ring is empty, and returns whether it has. For the control thread. */
bool hg_io_thread_stop(struct hg_io_thread *io_thread);
