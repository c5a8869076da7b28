/*
 * Tells the history what the control thread changes, and the lcores what to record. For the control thread,
 * which waits for a disk or a client only in hg_incidents_open and hg_incidents_stop.
 */
#pragma once

#include "control/control.h"

/* Follows the configuration's --history, and records the start. It needs the dataplane. Returns 0 or -1. */
int hg_incidents_open(struct hg_control *control, struct hg_error *error);

/* Begins to watch for loss. A snapshot must have been published. */
void hg_incidents_start(struct hg_control *control);

/* Once the lcores have stopped: records the last loss and the stop. The caller must not hold the lock. */
void hg_incidents_stop(struct hg_control *control, json_int_t stranded);

/* Returns what the lcores are to record, or NULL for nothing. Release it with free. */
struct hg_recording *hg_recording_create(struct hg_control *control);

/* Each of these records one event. fault is why the sensor is down, or NULL if it is up. */
void hg_record_sensor_state(const struct hg_control *control, const struct hg_sensor_entry *entry,
                            const char *fault);
void hg_record_drain(const struct hg_control *control, const struct hg_sensor_entry *entry);
void hg_record_failed_reload(const struct hg_control *control, const struct hg_error *error);

/* action is "add", "delete" or "expire". group is "" for all, and expiry is 0 unless it is added. */
void hg_record_shunt(const struct hg_control *control, const char *action, const struct hg_kept_tuple *ends,
                     const char *group, uint64_t expiry);

/* Call it when the new configuration is the present one, and before it is published. */
void hg_record_reload(struct hg_control *control, const struct hg_config *old_config,
                      const struct hg_policy *old_policy);

/*
 * Checks that a history file which is new in next can be used. running is NULL at the start. It opens the
 * file, so a reload calls it on its own thread. Returns 0 or -1.
 */
int hg_incidents_check(const struct hg_config *running, const struct hg_config *next, struct hg_error *error);
