/* Sets the forwarding lcores up for their part in the plan. */
#pragma once

#include "datapath/dataplane.h"

/* Once the ports have started. Returns 0 or -1. */
int hg_lcores_create(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                     struct hg_error *error);
void hg_lcores_destroy(struct hg_dataplane *dataplane);
