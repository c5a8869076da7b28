/* Ports, payload and ICMP errors. The cursor is at the transport header. */
#pragma once

#include "packet/ip.h"
#include "packet/parse.h"

enum { HG_SCTP_SIZE = 12, HG_ICMP_SIZE = 8 };

/* TCP or UDP with a whole header, and no tunnel's port. It tells them apart without a branch. */
HG_STEP bool hg_is_plain_transport(const struct hg_parser *parser, const struct hg_cursor *cursor,
                                   uint8_t protocol)
{
    return cursor->end - cursor->at >= hg_plain_protocols.header_size[protocol] &&
           !hg_may_be_udp_tunnel(parser, hg_load32(cursor->at), protocol);
}

/* The tuple with its ports and TCP's flags, as far as it has them and they can be read. */
HG_STEP struct hg_tuple hg_with_ports(const struct hg_cursor *cursor, struct hg_tuple tuple)
{
    uint8_t protocol = tuple.protocol;
    if (hg_protocol_has_ports(protocol) && hg_has(cursor, HG_PORTS_SIZE))
        hg_read_ports(&tuple, cursor->at,
                      hg_has(cursor, HG_TCP_FLAGS_AT + 1) ? hg_plain_protocols.flags_mask[protocol] : 0);
    return tuple;
}

/* For TCP and UDP. */
HG_STEP bool hg_exceeds_header(const struct hg_cursor *cursor, uint8_t protocol)
{
    return hg_declared(cursor) > hg_transport_size(cursor->at, protocol);
}

HG_STEP bool hg_has_payload(const struct hg_cursor *cursor, uint8_t protocol)
{
    switch (protocol) {
    case IPPROTO_TCP:
        return hg_has(cursor, HG_TCP_SIZE_AT + 1) ? hg_exceeds_header(cursor, IPPROTO_TCP)
                                                  : hg_declared(cursor) > HG_TCP_SIZE;
    case IPPROTO_UDP:
    case IPPROTO_UDPLITE:
        return hg_declared(cursor) > HG_UDP_SIZE;
    case IPPROTO_ICMP:
    case IPPROTO_ICMPV6:
        return hg_declared(cursor) > HG_ICMP_SIZE;
    case IPPROTO_SCTP:
        return hg_declared(cursor) > HG_SCTP_SIZE;
    default:
        return hg_declared(cursor) > 0;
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
