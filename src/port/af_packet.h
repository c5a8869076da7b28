/* Makes up for what DPDK's af_packet driver does that would lose frames without a count, or fail to start. */
#pragma once

#include <stdint.h>

/* How many frames the kernel has dropped because the driver's ring was full. One thread at a time. */
uint64_t hg_af_packet_overflows(unsigned interface);
