/* The clients of headgatectl capture. For the control thread. */
#pragma once

#include "control/control.h"

/* Starts a capture, which then has the client's socket. Its context is the struct hg_control. */
hg_command_fn hg_command_capture;

/* Fills in the captures that the lcores are to serve, and the sensors that each of them wants. */
void hg_captures_fill_in(struct hg_control *control, struct hg_recording *recording);

/* Lets new captures begin, and clears away those that have ended. The caller holds the lock. */
void hg_captures_advance(struct hg_control *control);

/* Ends them all, once the lcores have stopped. */
void hg_captures_close(struct hg_control *control);
