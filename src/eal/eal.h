/* Starts DPDK. The functions return 0 or -1; a failure gives one message, with the cause and the cure. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/*
 * Starts the EAL with the user's flags. Only the PCI devices that the flags allow, or that stand by their
 * address among ports, are probed.
 */
int hg_eal_start(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                 struct hg_error *error);

/* Starts an EAL that needs no root, hugepages, device or file, and leaves the thread's CPUs as they were. */
int hg_eal_start_private(size_t heap_bytes, struct hg_error *error);

/* Finds a port by its number or its device's name. */
int hg_eal_find_port(const char *name, unsigned short *port, struct hg_error *error);
