/* What the wire target and its seeds agree on. */
#pragma once

#include <stdint.h>

#define FUZZ_SESSION 1
#define FUZZ_PORT_MTU 9000

static const uint8_t fuzz_agent_mac[6] = {2, 0, 0, 0, 0, 1};
