/* Decides which sensors are up. For the control thread, which holds the control lock. */
#pragma once

#include "control/control.h"

/* Gives the sensors that were just opened their first state, before any frame is sent to them. */
void hg_check_new_sensors(struct hg_control *control);

/* Checks every sensor once. Returns whether the lcores need a new snapshot. */
bool hg_watch_sensors(struct hg_control *control, uint64_t now);

/* Whether an agent that a reload added has had no time yet to show whether it works. */
bool hg_sensors_on_trial(const struct hg_control *control);

/* Whether some sensor is up, and each group that is not optional has one that is. */
bool hg_groups_are_read(const struct hg_control *control);
