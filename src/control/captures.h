/* The clients of headgatectl capture. For the control thread. */
#pragma once

#include "control/control.h"

/* Starts a capture, which then has the client's socket. Its context is the struct hg_control. */
hg_command_fn hg_command_capture;

/* Fills in the captures that the lcores are to serve, and returns their number. */
unsigned hg_live_captures(const struct hg_control *control,
                          const struct hg_live_capture *captures[HG_MAX_LIVE_CAPTURES]);

/* Lets new captures begin, and clears away those that have ended. The caller holds the lock. */
void hg_captures_advance(struct hg_control *control);

/* Ends them all, once the lcores have stopped. */
void hg_captures_close(struct hg_control *control);
