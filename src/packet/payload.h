/* The payload of a TCP segment or a UDP datagram, and where it lies in its stream. */
#pragma once

#include "packet/parse.h"

struct hg_payload {
    const uint8_t *bytes;
    uint32_t length;
    uint32_t sequence, acknowledgement; /* only for TCP */
    uint8_t tcp_flags;
};

HG_STEP uint32_t hg_tcp_sequence(const uint8_t *tcp)
{
    return be32toh(hg_load32(tcp + HG_PORTS_SIZE));
}

HG_STEP uint32_t hg_tcp_acknowledgement(const uint8_t *tcp)
{
    return be32toh(hg_load32(tcp + HG_PORTS_SIZE + sizeof(uint32_t)));
}

/*
 * Reads the packet whose headers the parser found as flow. That must be TCP or UDP with ports, and neither a
 * fragment nor a quote. Returns false if it is cut off before frame_end, or has IPv6 extensions or AH.
 */
HG_STEP bool hg_read_payload(const struct hg_tuple *flow, const uint8_t *frame_end,
                             struct hg_payload *segment)
{
    const uint8_t *after_addresses = flow->addresses + (size_t)2 * flow->width, *transport, *end;
    uint8_t next_header;
    if (HG_LIKELY(flow->width == HG_IPV4)) {
        const uint8_t *ip = after_addresses - HG_IPV4_SIZE;
        next_header = hg_ipv4_tuple(ip).protocol;
        transport = ip + (size_t)(ip[0] & 0xf) * 4;
        end = ip + hg_ipv4_length(ip);
    } else {
        const uint8_t *ip = after_addresses - HG_IPV6_SIZE;
        next_header = hg_ipv6_tuple(ip).protocol;
        transport = after_addresses;
        end = transport + hg_ipv6_payload_length(ip);
    }
    if (HG_UNLIKELY(next_header != flow->protocol || end > frame_end ||
                    end - transport < hg_plain_protocols.header_size[next_header]))
        return false;
    const uint8_t *payload = transport + hg_transport_size(transport, next_header);
    *segment = (struct hg_payload){
        .bytes = payload, .length = (uint32_t)(end - payload), .tcp_flags = flow->tcp_flags};
    if (next_header == IPPROTO_TCP) {
        segment->sequence = hg_tcp_sequence(transport);
        segment->acknowledgement = hg_tcp_acknowledgement(transport);
    }
    return HG_LIKELY(payload <= end);
}
