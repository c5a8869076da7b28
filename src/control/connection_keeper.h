/*
 * Keeps connections with their sensors over a restart, in a file beside the state file. For the control
 * thread. Every function but the first accepts a control without a keeper.
 */
#pragma once

#include "control/control.h"

/* At the start, once the drains have been restored: reads the connections that the sensors had. */
void hg_connection_keeper_open(struct hg_control *control);

/*
 * Saves the connections in the background after placement has changed, and now and then while any of them
 * lasts. Call it at each tick, with the control lock. Returns whether the snapshot must be published anew.
 */
bool hg_connection_keeper_watch(struct hg_control *control);

/* Fills in the tables that are still in force, the newest first. Returns their number. */
unsigned hg_connection_keeper_view(const struct hg_control *control,
                                   struct hg_inherited *tables[HG_MOST_INHERITED]);

/*
 * Returns how many of the sensor's connections from before the restart have neither had a packet since nor
 * timed out. Any thread may call it under the control lock.
 */
uint64_t hg_connection_keeper_unseen(const struct hg_control *control, unsigned slot);

/* Saves once more, and frees the keeper. The lcores must have stopped. Call it without the lock. */
void hg_connection_keeper_close(struct hg_control *control);
