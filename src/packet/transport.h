/* Ports, payload and ICMP errors. The cursor is at the transport header. */
#pragma once

#include "packet/ip.h"

enum { HG_SCTP_SIZE = 12, HG_ICMP_SIZE = 8 };

HG_STEP void hg_read_transport(const struct hg_cursor *cursor, struct hg_tuple *tuple)
{
    uint8_t protocol = tuple->protocol;
    bool tcp = protocol == IPPROTO_TCP;
    bool has_ports = tcp | (protocol == IPPROTO_UDP);
    if ((has_ports || protocol == IPPROTO_SCTP || protocol == IPPROTO_UDPLITE) &&
        hg_has(cursor, HG_PORTS_SIZE))
        hg_read_ports(tuple, cursor->at, (uint8_t)(0xff * (tcp & hg_has(cursor, HG_TCP_FLAGS_AT + 1))));
}

HG_STEP uint32_t hg_transport_size(const struct hg_cursor *cursor, uint8_t protocol)
{
    switch (protocol) {
    case IPPROTO_TCP: {
        uint32_t size = hg_has(cursor, HG_TCP_FLAGS_AT) ? (cursor->at[12] >> 4) * 4U : 0;
        return size > HG_TCP_SIZE ? size : HG_TCP_SIZE;
    }
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
        return HG_UDP_SIZE;
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        return HG_ICMP_SIZE;
    case IPPROTO_SCTP:
        return HG_SCTP_SIZE;
    default:
        return 0;
    }
}

HG_STEP bool hg_is_icmp_error(const struct hg_cursor *cursor, uint8_t protocol)
{
    if (HG_LIKELY(protocol != IPPROTO_ICMP && protocol != IPPROTO_ICMPV6) || !hg_has(cursor, 1))
        return false;
    uint8_t type = cursor->at[0];
    /* Unreachable, too big, time exceeded, parameter problem; ICMPv4 has source quench and redirect too. */
    if (protocol == IPPROTO_ICMPV6)
        return type >= 1 && type <= 4;
    return (type >= 3 && type <= 5) || type == 11 || type == 12;
}

/* Moves to the packet that an error quotes. Returns false if its IP header cannot be read. */
HG_STEP bool hg_open_quote(struct hg_cursor *cursor)
{
    if (!hg_skip(cursor, HG_ICMP_SIZE))
        return false;
    cursor->macs = NULL;
    cursor->type = hg_type_by_version(cursor);
    return hg_ip_header_at(cursor);
}
