/* Makes one packet of the pieces of a datagram. */
#pragma once

#include "packet/packet.h"

/*
 * whole holds the frame of a first fragment, followed by the other pieces, up to length bytes. Rewrites its
 * headers so that the parser finds an unfragmented packet. Checksums are left wrong, so the headers are only
 * fit to be removed. level is the outermost, as parsed in first, the frame that whole began as.
 */
void hg_mark_joined(uint8_t *whole, uint32_t length, const uint8_t *first, const struct hg_fragment *level);
