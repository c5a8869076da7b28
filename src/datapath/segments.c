#include "datapath/segments.h"

#include "base/vectors.h"
#include "datapath/segments_wide.h"
#include "packet/payload.h"

#define DNS_HEADER_SIZE 12

/* A TCP segment or a DNS message in a frame. */
struct located {
    const uint8_t *transport;
    uint64_t hash;
    uint16_t size; /* from the transport header on, as the IP header declares */
    uint8_t protocol, side;
};

static __rte_always_inline uint64_t endpoint(const struct hg_secret *secret, const uint8_t *address,
                                             unsigned width, const uint8_t *port)
{
    uint64_t folded = likely(width == HG_IPV4) ? (uint64_t)hg_load32(address) << 16
                                               : hg_fold(hg_load64(address) ^ secret->words[1],
                                                         hg_load64(address + 8) ^ secret->words[2]);
    return folded ^ hg_load16(port) ^ secret->words[0];
}

static inline bool is_dns(const uint8_t *udp, uint32_t room)
{
    enum { QUESTIONS_AT = 4 };
    return room >= HG_UDP_SIZE + DNS_HEADER_SIZE && hg_be16(udp + HG_UDP_SIZE + QUESTIONS_AT) == 1;
}

/* Fills in located from a TCP or UDP packet, and returns whether it can be ordered. */
static __rte_always_inline bool locate_at(const struct hg_secret *secret, const struct hg_tuple *flow,
                                          const uint8_t *transport, const uint8_t *frame_end,
                                          struct located *located)
{
    const uint8_t *addresses_end = flow->addresses + (size_t)2 * flow->width;
    uint32_t after_addresses = likely(flow->width == HG_IPV4)
                                   ? hg_ipv4_length(addresses_end - HG_IPV4_SIZE) - HG_IPV4_SIZE
                                   : hg_ipv6_payload_length(addresses_end - HG_IPV6_SIZE);
    uint64_t source = endpoint(secret, flow->addresses, flow->width, transport);
    uint64_t target = endpoint(secret, flow->addresses + flow->width, flow->width, transport + 2);
    located->transport = transport;
    located->hash = hg_fold(source, target);
    located->size = (uint16_t)(after_addresses - (transport - addresses_end));
    located->protocol = flow->protocol;
    located->side = source > target;

    /* TCP and UDP mix at random, so nothing branches on the protocol alone. */
    uint16_t from_port = hg_load16(transport), to_port = hg_load16(transport + 2);
    const uint16_t dns = htobe16(HG_DNS_PORT);
    bool has_dns_port = (from_port == dns) | (to_port == dns);
    if (likely(!(has_dns_port & (flow->protocol == IPPROTO_UDP))))
        return flow->protocol == IPPROTO_TCP;
    if (!is_dns(transport, (uint32_t)(frame_end - transport)))
        return false;
    located->hash = hg_scramble(located->hash + 1 + hg_load16(transport + HG_UDP_SIZE));
    return true;
}

/* The transport header of the innermost packet, or NULL if it is out of reach or behind another header. */
static const uint8_t *transport_of(const struct hg_tuple *flow, const uint8_t *frame_end)
{
    enum { IPV4_PROTOCOL_AT = 9, IPV6_PROTOCOL_AT = 6 };
    bool ipv4 = flow->width == HG_IPV4;
    const uint8_t *ip = flow->addresses + (size_t)2 * flow->width - (ipv4 ? HG_IPV4_SIZE : HG_IPV6_SIZE);
    const uint8_t *transport = ip + (ipv4 ? (size_t)4 * (ip[0] & 0xf) : HG_IPV6_SIZE);
    uint8_t protocol = ip[ipv4 ? IPV4_PROTOCOL_AT : IPV6_PROTOCOL_AT];
    while (!ipv4 && frame_end - transport >= 8 &&
           (hg_is_ipv6_option(protocol) || protocol == IPPROTO_FRAGMENT)) {
        size_t size = protocol == IPPROTO_FRAGMENT ? 8 : 8 * ((size_t)transport[1] + 1);
        protocol = transport[0];
        transport += size;
    }
    ptrdiff_t needed = protocol == IPPROTO_TCP ? HG_TCP_SIZE : HG_UDP_SIZE;
    return protocol == flow->protocol && frame_end - transport >= needed ? transport : NULL;
}

