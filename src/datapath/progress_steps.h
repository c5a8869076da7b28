/* The fast path of the sequencer, for the segments of known connections that come in their turn. */
#pragma once

#include "datapath/progress_table.h"

/*
 * Records the segments of a set as passed, from the lowest on, and stops at the first that is anything but
 * the usual next step of its connection. Returns the set from that one on.
 */
uint64_t hg_take_usual_steps(const struct hg_progress_table *table, const struct hg_segments *segments,
                             uint64_t set);
