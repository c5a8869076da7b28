/*
 * Shares the buffers out so that every queue can fill up at once without starving the inputs. Only the
 * control thread calls these functions, except that a reload's thread may check a port and ask for its pools.
 */
#pragma once

#include "datapath/dataplane.h"

/* Makes the pools, once the ports are planned. Returns 0 or -1. */
int hg_budget_create_pools(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                           struct hg_error *error);

/* Sets buffers_for_queues, once the ports have taken theirs. */
void hg_budget_subtract_port_buffers(struct hg_dataplane *dataplane);

/* Refuses an output that is planned after the start, if its descriptors would leave the queues too little. */
int hg_budget_check_port(const struct hg_dataplane *dataplane, const struct hg_port *port,
                         struct hg_error *error);

/* Takes what such an output keeps in its descriptors away from the queues. */
void hg_budget_add_port(struct hg_dataplane *dataplane, const struct hg_port *port);

/* Returns the pools on that NUMA node, or the first pools if it has none. */
struct hg_pools hg_budget_pools_near(const struct hg_dataplane *dataplane, int socket);

/* Returns how many frames each queue may hold, or 0 with an error if there are too few buffers. */
unsigned hg_budget_queue_depth(const struct hg_dataplane *dataplane, unsigned sensor_rings,
                               struct hg_error *error);
