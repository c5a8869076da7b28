/* What headgatectl run and the primary agree on. Needs no DPDK. */
#pragma once

/*
 * headgatectl run puts its pid, a dot and a time in this environment variable. The primary can then tell
 * which run started a reader, even after the reader has daemonized.
 */
#define HG_RUN_VARIABLE "HEADGATE_RUN_PID"
