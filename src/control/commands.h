/* What headgatectl can ask for. The context is the struct hg_control. */
#pragma once

#include "serve/server.h"

extern const struct hg_command hg_commands[];
