/* Ends what headgatectl run started when the primary exits, since a ring's reader cannot use the next. */
#pragma once

#include <sys/types.h>

/*
 * Marks this process and its future descendants in their environment, and starts a detached process that ends
 * them all after the primary has exited. With a primary of 0, which is one in another PID namespace, it only
 * marks.
 */
void hg_run_guard_start(pid_t primary);
