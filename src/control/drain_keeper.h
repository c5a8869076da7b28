/*
 * Keeps the connections of draining sensors over a restart, in a file beside the state file. For the control
 * thread. Every function but the first accepts a control without a keeper.
 */
#pragma once

#include "control/control.h"

/* At the start, once the drains have been restored: reads the connections that those sensors had. */
void hg_drain_keeper_open(struct hg_control *control);

/*
 * Saves the connections in the background when a drain has begun or ended, and now and then while it lasts.
 * Call it at each tick, with the control lock. Returns whether the snapshot must be published anew.
 */
bool hg_drain_keeper_watch(struct hg_control *control);

/* Fills in the lists that are still in force, which last until the keeper is closed. Returns their number. */
unsigned hg_drain_keeper_view(const struct hg_control *control, struct hg_inherited *lists[HG_MAX_SENSORS]);

/*
 * Returns how many of the sensor's connections from before the restart have neither had a packet since nor
 * timed out. Any thread may call it under the control lock.
 */
uint64_t hg_drain_keeper_unseen(const struct hg_control *control, unsigned slot);

/* Saves once more, and frees the keeper. The lcores must have stopped, and the caller must not hold the lock.
 */
void hg_drain_keeper_close(struct hg_control *control);
