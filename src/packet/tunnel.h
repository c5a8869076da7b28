/*
 * Tunnels over IP. Each hg_open_ function takes a cursor at the tunnel's header and moves it to the payload.
 * It returns HG_NO_TUNNEL, or the least evidence that the payload must show for the packet to count as a
 * tunnel. Of the tunnels over UDP, only those that the fast path knows are here; udp_tunnels.c has the table.
 */
#pragma once

#include "packet/evidence.h"
#include "packet/link.h"

#define HG_NO_TUNNEL HG_SEEN_NOTHING

/* An IP protocol number leaves no doubt, so any header that can be read will do. */
#define HG_ANY_HEADER HG_SEEN_GARBLED

enum { HG_GRE_SIZE = 4, HG_VXLAN_SIZE = 8, HG_GENEVE_SIZE = 8, HG_GTP_SIZE = 8 };

#define HG_VXLAN_PORT 4789

/* A flag in the fourth byte of CAPWAP's header. */
#define HG_CAPWAP_FRAGMENT 0x80

enum hg_gre_flag {
    HG_GRE_CHECKSUM = 0x8000,
    HG_GRE_ROUTING = 0x4000,
    HG_GRE_KEY = 0x2000,
    HG_GRE_SEQUENCE = 0x1000,
    HG_GRE_ACKNOWLEDGMENT = 0x0080, /* in version 1, which is PPTP's */
    HG_GRE_VERSION = 0x0007,
};

/* Types II and III, which call themselves versions 1 and 2. */
HG_STEP bool hg_skip_erspan(struct hg_cursor *cursor)
{
    const uint8_t *header = cursor->at;
    cursor->type = HG_TYPE_ETHERNET;
    if (!hg_skip(cursor, 8))
        return false;
    if (header[0] >> 4 == 1)
        return true;
    if (header[0] >> 4 != 2 || !hg_skip(cursor, 4))
        return false;
    bool has_subheader = header[11] & 1, carries_ip = (header[10] >> 2 & 0x1f) == 2;
    if (has_subheader && !hg_skip(cursor, 8))
        return false;
    if (carries_ip)
        cursor->type = hg_type_by_version(cursor);
    return true;
}

/* RFC 1701's source route: entries that give their length, up to an empty one. */
HG_STEP bool hg_skip_gre_route(struct hg_cursor *cursor)
{
    while (hg_skip(cursor, 4)) {
        uint8_t length = cursor->at[-1];
        if (!length)
            return true;
        if (!hg_skip(cursor, length))
            break;
    }
    return false;
}

HG_STEP bool hg_skip_gre_fields(struct hg_cursor *cursor, uint16_t flags)
{
    unsigned version = flags & HG_GRE_VERSION;
    uint32_t fields = !!(flags & (HG_GRE_CHECKSUM | HG_GRE_ROUTING)) + !!(flags & HG_GRE_KEY) +
                      !!(flags & HG_GRE_SEQUENCE) + (version == 1 && (flags & HG_GRE_ACKNOWLEDGMENT));
    return version <= 1 && hg_skip(cursor, 4 * fields) &&
           (!(flags & HG_GRE_ROUTING) || hg_skip_gre_route(cursor));
}

/* Aruba numbers an access point's tunnels by their GRE protocol, in steps of 16. */
HG_STEP bool hg_is_aruba(uint32_t type)
{
    return type >= 0x8200 && type <= 0x83f0 && type % 16 == 0;
}

HG_STEP enum hg_evidence hg_open_gre(struct hg_cursor *cursor)
{
    if (!hg_skip_typed(cursor, HG_GRE_SIZE))
        return HG_NO_TUNNEL;
    uint16_t flags = hg_be16(cursor->at - HG_GRE_SIZE);
    if (flags && !hg_skip_gre_fields(cursor, flags))
        return HG_NO_TUNNEL;
    if (cursor->type == HG_TYPE_ERSPAN && !(flags & HG_GRE_SEQUENCE))
        cursor->type = HG_TYPE_ETHERNET; /* type I has no header */
    else if ((cursor->type == HG_TYPE_ERSPAN || cursor->type == HG_TYPE_ERSPAN3) && !hg_skip_erspan(cursor))
        return HG_NO_TUNNEL;
    else if (HG_UNLIKELY(hg_is_aruba(cursor->type)))
        cursor->type = HG_TYPE_ARUBA;
    return HG_ANY_HEADER;
}

