/* Holds back DPDK's log while it starts, so that a failure can be reported in one line. */
#pragma once

#include <stdbool.h>

/* Takes over DPDK's log stream. Call it before rte_eal_init. With verbose, nothing is held back. */
void hg_eal_log_hold(bool verbose);

/* Sends DPDK's log to stderr from now on: only its errors, unless hg_eal_log_hold was given verbose. */
void hg_eal_log_release(void);

/* Returns the first error that DPDK logged while it started, or fallback if it logged none. */
const char *hg_eal_first_error(const char *fallback);
