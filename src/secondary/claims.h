/*
 * A buffer that a reader has dequeued must not be reused while that reader might still look at it, and must
 * not be lost when the reader dies. No reader tells us what it holds, so it is worked out from outside.
 *
 * A ring's position is the number of frames dequeued from it so far. Each scan reads every position first,
 * and only then lists the secondary processes. A process that the scan does not find had not attached when
 * the positions were read, so it can hold no frame from before them. When a later scan finds it, those
 * positions become its holds_from. Every frame before the lowest holds_from of the living processes is in
 * no living process's hands, and the ring may reuse its buffer.
 *
 * Every doubt is resolved towards keeping a buffer: a process that cannot be identified may read any ring,
 * a stopped process is alive, and a scan that may have missed a process releases nothing.
 */
#pragma once

#include <bsd/sys/queue.h>

#include "secondary/secondary.h"
#include "sensor/sensor.h"

/* Whether one process reads one ring. */
enum hg_access {
    HG_CANNOT_READ,
    HG_MAY_READ, /* nothing rules it out */
    /* It reads ports, but has not created this port's mempool, so it holds none of its frames yet. */
    HG_HAS_NOT_TAKEN_PORT,
    HG_READS,
};

/* Which of one ring's frames one process may be holding. */
struct hg_claim {
    enum hg_access access;
    uint64_t holds_from; /* it can hold no frame from before this position */
};

struct hg_ring_reader {
    LIST_ENTRY(hg_ring_reader) link;
    struct hg_secondary process;
    bool has_runner;     /* headgatectl run started it, or an ancestor of it */
    bool took_all_ports; /* it reads ports, and has finished starting */
    struct hg_claim on_ring[HG_MAX_SENSORS];
};

struct hg_watched_ring {
    /* These never change. The configuration is a copy, since a reload overwrites the sensor's. */
    const struct hg_sensor *sensor;
    struct hg_sensor_config config;
    const struct hg_reader_program *port_program; /* the program that reads its port; NULL for a bare ring */

    /* Only the scanning thread uses these. */
    struct hg_port_pool pool; /* what that program has made there */
    uint64_t position;        /* at the last scan that listed every process */
    uint64_t next_position;   /* at the start of the running scan */
    uint64_t released_before;

    /* The scanning thread writes these. */
    atomic_bool has_reader;
    _Atomic pid_t reader; /* a process that is known to read it, until all is cleared after it; or 0 */
};

/* Which process may hold which frames. Only the scanning thread calls the functions below. */
struct hg_claims {
    struct hg_watched_ring rings[HG_MAX_SENSORS];
    unsigned ring_count; /* the control thread may have filled in further ones already */
    LIST_HEAD(, hg_ring_reader) readers;
};

/* Takes in the ring that follows the last one. */
void hg_claims_add_ring(struct hg_claims *claims);

/* Lists a process that a scan has just found. registered says, by ring, which its runner has asked for. */
void hg_claims_add_reader(struct hg_claims *claims, struct hg_ring_reader *reader, const bool registered[]);

/* Begins a scan by reading each ring's position and pool. The processes must be listed only after this. */
void hg_claims_begin_scan(struct hg_claims *claims);

/* Ends a scan that has listed every process: frees what only dead ones held, and notes each ring's reader. */
void hg_claims_end_scan(struct hg_claims *claims);
