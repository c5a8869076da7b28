/* Puts a reloaded configuration into effect, all of it or none. For the control thread, under the lock. */
#pragma once

#include "control/control.h"

/*
 * Opens what next needs, and closes what only the running configuration did. The caller then makes next the
 * running one, and publishes. Returns 0, or -1 with nothing changed.
 */
int hg_switch_over(struct hg_control *control, const struct hg_config *next, struct hg_error *error);
