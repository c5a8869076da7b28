/* Parts of the engine on the test's own thread, with a private EAL. Ends the program if it cannot. */
#pragma once

#include "engine/worker.h"
#include "frames.h"

#define RIG_BUFFERS 20000

/* Starts the EAL the first time. */
struct hg_pools rig_pools(void);
unsigned rig_buffers_in_use(void);

struct rte_mbuf *rig_buffer(const uint8_t *bytes, uint32_t length);

/* A port whose queues are these rings. */
uint16_t rig_port(const char *name, unsigned slots, struct rte_ring **rx, struct rte_ring **tx);

struct rig {
    struct hg_worker worker;
    struct hg_config *config;
    struct hg_policy *policy;
    struct hg_snapshot *snapshot;
    struct hg_sensor sensors[HG_MAX_SENSORS];
    struct hg_seat seats[HG_MAX_SENSORS];
    struct hg_tally tallies[HG_MAX_SENSORS];
    uint8_t last_sensors[HG_MAX_GROUPS];
};

/* A daemon's worker. The options, between spaces, follow "-i 0"; its sensors only count. */
struct rig *rig_create(const char *options);
void rig_destroy(struct rig *rig);

/* Reads the rules again, and takes up changes to the seats. */
void rig_reload(struct rig *rig);

void rig_feed(struct rig *rig, const uint8_t *bytes, uint32_t length);
uint64_t rig_delivered(const struct rig *rig);

/* What the ledger of this group accounts for. */
uint64_t rig_accounted(const struct rig *rig, unsigned group);
