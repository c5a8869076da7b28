/* Runs parts of the datapath on the test's own thread, with a private EAL. Any failure ends the program. */
#pragma once

#include "control/policy_builder.h"
#include "control/snapshot_builder.h"
#include "datapath/worker.h"
#include "frames.h"

#define HARNESS_BUFFERS 20000

/* The default table is that of a machine with this much memory. */
#define HARNESS_MEMORY (UINT64_C(16) << 30)

/* Starts the EAL the first time. */
struct hg_pools harness_pools(void);
unsigned harness_buffers_in_use(void);

struct rte_mbuf *harness_buffer(const uint8_t *bytes, uint32_t length);

/* A port whose queues are these rings. */
uint16_t harness_port(const char *name, unsigned slots, struct rte_ring **rx, struct rte_ring **tx);

struct harness {
    struct hg_worker worker;
    struct hg_config *config;
    struct hg_policy *policy;
    struct hg_snapshot *snapshot;
    struct hg_sensor sensors[HG_MAX_SENSORS];
    struct hg_sensor_state states[HG_MAX_SENSORS];
    struct hg_lcore_stats stats;
    uint8_t last_sensors[HG_MAX_GROUPS];
};

/* A daemon's worker. The options, between spaces, follow "-i 0"; its sensors only count. */
struct harness *harness_create(const char *options);
void harness_destroy(struct harness *harness);

/* Reads the rules again, and applies changes to the sensors' states. */
void harness_reload(struct harness *harness);

void harness_feed(struct harness *harness, const uint8_t *bytes, uint32_t length);
uint64_t harness_delivered(const struct harness *harness);

/* What the ledger of this group accounts for. */
uint64_t harness_accounted(const struct harness *harness, unsigned group);
