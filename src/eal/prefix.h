/* Checks the files that the DPDK processes of one --file-prefix share. */
#pragma once

#include "eal/plan.h"

#define HG_PRIMARY_NEEDS_HUGEPAGES                                                                           \
    "start the primary on hugepages, without --no-huge, --in-memory or --huge-unlink"

/*
 * Returns -1 if a primary would collide with another process or lacks a runtime directory or hugepages, or if
 * a secondary has no primary to attach to. Otherwise returns 0. It makes a primary's runtime directory.
 */
int hg_eal_check_file_prefix(const struct hg_eal_plan *plan, struct hg_error *error);
