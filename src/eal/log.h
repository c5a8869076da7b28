/* Keeps what DPDK says while it starts, and turns a failure into one message. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* rte_eal_init without its chatter, unless verbose. From then on DPDK's errors go to stderr. */
int hg_eal_init_quietly(int count, char *const arguments[], bool verbose, struct hg_error *error);

/* The first error that DPDK logged while it started, or NULL. */
const char *hg_eal_first_error(void);
