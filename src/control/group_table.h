/*
 * The groups of the sensor table: their places in the connection table, and their parts of the ledger, as
 * reloads add, remove and rearrange them. Callers hold the control lock.
 */
#pragma once

#include "control/sensor_table.h"

/* Makes the configuration's groups the present ones. Each continues the one that it names as its predecessor.
 */
void hg_groups_apply(struct hg_sensor_table *table, const struct hg_config *config);

/* Leaves what the sensor has counted so far with its group, and counts afresh for the one with this index. */
void hg_entry_join_group(struct hg_sensor_table *table, struct hg_sensor_entry *entry, unsigned group);

/* Returns what has been counted for the sensor in its present group. */
struct hg_sensor_stats hg_entry_stats_in_group(const struct hg_sensor_table *table,
                                               const struct hg_sensor_entry *entry);

/* Has the group's live connections spread by the hash, as the sensors that are awaited come up. */
void hg_group_respread(struct hg_sensor_table *table, unsigned group);

/* Has those connections move whose awaited sensor has come up. */
void hg_group_note_return(struct hg_sensor_table *table, unsigned group);

/* Notes the key that the group has in the next snapshot. */
void hg_group_note_key(struct hg_sensor_table *table, unsigned group, enum hg_key key);

/* What became of each group's frames. */
struct hg_group_sums {
    struct hg_sensor_stats sensors[HG_MAX_SENSORS]; /* by slot, as hg_entry_stats_in_group */
    /* Here delivered counts the present sensors, and "retired" the others and frames from before the group.
     */
    struct hg_sensor_stats groups[HG_REMOVED_GROUPS + 1];
};

/* Adds up the counts. At rest, each group's come to the frames that passed the top-level rules. */
void hg_groups_add_up(struct hg_sensor_table *table, struct hg_group_sums *sums);
