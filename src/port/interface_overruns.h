/* Counts the frames that a NIC with a kernel driver had no room for or refused, which no socket ever saw. */
#pragma once

#include <stdint.h>

/* It starts as all zeros. */
struct hg_overruns {
    uint64_t total;
    uint64_t last; /* the driver's count at the last update */
    int index;     /* of the interface that it was read from; 0 if there was none */
};

/*
 * Adds to total what the driver has counted since the last call. The first call for an interface only notes
 * where its count stands. For the control thread.
 */
void hg_overruns_update(struct hg_overruns *overruns, const char *name, int index);

/* Returns the MTU of an interface that is a NIC, which refuses longer frames, or else 0. Any thread. */
unsigned hg_nic_mtu(const char *name);
