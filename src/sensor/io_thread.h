/* A thread that reads a sensor's ring and writes to a descriptor, so that no lcore waits for the kernel. */
#pragma once

#include <pthread.h>

#include "queue/shared_ring.h"

struct hg_sensor;

/* A call of the kernel costs a file system as much as copying a hundred short frames. */
#define HG_WRITE_BATCH HG_MOST_BORROWED

/* What the thread does for one kind of sensor. */
struct hg_io_writer {
    /* Writes up to a batch, and stops at the first frame that fails. Returns its index, with errno set. */
    unsigned (*write)(struct hg_sensor *sensor, struct rte_mbuf *const frames[], unsigned count);
    bool fails_whole_batch;                 /* the frames after one that fails need not be tried */
    void (*tidy)(struct hg_sensor *sensor); /* if not NULL, is called before each look at the ring */
};

/* Part of a sensor. The next sensor in the same slot reuses it, and the counters are not reset. */
struct hg_io_thread {
    pthread_t thread;
    const struct hg_io_writer *writer;
    int descriptor; /* or -1; the thread closes it at its end */
    bool running;
    atomic_bool stopping;
    _Atomic uint64_t written, written_bytes, failed;
    atomic_int failure;                 /* errno of the last that failed */
    uint64_t written_seen, failed_seen; /* at the last hg_io_thread_fault */
};

/*
 * Starts the sensor's thread, and creates its ring if it has none. It takes over the descriptor, even on
 * failure. Call it from the control thread. Returns 0 or -1.
 */
int hg_io_thread_start(struct hg_sensor *sensor, int descriptor, const struct hg_io_writer *writer,
                       struct hg_error *error);

/* Asks the thread to end once the ring is empty, and returns whether it has. For the control thread. */
bool hg_io_thread_stop(struct hg_io_thread *io_thread);

/* The fault function of a sensor that has such a thread: writing fails, or does not advance. */
const char *hg_io_thread_fault(struct hg_sensor *sensor, uint64_t now);
