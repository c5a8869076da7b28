/* Finds, for the sequencer, what a frame says about its place in its connection. */
#pragma once

#include "buffer/pools.h"
#include "flow/signature.h"
#include "packet/parse.h"

enum { HG_DNS_PORT = 53, HG_DNS_HEADER_SIZE = 12 };

/* A TCP segment or a DNS message in a burst. */
struct hg_located {
    const uint8_t *transport;
    uint64_t hash; /* of the connection, and the same for both directions */
    uint16_t size; /* from the transport header on, as the IP header declares */
    uint8_t protocol;
    uint8_t side; /* 0 or 1 */
};

/* In host order. A DNS query stands as one byte, which its answer acknowledges. */
struct hg_segment {
    uint32_t sequence, end; /* end is the sequence number that follows it */
    uint32_t acknowledged;
    uint8_t flags, side;
};

static __rte_always_inline uint64_t hg_endpoint(const struct hg_secret *secret, const uint8_t *address,
                                                unsigned width, const uint8_t *port)
{
    uint64_t folded = likely(width == HG_IPV4) ? (uint64_t)hg_load32(address) << 16
                                               : hg_fold(hg_load64(address) ^ secret->words[1],
                                                         hg_load64(address + 8) ^ secret->words[2]);
    return folded ^ hg_load16(port) ^ secret->words[0];
}

static inline bool hg_is_dns(const uint8_t *udp, uint32_t room)
{
    enum { QUESTIONS_AT = 4 };
    return room >= HG_UDP_SIZE + HG_DNS_HEADER_SIZE && hg_be16(udp + HG_UDP_SIZE + QUESTIONS_AT) == 1;
}

/* Fills in located from a TCP or UDP packet, and returns whether it can be ordered. */
static __rte_always_inline bool hg_locate_at(const struct hg_secret *secret, const struct hg_tuple *flow,
                                             const uint8_t *transport, const uint8_t *frame_end,
                                             struct hg_located *located)
{
    const uint8_t *addresses_end = flow->addresses + (size_t)2 * flow->width;
    uint32_t after_addresses = likely(flow->width == HG_IPV4)
                                   ? hg_ipv4_length(addresses_end - HG_IPV4_SIZE) - HG_IPV4_SIZE
                                   : hg_ipv6_payload_length(addresses_end - HG_IPV6_SIZE);
    uint64_t source = hg_endpoint(secret, flow->addresses, flow->width, transport);
    uint64_t target = hg_endpoint(secret, flow->addresses + flow->width, flow->width, transport + 2);
    located->transport = transport;
    located->hash = hg_fold(source, target);
    located->size = (uint16_t)(after_addresses - (transport - addresses_end));
    located->protocol = flow->protocol;
    located->side = source > target;

    /* TCP and UDP mix at random, so nothing branches on the protocol alone. */
    bool has_dns_port =
        (hg_load16(transport) == htobe16(HG_DNS_PORT)) | (hg_load16(transport + 2) == htobe16(HG_DNS_PORT));
    if (likely(!(has_dns_port & (flow->protocol == IPPROTO_UDP))))
        return flow->protocol == IPPROTO_TCP;
    if (!hg_is_dns(transport, (uint32_t)(frame_end - transport)))
        return false;
    located->hash = hg_scramble(located->hash + 1 + hg_load16(transport + HG_UDP_SIZE));
    return true;
}

/* Whether it is the commonest kind: TCP in unfragmented IPv4, with no tag or option. It does not branch. */
static inline bool hg_is_bare_tcp(const struct rte_mbuf *frame)
{
    const uint8_t *ip = hg_bytes(frame) + HG_ETHERNET_SIZE;
    return (frame->pkt_len >= HG_ETHERNET_SIZE + HG_IPV4_SIZE + HG_TCP_SIZE) & hg_plain_is_ipv4(ip) &
           !hg_ipv4_is_fragment(ip) & (hg_ipv4_tuple(ip).protocol == IPPROTO_TCP);
}

static __rte_always_inline struct hg_located hg_locate_bare_tcp(const struct hg_secret *secret,
                                                                const struct rte_mbuf *frame)
{
    const uint8_t *ip = hg_bytes(frame) + HG_ETHERNET_SIZE;
    struct hg_tuple flow = hg_ipv4_tuple(ip);
    struct hg_located located;
    flow.protocol = IPPROTO_TCP;
    hg_locate_at(secret, &flow, ip + HG_IPV4_SIZE, NULL, &located);
    return located;
}

/* As hg_locate, for a frame that is not plain. */
bool hg_locate_by_parsing(const struct hg_secret *secret, const struct hg_parser *parser,
                          const struct rte_mbuf *frame, struct hg_located *located);

/* Returns whether the frame can be ordered. If so, it fills in located. */
static __rte_always_inline bool hg_locate(const struct hg_secret *secret, const struct hg_parser *parser,
                                          const struct rte_mbuf *frame, struct hg_located *located)
{
    struct hg_tuple flow;
    if (unlikely(!hg_parse_plain(parser, hg_bytes(frame), frame->pkt_len, &flow)))
        return hg_locate_by_parsing(secret, parser, frame, located);
    return hg_locate_at(secret, &flow, flow.addresses + (size_t)2 * flow.width,
                        hg_bytes(frame) + frame->pkt_len, located);
}

/* Reads a TCP header. The end does not count a SYN. */
static __rte_always_inline struct hg_segment hg_read_tcp(const struct hg_located *located)
{
    enum { SEQUENCE_AT = 4, ACKNOWLEDGED_AT = 8 };
    const uint8_t *tcp = located->transport;
    uint32_t sequence = be32toh(hg_load32(tcp + SEQUENCE_AT));
    return (struct hg_segment){.sequence = sequence,
                               .end = sequence + located->size - (tcp[HG_TCP_SIZE_AT] >> 4) * 4u +
                                      (tcp[HG_TCP_FLAGS_AT] & HG_TCP_FIN),
                               .acknowledged = be32toh(hg_load32(tcp + ACKNOWLEDGED_AT)),
                               .flags = tcp[HG_TCP_FLAGS_AT],
                               .side = located->side};
}

/* Reads any located frame. */
struct hg_segment hg_segment_of(const struct hg_located *located);
