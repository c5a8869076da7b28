/* The loss of the kernel interface beneath a net_tap or net_af_xdp input. One thread at a time. */
#pragma once

#include "port/port.h"

/*
 * Counts from now on, in port->counters.beneath. Returns 0, or -1 if the interface receives on queues that
 * the port does not read, since nothing would count those frames.
 */
int hg_beneath_start(struct hg_port *port, struct hg_error *error);

uint64_t hg_beneath_missed(struct hg_beneath *beneath);

/* Frees its argument, which may be NULL. */
void hg_beneath_stop(struct hg_beneath *beneath);
