/* Decides which groups there are, and which sensors each has. The functions return 0 or -1. */
#pragma once

#include "config/settings.h"

/* Appends a group that has the settings of common, and over them those that the file gives at origin. */
int hg_add_group(const struct hg_settings *settings, const char *name, int origin,
                 const struct hg_group_config *common, struct hg_config *config, struct hg_error *error);

/* Reads every sensor, and forms the groups: first those that only sensors name, then those of the file. */
int hg_read_sensors_and_groups(const struct hg_settings *settings, const struct hg_group_config *common,
                               struct hg_config *config, struct hg_error *error);
