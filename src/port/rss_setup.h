/*
 * Makes a NIC put each frame on the queue of the lcore that owns it. For that it must hash the addresses
 * alone, with the symmetric key. Only the control thread calls these functions.
 */
#pragma once

#include "port/port.h"

/* Returns whether RSS can keep both directions of a connection on one of the port's queues. */
bool hg_rss_is_usable(const struct hg_port *port);

/* Returns how many buckets the planned port can tell apart. */
unsigned hg_rss_buckets(const struct hg_port *port);

/* Adds RSS to the configuration of a port that is planned to use it. */
void hg_rss_configure(const struct hg_port *port, struct rte_eth_conf *conf);

/*
 * Does what needs a started port, and records the outcome in port->rss. It cannot fail, because whatever the
 * NIC refuses only makes more frames change lcores.
 */
void hg_rss_finish(struct hg_port *port);
