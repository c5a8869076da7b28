/* 802.11 data frames that are not encrypted. */
#pragma once

#include "packet/cursor.h"

/*
 * Passes the header, and leaves the cursor at the payload of the frame or of its first aggregated subframe.
 * The receiver and the transmitter then count as its MAC addresses. Returns false for any other frame.
 */
bool hg_skip_wireless(struct hg_cursor *cursor);

/* Whether the frame is an aggregate in which more may follow the first packet, if only in a later fragment.
 */
bool hg_wireless_may_hold_several(struct hg_cursor cursor);

/*
 * For a frame that hg_skip_wireless accepts, gives the destination and source that it has on Ethernet.
 * Returns false if it aggregates several frames.
 */
bool hg_wireless_as_ethernet(struct hg_cursor cursor, uint8_t macs[2 * HG_MAC]);
