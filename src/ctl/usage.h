/* headgatectl's command line. */
#pragma once

#include "ctl/commands.h"

/* Returns 0 or -1. After --help and --version, which it prints, there is no command to run. */
int hg_ctl_parse(int argc, char *argv[], struct hg_invocation *invocation, struct hg_error *error);
