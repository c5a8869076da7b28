/* What a port has lost, from whichever counters its driver keeps that in. One thread at a time. */
#pragma once

#include "port/port.h"

/* Looks up the driver's own counters of loss, once the port has started. */
void hg_port_find_counters(struct hg_port *port);

/* Reads the port's RX counters. While the driver cannot read them, it returns the last that it could. */
struct hg_port_counts hg_port_read_counts(struct hg_port *port);
