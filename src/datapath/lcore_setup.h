/* Sets each forwarding lcore up for its role. Only the control thread calls these functions. */
#pragma once

#include "datapath/dataplane.h"

/* Creates the state and the rings of every lcore. The ports must have started. Returns 0 or -1. */
int hg_lcores_create(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                     struct hg_error *error);

/* Makes an output's ring for control frames. A reload's thread may call it too. Returns 0 or -1. */
int hg_create_urgent_ring(struct hg_port *port, struct hg_error *error);

/*
 * Tells an lcore how to reach an output of the dataplane. It may be running, if no snapshot uses the port
 * yet.
 */
void hg_assign_output(struct hg_lcore *lcore, const struct hg_port *port);

/* Frees the lcores' state, even after a failed hg_lcores_create. They must not be running. */
void hg_lcores_destroy(struct hg_dataplane *dataplane);
