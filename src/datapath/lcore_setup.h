/* Sets each forwarding lcore up for its role. Only the control thread calls these functions. */
#pragma once

#include "datapath/dataplane.h"

/* Creates the state and the rings of every lcore. The ports must have started. Returns 0 or -1. */
int hg_lcores_create(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                     struct hg_error *error);

/* Frees the lcores' state, even after a failed hg_lcores_create. They must not be running. */
void hg_lcores_destroy(struct hg_dataplane *dataplane);
