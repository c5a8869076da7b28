/* The ports, buffers and forwarding lcores of a daemon or an agent. Only the control thread calls these. */
#pragma once

#include <pthread.h>

#include <rte_rcu_qsbr.h>

#include "datapath/dataplane_conf.h"
#include "datapath/lcore_stats.h"
#include "datapath/roles.h"
#include "datapath/slot_queues.h"
#include "datapath/snapshot.h"
#include "datapath/steering.h"
#include "datapath/tsc_clock.h"

enum hg_phase { HG_RUNNING, HG_DRAINING, HG_STOPPED };

/* How one forwarding lcore looks from outside the datapath. */
struct hg_lcore_info {
    unsigned id;       /* the EAL's */
    atomic_bool spins; /* when it is idle, instead of sleeping */
    const struct hg_lcore_stats *stats;
};

struct hg_dataplane {
    /* Of all that the lcores read here, only these two and whether they spin change once they run. */
    _Atomic(const struct hg_snapshot *) snapshot;
    _Atomic enum hg_phase phase;

    struct rte_rcu_qsbr *rcu; /* tells when no lcore uses an old snapshot any more */
    struct hg_clock clock;
    struct hg_roles roles;
    unsigned reading_lcores; /* all the RX lcores, or only the first if the inputs cannot be spread alike */
    struct hg_rss_spread spread;
    struct hg_steering steering;
    struct hg_secret secret;

    /* By the lcore's index. A ring is NULL if no other lcore sends there. */
    struct hg_lcore *lcores[RTE_MAX_LCORE];
    struct hg_lcore_info lcore_info[RTE_MAX_LCORE];
    struct rte_ring *inboxes[RTE_MAX_LCORE];     /* frames to classify */
    struct rte_ring *outboxes[RTE_MAX_LCORE];    /* tagged frames to send */
    struct rte_ring *stray_rings[RTE_MAX_LCORE]; /* frames to put in order */

    struct hg_slot_lock slot_locks[HG_MAX_SENSORS]; /* in parallel mode */

    struct hg_port_table ports;
    struct rte_ring *probes; /* that an agent has received, for its control thread */

    unsigned pool_count;
    struct hg_pools pools[RTE_MAX_NUMA_NODES]; /* for each node that has an input */
    int pool_sockets[RTE_MAX_NUMA_NODES];
    unsigned buffers_for_queues; /* in each of them, once everything else has what it needs */

    pthread_t forwarding_thread; /* forwards when the main lcore, which runs control, is the only one */
    pthread_t prefault_thread;
    bool running, uses_forwarding_thread, prefaults;
};

/* Makes the pools and lcores, and starts the ports. Needs the EAL. Returns NULL on error. */
struct hg_dataplane *hg_dataplane_create(const struct hg_dataplane_conf *conf, struct hg_error *error);

/* Closes the ports and frees the dataplane. The lcores must not be running. */
void hg_dataplane_destroy(struct hg_dataplane *dataplane);

/* Plans and starts a further output while the lcores run. Any thread may call it. Returns 0 or -1. */
int hg_dataplane_start_port(const struct hg_dataplane *dataplane, struct hg_port *port,
                            struct hg_error *error);

/* Takes over the started outputs that ports has beyond the dataplane's own. A later snapshot may use them. */
void hg_dataplane_add_ports(struct hg_dataplane *dataplane, const struct hg_port_table *ports);

/* Calls hg_reserve_side_tables for every worker. The lcores may be running. Returns 0 or -1. */
int hg_dataplane_reserve_side_tables(const struct hg_dataplane *dataplane, const struct hg_snapshot *snapshot,
                                     struct hg_error *error);

/* Sets what the lcores do without traffic. They may be running. */
void hg_dataplane_set_idle(struct hg_dataplane *dataplane, enum hg_idle idle);

/* Launches the lcores. A snapshot must have been published. Returns 0 or -1. */
int hg_dataplane_start(struct hg_dataplane *dataplane, struct hg_error *error);

/* Stops receiving, lets the frames inside reach their sensors, and ends the lcores. False if one is stuck. */
bool hg_dataplane_stop(struct hg_dataplane *dataplane);

/* Makes the lcores use this snapshot, and returns an RCU token for hg_dataplane_has_passed. */
uint64_t hg_dataplane_publish(struct hg_dataplane *dataplane, const struct hg_snapshot *snapshot);

/* Returns whether the snapshot that was replaced at this token may be freed. It does not wait. */
bool hg_dataplane_has_passed(struct hg_dataplane *dataplane, uint64_t token);

/* Whether the two legs of a connection could arrive at different lcores, which then hand over strays. */
static inline bool hg_dataplane_has_strays(const struct hg_dataplane *dataplane)
{
    const struct hg_port_table *ports = &dataplane->ports;
    return dataplane->reading_lcores > 1 && ports->input_count > 1 && ports->all[0].use == HG_PORT_MIRROR;
}

static inline uint64_t hg_dataplane_now(const struct hg_dataplane *dataplane)
{
    return hg_clock_now(dataplane->clock);
}

/* The counts of the sensor in this slot, summed over the lcores. */
struct hg_sensor_stats hg_dataplane_sensor_stats(const struct hg_dataplane *dataplane, unsigned slot);
