/* The daemon's side of health: probes out of the output ports, and the agents' answers. */
#pragma once

#include "control/control.h"

/* Reads the answers, and sends the next round if it is due. Returns whether an MTU changed. */
bool hg_probe(struct hg_control *control, uint64_t now);

/* Probes the agents that were just added, so that they learn the key and count from the first frame. */
void hg_probe_newcomers(struct hg_control *control);
