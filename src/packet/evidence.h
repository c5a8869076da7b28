/*
 * A UDP port or an MPLS label does not say for sure what follows it. These functions rate how well the bytes
 * support a guess.
 */
#pragma once

#include "packet/ip.h"

/* Weakest first. */
enum hg_evidence {
    HG_SEEN_NOTHING,
    HG_SEEN_GARBLED,    /* an Ethernet header that announces IP, and then none */
    HG_SEEN_FRAME,      /* an Ethernet header, and then something that cannot be checked */
    HG_SEEN_BAD_LENGTH, /* an IP header whose length does not fit, as when a mirror session truncates */
    HG_SEEN_VALID_IP,   /* an IP header whose length fits */
    HG_SEEN_EXACT,      /* IP that ends where its surroundings do, or ARP */
};

HG_STEP enum hg_evidence hg_non_ip_evidence(const struct hg_cursor *cursor)
{
    if (!cursor->macs)
        return HG_SEEN_NOTHING;
    if (cursor->type == HG_TYPE_ARP && hg_has(cursor, 6) && memcmp(cursor->at, "\0\1\x08\0\6\4", 6) == 0)
        return HG_SEEN_EXACT;
    uint32_t needed = cursor->type == HG_TYPE_IPV4 ? HG_IPV4_SIZE : HG_IPV6_SIZE;
    bool cut = !hg_has(cursor, needed) && hg_declared(cursor) >= needed;
    return hg_is_ip(cursor->type) && !cut ? HG_SEEN_GARBLED : HG_SEEN_FRAME;
}

/* Rates the payload at the cursor, which must already be past the link headers. */
HG_STEP enum hg_evidence hg_payload_evidence(const struct hg_cursor *cursor)
{
    if (HG_UNLIKELY(!hg_ip_header_at(cursor)))
        return hg_non_ip_evidence(cursor);
    uint32_t length = hg_ip_length(cursor);
    if (HG_LIKELY(length == hg_readable(cursor)) || length == hg_declared(cursor))
        return HG_SEEN_EXACT;
    bool holds_header = cursor->type == HG_TYPE_IPV6 || length >= hg_ipv4_header_size(cursor->at);
    return !length || (holds_header && length < hg_declared(cursor)) ? HG_SEEN_VALID_IP : HG_SEEN_BAD_LENGTH;
}