static __rte_noinline bool locate_by_parsing(const struct hg_secret *secret, const struct hg_parser *parser,
                                             const struct rte_mbuf *frame, struct located *located)
{
    struct hg_packet packet;
    hg_parse(parser, hg_bytes(frame), frame->pkt_len, &packet);
    const struct hg_tuple *flow = &packet.flow;
    if (!flow->has_ports || !hg_tuple_is_ip(flow) || packet.traits & HG_ICMP_ERROR ||
        (flow->protocol != IPPROTO_TCP && flow->protocol != IPPROTO_UDP))
        return false;
    const uint8_t *end = hg_bytes(frame) + frame->pkt_len, *transport = transport_of(flow, end);
    if (!transport || !locate_at(secret, flow, transport, end, located))
        return false;
    /*
     * Later fragments cannot be recognised, so a first one claims no data. Its ACK then waits for them all.
     */
    if (packet.fragment_count && flow->protocol == IPPROTO_TCP)
        located->size = (uint16_t)(4 * (transport[HG_TCP_SIZE_AT] >> 4));
    return true;
}

static inline void write_segment(const struct located *located, struct hg_segment *segment)
{
    enum { DNS_FLAGS_AT = 2, DNS_IS_ANSWER = 0x80 };
    const uint8_t *header = located->transport;
    uint32_t sequence = 0, acknowledged, length, flags;
    if (unlikely(located->protocol == IPPROTO_UDP)) {
        bool is_answer = header[HG_UDP_SIZE + DNS_FLAGS_AT] & DNS_IS_ANSWER;
        acknowledged = is_answer;
        length = !is_answer;
        flags = is_answer ? HG_TCP_ACK : 0;
    } else {
        sequence = hg_tcp_sequence(header);
        acknowledged = hg_tcp_acknowledgement(header);
        flags = header[HG_TCP_FLAGS_AT];
        uint32_t header_size = RTE_MIN((header[HG_TCP_SIZE_AT] >> 4) * 4u, (uint32_t)located->size);
        length = located->size - header_size + !!(flags & HG_TCP_SYN) + !!(flags & HG_TCP_FIN);
    }
    segment->numbers[located->side] = sequence + length;
    segment->numbers[!located->side] = acknowledged;
    segment->tag = ((uint32_t)located->hash & -HG_TAG_MARK) | HG_TAG_MARK;
    segment->length = (uint16_t)length;
    segment->kind = (uint16_t)((flags & (HG_TCP_SYN | HG_TCP_ACK)) | located->side);
}

uint64_t hg_read_segments(const struct hg_secret *secret, const struct hg_parser *parser,
                          struct rte_mbuf *const frames[], unsigned count, struct hg_segments *segments)
{
    struct hg_wide_segments wide = {0};
    if (hg_wide_vectors)
        wide = hg_read_segments_wide(secret, parser, frames, count, segments);

    /* TCP and UDP mix at random, so a mask sorts them: a branch would often be mispredicted. */
    struct located located[HG_BURST];
    uint64_t found = 0;
    segments->not_plain = 0;
    for (uint64_t left = RTE_LEN2MASK(count, uint64_t) & ~(wide.tcp | wide.unordered); left;
         left &= left - 1) {
        unsigned i = rte_bsf64(left);
        const uint8_t *bytes = hg_bytes(frames[i]), *end = bytes + frames[i]->pkt_len;
        struct hg_tuple flow;
        if (likely(hg_parse_plain(parser, bytes, frames[i]->pkt_len, &flow))) {
            found |= (uint64_t)locate_at(secret, &flow, hg_plain_transport_header(&flow), end, &located[i])
                     << i;
        } else {
            found |= (uint64_t)locate_by_parsing(secret, parser, frames[i], &located[i]) << i;
            segments->not_plain |= UINT64_C(1) << i;
        }
    }
    for (uint64_t left = found; left; left &= left - 1) {
        unsigned i = rte_bsf64(left);
        segments->homes[i] = (uint32_t)(located[i].hash >> 32);
        write_segment(&located[i], &segments->all[i]);
    }
    return wide.tcp | found;
}
