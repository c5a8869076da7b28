/* A daemon or an agent whose ports are rings, with no socket, and whose lcores are never started. */
#pragma once

#include "control/control.h"

/* Starts the EAL. Ports 0 and 1 exist; *sent gets what leaves port 0. */
struct hg_control *fuzz_service(enum hg_program program, const char *yaml, struct rte_ring **sent);