/*
 * Any program may use a tunnel's UDP port, so a tunnel must prove itself by IP of a length that fits. Only a
 * header with every reserved bit clear, between the usual ports, is believed about other frames.
 */
HG_STEP enum hg_evidence hg_udp_evidence_needed(bool standard_header)
{
    return standard_header ? HG_SEEN_FRAME : HG_SEEN_VALID_IP;
}

HG_STEP enum hg_evidence hg_open_vxlan(struct hg_cursor *cursor, bool usual_ports)
{
    const uint8_t *header = cursor->at;
    if (!hg_skip(cursor, HG_VXLAN_SIZE) || !(header[0] & 0x08))
        return HG_NO_TUNNEL;
    cursor->type = HG_TYPE_ETHERNET;
    return hg_udp_evidence_needed(usual_ports && hg_load32(header) == htobe32(0x08000000) && !header[7]);
}

HG_STEP enum hg_evidence hg_open_geneve(struct hg_cursor *cursor, bool usual_ports)
{
    const uint8_t *header = cursor->at;
    /* The first byte is a version of 0, and the length of the options. */
    if (!hg_skip(cursor, HG_GENEVE_SIZE) || header[0] >> 6 || !hg_skip(cursor, header[0] * 4U))
        return HG_NO_TUNNEL;
    cursor->type = hg_be16(header + 2);
    return hg_udp_evidence_needed(usual_ports && cursor->type == HG_TYPE_ETHERNET && !(header[1] & 0x3f) &&
                                  !header[7]);
}

/* Each extension begins with its length in words, and ends in the type of the next. */
HG_STEP bool hg_skip_gtp_extensions(struct hg_cursor *cursor)
{
    while (cursor->at[-1])
        if (!hg_has(cursor, 1) || !cursor->at[0] || !hg_skip(cursor, cursor->at[0] * 4U))
            return false;
    return true;
}

HG_STEP enum hg_evidence hg_open_gtp(struct hg_cursor *cursor, bool usual_ports)
{
    (void)usual_ports;
    const uint8_t *header = cursor->at;
    /* Version 1, not GTP', and the message that carries a user's packet. */
    if (!hg_skip(cursor, HG_GTP_SIZE) || (hg_be16(header) & 0xf0ff) != 0x30ff ||
        hg_be16(header + 2) > hg_declared(cursor))
        return HG_NO_TUNNEL;
    hg_narrow(cursor, hg_be16(header + 2));
    bool has_options = header[0] & 0x07, has_extensions = header[0] & 0x04;
    if ((has_options && !hg_skip(cursor, 4)) || (has_extensions && !hg_skip_gtp_extensions(cursor)))
        return HG_NO_TUNNEL;
    cursor->type = hg_type_by_version(cursor);
    return hg_udp_evidence_needed(false);
}

/* For the tunnels that have an IP protocol of their own. The cursor is behind the IP header. */
HG_STEP enum hg_evidence hg_open_ip_tunnel(struct hg_cursor *cursor, uint8_t protocol)
{
    cursor->macs = NULL;
    if (protocol == IPPROTO_GRE)
        return hg_open_gre(cursor);
    cursor->type = protocol == IPPROTO_IPIP   ? HG_TYPE_IPV4
                   : protocol == IPPROTO_IPV6 ? HG_TYPE_IPV6
                   : protocol == IPPROTO_MPLS ? HG_TYPE_MPLS
                                              : HG_TYPE_NONE;
    return cursor->type == HG_TYPE_NONE ? HG_NO_TUNNEL : HG_ANY_HEADER;
}

/* Whether what an opener has moved the cursor to gives the evidence that it asked for. */
HG_STEP bool hg_payload_confirms_tunnel(struct hg_cursor inside, enum hg_evidence needed)
{
    hg_cross_link(&inside, NULL);
    enum hg_evidence seen = hg_payload_evidence(&inside);
    /* An Ethernet frame may be padded, and its EtherType makes up for the inexact length. */
    if (needed == HG_SEEN_EXACT && inside.macs)
        needed = HG_SEEN_VALID_IP;
    return seen >= needed;
}
