/* Sensors as users write them: KIND:TARGET[,PARAMETER=VALUE]... */
#pragma once

#include "config/config.h"

/*
 * Appends the one or more sensors that text stands for, after the outputs have been read. A capture's path is
 * taken as relative to file, unless that is NULL. It leaves their group at 0. Returns 0 or -1.
 */
int hg_add_sensors(struct hg_config *config, const char *text, const char *file, struct hg_error *error);
