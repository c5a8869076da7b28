#include "datapath/segments.h"

/* The transport header of the innermost packet, or NULL if it is out of reach or behind another header. */
static const uint8_t *transport_of(const struct hg_tuple *flow, const uint8_t *frame_end)
{
    enum { IPV4_PROTOCOL_AT = 9, IPV6_PROTOCOL_AT = 6 };
    bool ipv4 = flow->width == HG_IPV4;
    const uint8_t *ip = flow->addresses + (size_t)2 * flow->width - (ipv4 ? HG_IPV4_SIZE : HG_IPV6_SIZE);
    const uint8_t *transport = ip + (ipv4 ? (size_t)4 * (ip[0] & 0xf) : HG_IPV6_SIZE);
    uint8_t protocol = ip[ipv4 ? IPV4_PROTOCOL_AT : IPV6_PROTOCOL_AT];
    while (!ipv4 && frame_end - transport >= 8 &&
           (protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_DSTOPTS ||
            protocol == IPPROTO_FRAGMENT)) {
        size_t size = protocol == IPPROTO_FRAGMENT ? 8 : 8 * ((size_t)transport[1] + 1);
        protocol = transport[0];
        transport += size;
    }
    ptrdiff_t needed = protocol == IPPROTO_TCP ? HG_TCP_SIZE : HG_UDP_SIZE;
    return protocol == flow->protocol && frame_end - transport >= needed ? transport : NULL;
}

bool hg_locate_by_parsing(const struct hg_secret *secret, const struct hg_parser *parser,
                          const struct rte_mbuf *frame, struct hg_located *located)
{
    struct hg_packet packet;
    hg_parse(parser, hg_bytes(frame), frame->pkt_len, &packet);
    const struct hg_tuple *flow = &packet.flow;
    if (!flow->has_ports || !hg_tuple_is_ip(flow) || packet.traits & HG_ICMP_ERROR ||
        (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP))
        return false;
    const uint8_t *end = hg_bytes(frame) + frame->pkt_len, *transport = transport_of(flow, end);
    if (!transport || !hg_locate_at(secret, flow, transport, end, located))
        return false;
    /* Later fragments cannot be recognised, so a first one claims no data. Its ACK then waits for them all.
     */
    if (packet.fragment_count && flow->protocol == IPPROTO_TCP)
        located->size = (uint16_t)(4 * (transport[HG_TCP_SIZE_AT] >> 4));
    return true;
}

struct hg_segment hg_segment_of(const struct hg_located *located)
{
    enum { DNS_FLAGS_AT = 2, DNS_IS_ANSWER = 0x80 };
    if (located->protocol == IPPROTO_UDP)
        return located->transport[HG_UDP_SIZE + DNS_FLAGS_AT] & DNS_IS_ANSWER
                   ? (struct hg_segment){.acknowledged = 1, .flags = HG_TCP_ACK, .side = located->side}
                   : (struct hg_segment){.end = 1, .side = located->side};
    struct hg_segment segment = hg_read_tcp(located);
    segment.end += !!(segment.flags & HG_TCP_SYN);
    return segment;
}
