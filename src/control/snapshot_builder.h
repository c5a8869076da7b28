/* Builds the lcores' snapshot from the configuration and the sensors' present state. */
#pragma once

#include "config/config.h"
#include "datapath/dataplane.h"
#include "sensor/sensor.h"
#include "wire/key_settings.h"

/* A sensor as one snapshot has it. */
struct hg_sensor_state {
    const struct hg_sensor *sensor;
    bool removed, down, draining;
    bool awaited; /* connections that are spread afresh are to move to it once it is up */
    unsigned mtu;
};

struct hg_snapshot_parts {
    const struct hg_config *config;
    const struct hg_policy *policy;
    const struct hg_key_settings *adopted; /* for what the configuration leaves open; may be NULL */
    enum hg_link link;
    const struct hg_sensor_state *states;     /* by slot */
    const struct hg_group_history *histories; /* by group; NULL if nothing ever changes */
    uint32_t epoch;
    unsigned slots, depth;
    struct hg_shunts *shunts;       /* taken over */
    struct hg_recording *recording; /* taken over; may be NULL */
};

/* Returns a new snapshot. To be published, it needs a sensor that is not removed in every group. */
struct hg_snapshot *hg_snapshot_create(const struct hg_snapshot_parts *parts);

/*
 * Reserves what the workers will need under the snapshots of this configuration and policy, so that
 * publishing one cannot fail. A reload calls it on its own thread. Returns 0 or -1.
 */
int hg_prepare_workers(const struct hg_dataplane *dataplane, const struct hg_config *config,
                       const struct hg_policy *policy, struct hg_error *error);

/* Returns the key that a group has, given what an agent has adopted, which may be NULL. */
enum hg_key hg_key_of_group(const struct hg_group_config *config, const struct hg_key_settings *adopted);

/* Frees a snapshot that no lcore uses any more. It may be NULL. */
void hg_snapshot_free(struct hg_snapshot *snapshot);
