/*
 * A reader that gives up root, as tcpdump and Suricata do, could not reach the feed socket of the next
 * primary, and Debian's AppArmor profile keeps tcpdump from any. So headgatectl run leaves a process behind
 * that connects for it, and only to its own feeds.
 */
#pragma once

#include "base/error.h"

/*
 * Starts that process, and puts the ticket for it in this process's environment. It ends after this process
 * and the readers that descend from it. control is NULL for the default sockets. Returns 0 or -1.
 */
int hg_connector_start(const char *control, const char *sensors, struct hg_error *error);
