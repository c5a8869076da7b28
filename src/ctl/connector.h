/*
 * A reader that gives up root, as tcpdump and Suricata do, could not reach the feed socket of the next
 * primary. So headgatectl run leaves a process behind that connects for it, and only to its own feeds.
 */
#pragma once

#include "base/error.h"

/*
 * Starts that process, and names its socket in this process's environment. It ends when the last holder of
 * the socket does. control is NULL for the default sockets. Returns 0 or -1.
 */
int hg_connector_start(const char *control, const char *sensors, struct hg_error *error);
