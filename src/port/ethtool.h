/* What only ethtool tells of a kernel interface: some drivers' counts of overruns, and its queues. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hg_driver_overruns {
    uint64_t count; /* 0 for a driver that has them in its standard statistics */
    /* They are in the standard rx_dropped, which other drivers also raise for frames that a socket got. */
    bool in_rx_dropped;
};

/*
 * Reads those of the interface with this name, through any socket. Returns false if it cannot. It may wait
 * for the NIC's firmware, and for whoever is changing any interface.
 */
bool hg_read_driver_overruns(int socket, const char *name, struct hg_driver_overruns *overruns);

/* Returns how many queues the interface receives on, or 0 if its driver does not say. */
unsigned hg_read_rx_queue_count(int socket, const char *name);
