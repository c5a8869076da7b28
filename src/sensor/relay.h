/* A thread that reads a sensor's ring and writes to a descriptor, so that no lcore waits for the kernel. */
#pragma once

#include <pthread.h>

#include "sensor/sensor.h"

/* Returns a bit for each of the frames, at most 64, that it could not write, and leaves errno to say why. */
typedef uint64_t hg_write_fn(int descriptor, struct rte_mbuf *const frames[], unsigned count);

struct hg_relay {
    pthread_t thread;
    struct hg_shared_ring *ring;
    hg_write_fn *write;
    int descriptor;
    atomic_bool stopping;
    _Atomic uint64_t failed, failed_bytes; /* frames that the ring delivered and that were not written */
    atomic_int failure;                    /* errno of the last */
};

/* Takes over the descriptor. Returns 0 or -1. */
int hg_relay_start(struct hg_sensor *sensor, int descriptor, hg_write_fn *write, struct hg_error *error);

/* Asks the thread to end once the ring is empty. Returns whether it has; only then may the relay be freed. */
bool hg_relay_stop(struct hg_relay *relay);
