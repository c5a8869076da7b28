/*
 * Starts DPDK. Each function returns 0, or -1 with one message that gives the cause and the cure.
 * A process starts the EAL once, on its main thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/*
 * Starts the EAL with the user's flags. A PCI device is probed only if the flags allow it or its address is
 * among ports.
 */
int hg_eal_start(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                 struct hg_error *error);

/*
 * The same for a primary process whose memory no other process needs to map. If no PCI device or flag asks
 * for hugepages, and fewer than heap_bytes of them are free, it runs on ordinary memory.
 */
int hg_eal_start_on_any_memory(char *const flags[], size_t flag_count, char *const ports[], size_t port_count,
                               size_t heap_bytes, struct hg_error *error);

/* Returns whether that start found too few hugepages, so that no reader can attach. Any thread. */
bool hg_eal_chose_ordinary_memory(void);

/* Starts an EAL that needs no root, hugepages, device or file, and leaves the thread's CPUs as they were. */
int hg_eal_start_private(size_t heap_bytes, struct hg_error *error);

/* Finds a port of the running EAL by its number or its name. The error lists the ports that exist. */
int hg_eal_find_port(const char *name, unsigned short *port, struct hg_error *error);

/* The same, but it also takes the name of a kernel interface, for which each call makes a new port. */
int hg_eal_take_port(const char *name, unsigned short *port, struct hg_error *error);
