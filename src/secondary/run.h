/* What headgatectl run and the primary agree on. Needs no DPDK. */
#pragma once

/* Holds the registered pid. It leads back from a reader that has left its parent by daemonizing. */
#define HG_RUN_VARIABLE "HEADGATE_RUN_PID"
