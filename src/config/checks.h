/* What options must satisfy together. */
#pragma once

#include "config/settings.h"

/* For a daemon or an agent: ports, lcores, the control socket and the EAL flags. Returns 0 or -1. */
int hg_check_live(const struct hg_config *config, const struct hg_settings *settings, struct hg_error *error);
