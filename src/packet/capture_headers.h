/*
 * Link headers of varying length that captures have. Each function passes one and sets the type of what
 * follows, or returns false.
 */
#pragma once

#include "packet/cursor.h"

/* PPP or Cisco HDLC, since captures of a serial line call either by the other's name. */
bool hg_skip_serial(struct hg_cursor *cursor);

bool hg_skip_nflog(struct hg_cursor *cursor);
bool hg_skip_ppi(struct hg_cursor *cursor);
bool hg_skip_radiotap(struct hg_cursor *cursor);
