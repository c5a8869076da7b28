/* Counts the frames that a NIC with a kernel driver had no room for or refused, which no socket ever saw. */
#pragma once

#include <stdint.h>

/*
 * Counts from now on, for whichever interface has this name. It reads the driver's statistics in a thread of
 * its own, since that can block. The name and the socket, which may be of any kind, must outlive the result.
 */
struct hg_overruns *hg_overruns_start(const char *name, int socket);

/* Any thread. */
uint64_t hg_overruns_total(const struct hg_overruns *overruns);

/* Ends the thread and frees its argument, which may be NULL. */
void hg_overruns_stop(struct hg_overruns *overruns);

/* Returns the MTU of an interface that is a NIC, which refuses longer frames, or else 0. Any thread. */
unsigned hg_nic_mtu(const char *name);
