/* What headgatectl attach says about feeds. */
#pragma once

#include <stdio.h>

#include "sensor/sensor_config.h"

/*
 * Writes how to run a reader on each of these feeds: in a shell, as a systemd unit and in Zeek's node.cfg.
 * control is the running primary's socket.
 */
void hg_write_feed_instructions(FILE *out, const struct hg_sensor_config *const feeds[], unsigned count,
                                const char *control);
