/* Ends what headgatectl run started once the primary has gone, since a ring's reader cannot follow to the
 * next. */
#pragma once

#include <sys/types.h>

/*
 * Marks this process and its future descendants in their environment, and starts a detached process that ends
 * them all after the primary has exited. With a primary of 0, which is one in another PID namespace, it only
 * marks.
 */
void hg_run_guard_start(pid_t primary);
