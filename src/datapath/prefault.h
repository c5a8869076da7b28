/*
 * The kernel takes up to a millisecond to provide a hugepage, and a worker that moves into a larger
 * connection table touches all its pages at once. Its inputs would overflow meanwhile. So a thread asks for
 * them before.
 */
#pragma once

#include "datapath/dataplane.h"

/* Starts the thread, which ends once the phase is HG_STOPPED. Returns 0 or an error number. */
int hg_prefault_start(struct hg_dataplane *dataplane);
