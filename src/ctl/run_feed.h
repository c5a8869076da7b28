/* What headgatectl run does before it becomes the reader of a feed. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether the sensors or the command speak of a feed. That is all there is to go by while no primary runs. */
bool hg_names_a_feed(const char *sensors, char *const command[]);

/*
 * Prepares this process to execute program as the reader of the sensors, as the user if that is not NULL.
 * control is NULL for the default sockets. Returns 0 or -1.
 */
int hg_prepare_feed_reader(const char *control, const char *sensors, const char *user, const char *program,
                           struct hg_error *error);
