/* The periodic work of the control thread: health of sensors, links and lcores, reloads and clean-up. */
#pragma once

#include "control/control.h"

#define HG_WATCH_INTERVAL_MS 10

/* Does one round of that work under the control lock. Call it every HG_WATCH_INTERVAL_MS. */
void hg_watch(struct hg_control *control);
