/*
 * The sensors, by slot. One that a reload removes keeps its slot and its counts until the slot is needed.
 * Only the control thread changes the table; other threads read it under the control lock.
 */
#pragma once

#include "balance/health.h"
#include "config/config.h"
#include "control/feed_reserve.h"
#include "datapath/dataplane.h"
#include "sensor/sensor.h"
#include "wire/path.h"

/* Stands for all the groups that reloads have removed. */
#define HG_REMOVED_GROUPS HG_MAX_GROUPS

/* What is kept about a group. It follows the group when a reload renames or moves it. */
struct hg_group_entry {
    struct hg_group_history history;
    enum hg_key key; /* in the last snapshot */

    uint64_t unreachable_at; /* when every sensor was last seen to have a fault */
    bool is_down;            /* no sensor was up at the last check */
    bool has_failed_over;    /* connections have left a sensor since they were last spread */

    struct hg_sensor_stats past; /* of sensors that have left it, or whose slots have been used again */
    uint64_t rule_drops_before;  /* that its column had counted when it was added */
    int64_t passed_before;       /* frames that came before it was added */
};

struct hg_sensor_entry {
    struct hg_sensor sensor;
    bool removed, draining;
    bool retired; /* removed long enough ago that no frame is still on its way to it */
    uint64_t removed_at;
    struct hg_health health;
    bool is_new;   /* it was just opened, and its health is not known yet */
    bool on_trial; /* an agent that a reload added, until it is up or has shown a fault */
    bool awaited;  /* it has not worked since the start, or since its whole group was down */
    struct hg_sensor_stats baseline; /* what the slot had counted before this sensor */
    /* The group in whose ledger it counts. Unlike config.group, this is still valid once it is removed. */
    unsigned group;
    struct hg_sensor_stats before_group; /* what it had counted when it joined that group */

    struct hg_path path; /* to an agent */
    uint8_t probed_key;  /* the key in its last probe */
};

struct hg_sensor_table {
    struct hg_dataplane *dataplane;
    unsigned slots;
    /* A queue may hold full_depth buffers, or only depth while unread rings hold more than their quota. */
    unsigned full_depth, depth;
    struct hg_sensor_entry entries[HG_MAX_SENSORS];
    struct hg_feed_reserve feed_reserve; /* empty except while a reload is swapped in */
    uint64_t past_lost;                  /* after delivery: in reused slots, and in closed feed queues */

    unsigned group_count;
    struct hg_group_entry groups[HG_REMOVED_GROUPS + 1]; /* in the configuration's order */
    uint32_t epoch;
    uint64_t published; /* the token of the latest snapshot */
    bool unsettled;     /* frames that were on their way during a reload may be in the wrong group's ledger */
};

#define HG_FOR_EACH_SENSOR(entry, table)                                                                     \
    for (__typeof__ (&(table)->entries[0])(entry) = (table)->entries;                                        \
         (entry) < (table)->entries + (table)->slots; (entry)++)

/* Makes the configuration's groups and sensors the present ones, or fails and leaves those as they were. */
int hg_sensor_table_apply(struct hg_sensor_table *table, const struct hg_config *config,
                          struct hg_error *error);

/*
 * A ring that nobody reads keeps its buffers, even after a reload has removed it or lowered its quota. This
 * lowers the depth of the other queues to make up for that, so that the inputs do not run out of buffers.
 * Returns whether depth changed.
 */
bool hg_sensor_table_update_depth(struct hg_sensor_table *table);

/* Closes sensors that were removed before this time. Returns whether all the removed are closed. */
bool hg_sensor_table_retire(struct hg_sensor_table *table, uint64_t removed_before);

/* Removes them all, and waits a little for files to be written. Returns false if one is stuck. */
bool hg_sensor_table_close(struct hg_sensor_table *table);

/* The present sensors with this name, identity or family. Returns their number, or 0 with an error. */
unsigned hg_sensor_table_find(struct hg_sensor_table *table, const char *name,
                              struct hg_sensor_entry *found[HG_MAX_SENSORS], struct hg_error *error);

/* Returns what has been counted for this sensor since it got its slot. */
struct hg_sensor_stats hg_entry_stats(const struct hg_sensor_table *table,
                                      const struct hg_sensor_entry *entry);

/* Returns how many frames wait for a local sensor's reader. */
uint64_t hg_entry_queued(const struct hg_sensor_entry *entry);

/*
 * Returns how many frames wait for a reader that is down, here or behind the agent. They are lost unless it
 * returns, and hg_entry_loss does not include them.
 */
uint64_t hg_entry_stranded(const struct hg_sensor_entry *entry);

/* Returns how many of the frames that count as delivered to this sensor did not get to a reader. */
struct hg_path_loss hg_entry_loss(const struct hg_sensor_table *table, const struct hg_sensor_entry *entry);

/* Returns the sum of that loss over the sensors that reloads have removed. */
uint64_t hg_sensor_table_retired_loss(const struct hg_sensor_table *table);

static inline const struct hg_sensor_ops *hg_entry_ops(const struct hg_sensor_entry *entry)
{
    return hg_sensor_ops(entry->sensor.config.kind);
}

static inline bool hg_entry_has_ring(const struct hg_sensor_entry *entry)
{
    return hg_sensor_has_ring(entry->sensor.config.kind);
}

/* A removed agent is probed until it is retired, so that it confirms its last frames or is found dead. */
static inline bool hg_entry_is_probed(const struct hg_sensor_entry *entry)
{
    return !entry->retired && entry->sensor.config.kind == HG_SENSOR_AGENT && entry->sensor.config.health;
}

/* Returns "up", "down" or "draining". */
const char *hg_entry_state(const struct hg_sensor_entry *entry);
