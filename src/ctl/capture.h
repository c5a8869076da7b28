/* headgatectl capture. */
#pragma once

#include "ctl/commands.h"

/* Writes live frames as pcapng until a signal, the count, or the daemon's end. Returns 0 or -1. */
int hg_ctl_capture(struct hg_invocation *invocation, struct hg_error *error);
