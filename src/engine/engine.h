/* The live engine: ports, buffers and forwarding lcores. Only the control thread calls these. */
#pragma once

#include <pthread.h>

#include "engine/lcore.h"

struct hg_engine {
    struct hg_crew crew;
    struct hg_secret secret;

    unsigned port_count, input_count; /* the inputs come first */
    struct hg_port ports[HG_MAX_PORTS];

    unsigned pool_count;
    struct hg_pools pools[RTE_MAX_NUMA_NODES]; /* for each node that has an input */
    int pool_sockets[RTE_MAX_NUMA_NODES];
    unsigned buffers_for_queues; /* in each of them, once everything else has what it needs */

    struct rte_ring *probes; /* that an agent has received */
    pthread_t stand_in;      /* forwards, when the main lcore is the only one */
    bool running, uses_stand_in;
};

/* After the EAL has started. Sets everything up and starts the ports. Returns NULL on error. */
struct hg_engine *hg_engine_create(const struct hg_config *config, struct hg_error *error);

/* The port that the user calls so, among those in use; NULL if there is none. */
struct hg_port *hg_engine_port(struct hg_engine *engine, const char *name);

/* How many frames each queue may hold with these sensors. Returns 0 if there are too few buffers. */
unsigned hg_engine_depth(const struct hg_engine *engine, const struct hg_config *config,
                         struct hg_error *error);

/* The one that it replaces may be freed once hg_engine_has_passed the token. */
uint64_t hg_engine_publish(struct hg_engine *engine, const struct hg_snapshot *snapshot);
bool hg_engine_has_passed(struct hg_engine *engine, uint64_t token);

/* Needs a snapshot. Returns 0 or -1. */
int hg_engine_start(struct hg_engine *engine, struct hg_error *error);

/* Stops receiving, lets what is inside reach the sensors, and ends the lcores. Returns false if one is stuck.
 */
bool hg_engine_stop(struct hg_engine *engine);

void hg_engine_destroy(struct hg_engine *engine);

static inline uint64_t hg_engine_now(const struct hg_engine *engine)
{
    return hg_clock_now(engine->crew.clock);
}

/* The sum over the lcores. */
struct hg_tally hg_engine_tally(const struct hg_engine *engine, unsigned slot);
