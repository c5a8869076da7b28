/* headgate-split: from a capture through the datapath to one file for each sensor. */
#pragma once

#include "config/config.h"

/*
 * Splits the captures on the main thread, and returns 0 or -1. If a capture is damaged, the frames before
 * the damage are still written and reported.
 */
int hg_split(const struct hg_config *config, struct hg_error *error);
