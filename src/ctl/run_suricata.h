/* What `headgatectl run` checks before it starts Suricata on a ring. */
#pragma once

#include "base/error.h"

/*
 * Returns -1 if the command is Suricata's and a file that it is to --include cannot be read, or else 0.
 * Suricata would go on without the file, as a DPDK primary that probes every PCI device.
 */
int hg_check_suricata_includes(char *const command[], struct hg_error *error);
