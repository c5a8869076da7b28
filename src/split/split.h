/* headgate-split: from a capture through the engine to one file for each sensor. */
#pragma once

#include "config/config.h"

/* Returns 0 or -1. Where the capture ends badly, what came before is written and reported all the same. */
int hg_split(const struct hg_config *config, struct hg_error *error);
