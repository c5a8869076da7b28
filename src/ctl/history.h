/* headgatectl history. */
#pragma once

#include "ctl/commands.h"

/* Reads the history's files itself, and asks the daemon at most where they are. Returns 0 or -1. */
int hg_ctl_history(struct hg_invocation *invocation, struct hg_error *error);
