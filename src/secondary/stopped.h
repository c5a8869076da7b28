/*
 * Keeps a stopped secondary process from holding up the others. Its own thread looks for such processes, and
 * takes none of DPDK's locks, since a stopped process may hold any of them.
 */
#pragma once

#include <jansson.h>

/* Starts the thread. Call it once, after the EAL has started. */
void hg_stopped_readers_start(void);

/* Ends the thread, if it runs. */
void hg_stopped_readers_end(void);

/* Returns a new list with a {"pid", "program"} for each stopped process. It is quick, on any thread. */
json_t *hg_stopped_readers(void);
