/* The body of hg_parse_plain. Include parse.h instead. */
#pragma once

#include "packet/fields.h"

/* By IP protocol, so that one comparison both picks out TCP and UDP and checks their length. */
struct hg_plain_protocols {
    int32_t header_size[256]; /* more than any packet holds, for the other protocols */
    uint8_t flags_mask[256];
};

extern const struct hg_plain_protocols hg_plain_protocols __attribute__((visibility("hidden")));

/* The size of a TCP or UDP header, with its options. */
HG_STEP uint32_t hg_transport_size(const uint8_t *transport, uint8_t protocol)
{
    uint8_t mask = hg_plain_protocols.flags_mask[protocol];
    uint32_t least = (uint32_t)hg_plain_protocols.header_size[protocol];
    uint32_t tcp_size = (transport[HG_TCP_SIZE_AT & mask] & mask & 0xf0U) >> 2;
    return tcp_size > least ? tcp_size : least;
}

/* The ports are tested first, because a branch on the protocol would often be mispredicted. */
HG_STEP bool hg_may_be_udp_tunnel(const struct hg_parser *parser, uint32_t ports, uint8_t protocol)
{
    return HG_UNLIKELY(hg_has_tunnel_port(&parser->tunnel_ports, ports)) && protocol == IPPROTO_UDP;
}

/* room is how many bytes the transport header may take. */
HG_STEP bool hg_plain_transport(const struct hg_parser *parser, struct hg_tuple found,
                                const uint8_t *transport, int32_t room, struct hg_tuple *tuple)
{
    if (HG_UNLIKELY(room < hg_plain_protocols.header_size[found.protocol]))
        return false;
    hg_read_ports(&found, transport, hg_plain_protocols.flags_mask[found.protocol]);
    *tuple = found;
    return !hg_may_be_udp_tunnel(parser, found.ports, found.protocol);
}

/* The EtherType, the version and a header length that leaves no room for options, in one comparison. */
HG_STEP bool hg_plain_is_ipv4(const uint8_t *ip)
{
    return (hg_load32(ip - 2) & htobe32(0xffffff00)) == htobe32(HG_TYPE_IPV4 << 16 | 0x4500);
}

HG_STEP bool hg_plain_is_ipv6(const uint8_t *ip)
{
    return (hg_load32(ip - 2) & htobe32(0xfffff000)) == htobe32((uint32_t)HG_TYPE_IPV6 << 16 | 0x6000);
}

HG_STEP bool hg_plain_ipv4(const struct hg_parser *parser, const uint8_t *ip, struct hg_tuple *tuple)
{
    return HG_LIKELY(!hg_ipv4_is_fragment(ip)) &&
           hg_plain_transport(parser, hg_ipv4_tuple(ip), ip + HG_IPV4_SIZE,
                              (int32_t)hg_ipv4_length(ip) - HG_IPV4_SIZE, tuple);
}

HG_STEP bool hg_plain_ipv6(const struct hg_parser *parser, const uint8_t *ip, const uint8_t *end,
                           struct hg_tuple *tuple)
{
    int32_t declared = (int32_t)hg_ipv6_payload_length(ip), captured = (int32_t)(end - ip) - HG_IPV6_SIZE;
    return hg_plain_transport(parser, hg_ipv6_tuple(ip), ip + HG_IPV6_SIZE,
                              declared < captured ? declared : captured, tuple);
}

HG_STEP bool hg_parse_plain(const struct hg_parser *parser, const uint8_t *frame, uint32_t length,
                            struct hg_tuple *tuple)
{
    /* All that is read of IPv4. A frame that was padded to Ethernet's least size has it, under three tags. */
    const uint32_t reach = HG_IPV4_SIZE + HG_TCP_FLAGS_AT + 1;
    if (HG_UNLIKELY(length < HG_ETHERNET_SIZE + reach))
        return false;
    const uint8_t *ip = frame + HG_ETHERNET_SIZE, *end = frame + length;
    if (HG_LIKELY(hg_plain_is_ipv4(ip)))
        return hg_plain_ipv4(parser, ip, tuple);
    while (!hg_plain_is_ipv6(ip)) {
        if (!hg_is_vlan(hg_be16(ip - 2)) || ip + HG_VLAN_SIZE > end - reach)
            return false;
        ip += HG_VLAN_SIZE;
        if (hg_plain_is_ipv4(ip))
            return hg_plain_ipv4(parser, ip, tuple);
    }
    return hg_plain_ipv6(parser, ip, end, tuple);
}

/* These take the tuple of a plain frame. */
HG_STEP const uint8_t *hg_plain_transport_header(const struct hg_tuple *tuple)
{
    return tuple->addresses + (size_t)2 * tuple->width;
}

HG_STEP const uint8_t *hg_plain_ip_header(const struct hg_tuple *tuple)
{
    return hg_plain_transport_header(tuple) - (tuple->width == HG_IPV4 ? HG_IPV4_SIZE : HG_IPV6_SIZE);
}

/* The size of the transport header and its payload, as the IP header declares it. */
HG_STEP uint32_t hg_plain_declared(const struct hg_tuple *tuple)
{
    const uint8_t *ip = hg_plain_ip_header(tuple);
    return HG_LIKELY(tuple->width == HG_IPV4) ? hg_ipv4_length(ip) - HG_IPV4_SIZE
                                              : hg_ipv6_payload_length(ip);
}

/* Whether hg_parse would give it HG_PAYLOAD. */
HG_STEP bool hg_plain_has_payload(const struct hg_tuple *tuple)
{
    return hg_plain_declared(tuple) > hg_transport_size(hg_plain_transport_header(tuple), tuple->protocol);
}

HG_STEP bool hg_plain_has_tags(const uint8_t *frame)
{
    return hg_is_vlan(hg_be16(frame + HG_ETHERNET_SIZE - 2));
}
