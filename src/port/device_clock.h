/* Maps the clock by which a NIC stamps frames to the wall clock. Only the control thread calls these. */
#pragma once

#include "port/port_table.h"

/*
 * Returns whether there are several inputs, all on one card. Only then can their frames be merged by their
 * stamps, which is worth the slower RX path that stamping takes.
 */
bool hg_inputs_share_a_card(const struct hg_port_table *table);

/*
 * Sets port->clock of the started inputs, if they all stamp their frames and the card's clock runs. That
 * takes a few milliseconds, and the table must not move afterwards.
 */
void hg_device_clock_start(struct hg_port_table *table);

/* Follows the clock's drift. It may be called at any rate, and reads the clock about once a second. */
void hg_device_clock_follow(struct hg_port_table *table);
