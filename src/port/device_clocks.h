/* Maps the clocks by which NICs stamp frames to the wall clock. Only the control thread calls these. */
#pragma once

#include "port/port_table.h"

/*
 * Sets port->clock of each started input that stamps its frames by a clock that runs. The ports of one card
 * get the same. It takes a few milliseconds for each card, and the table must not move afterwards.
 */
void hg_device_clocks_start(struct hg_port_table *table);

/* Follows the clocks' drift. It may be called at any rate, and reads each clock about once a second. */
void hg_device_clocks_follow(struct hg_port_table *table);
