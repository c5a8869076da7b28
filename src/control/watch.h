/* The control thread's round: sensors' health, links, lcores, and what has waited for its time. */
#pragma once

#include "control/control.h"

#define HG_WATCH_INTERVAL_MS 10

void hg_watch(struct hg_control *control);
