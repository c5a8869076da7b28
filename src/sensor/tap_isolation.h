/* Keeps a tap's mirrored traffic and the host's own network stack apart. */
#pragma once

#include "base/error.h"

/*
 * Makes the kernel discard every frame from the interface once the capturing sockets have it, and send
 * nothing of its own there. Call it before the interface is up. Returns 0 or -1.
 */
int hg_isolate_from_host(const char *name, unsigned index, struct hg_error *error);
