/* vxlan: for sensors that have no agent but can look into VXLAN (RFC 7348). */
#include <netinet/ip.h>
#include <netinet/ip6.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "sensor/sensor.h"

#define HOP_LIMIT 64
#define DYNAMIC_PORTS 0xc000u

struct udp_vxlan {
    struct rte_udp_hdr udp;
    uint32_t flags, vni;
};

static uint16_t udp6_checksum(const struct hg_tunnel_ends *ends, const struct rte_mbuf *datagram)
{
    uint32_t sum = rte_raw_cksum(ends->local.bytes, HG_IPV6) + rte_raw_cksum(ends->remote.bytes, HG_IPV6) +
                   rte_cpu_to_be_16(datagram->data_len) + RTE_BE16(IPPROTO_UDP) +
                   rte_raw_cksum(hg_bytes(datagram), datagram->data_len);
    uint16_t checksum = (uint16_t)~rte_raw_cksum(&sum, sizeof sum);
    return checksum ? checksum : UINT16_MAX;
}

static void add_udp_and_vxlan(const struct hg_tunnel_ends *ends, struct rte_mbuf *frame)
{
    struct udp_vxlan *udp_vxlan = hg_buffer_prepend(frame, sizeof *udp_vxlan);
    struct udp_vxlan header = {
        .udp = {.src_port = rte_cpu_to_be_16(DYNAMIC_PORTS | *hg_tag_entropy(frame)),
                .dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT),
                .dgram_len = rte_cpu_to_be_16(frame->data_len)},
        .flags = RTE_BE32(0x08000000),
        .vni = rte_cpu_to_be_32(ends->vni << 8),
    };
    memcpy(udp_vxlan, &header, sizeof header);
    if (ends->remote.width == HG_IPV6)
        ((struct rte_udp_hdr *)udp_vxlan)->dgram_cksum = udp6_checksum(ends, frame);
}

struct fragment_info {
    uint32_t id;
    uint16_t offset;
    bool more;
};

static void add_ipv4(const struct hg_tunnel_ends *ends, struct rte_mbuf *piece,
                     struct fragment_info fragment_info)
{
    struct rte_ipv4_hdr header = {
        .version_ihl = RTE_IPV4_VHL_DEF,
        .total_length = rte_cpu_to_be_16(sizeof header + piece->data_len),
        .packet_id = rte_cpu_to_be_16((uint16_t)fragment_info.id),
        .fragment_offset = rte_cpu_to_be_16(fragment_info.offset / 8 | (fragment_info.more ? IP_MF : 0)),
        .time_to_live = HOP_LIMIT,
        .next_proto_id = IPPROTO_UDP,
    };
    memcpy(&header.src_addr, ends->local.bytes, HG_IPV4);
    memcpy(&header.dst_addr, ends->remote.bytes, HG_IPV4);
    header.hdr_checksum = rte_ipv4_cksum(&header);
    memcpy(hg_buffer_prepend(piece, sizeof header), &header, sizeof header);
}

static void add_ipv6(const struct hg_tunnel_ends *ends, struct rte_mbuf *piece,
                     struct fragment_info fragment_info)
{
    bool fragment = fragment_info.offset || fragment_info.more;
    if (fragment) {
        struct ip6_frag extension = {.ip6f_nxt = IPPROTO_UDP,
                                     .ip6f_offlg =
                                         rte_cpu_to_be_16(fragment_info.offset | fragment_info.more),
                                     .ip6f_ident = rte_cpu_to_be_32(fragment_info.id)};
        memcpy(hg_buffer_prepend(piece, sizeof extension), &extension, sizeof extension);
    }
    struct ip6_hdr header = {0};
    header.ip6_flow = RTE_BE32(6u << 28);
    header.ip6_plen = rte_cpu_to_be_16(piece->data_len);
    header.ip6_nxt = fragment ? IPPROTO_FRAGMENT : IPPROTO_UDP;
    header.ip6_hlim = HOP_LIMIT;
    memcpy(&header.ip6_src, ends->local.bytes, HG_IPV6);
    memcpy(&header.ip6_dst, ends->remote.bytes, HG_IPV6);
    memcpy(hg_buffer_prepend(piece, sizeof header), &header, sizeof header);
}

static unsigned encapsulate_in_vxlan(struct hg_tx *tx, const struct hg_encap *encap, struct rte_mbuf *frame,
                                     struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    const struct hg_tunnel_ends *ends = &encap->vxlan;
    bool ipv6 = ends->remote.width == HG_IPV6;
    add_udp_and_vxlan(ends, frame);

    unsigned size = encap->mtu - (ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct ip));
    if (frame->data_len > size)
        size = RTE_ALIGN_FLOOR(size - (ipv6 ? sizeof(struct ip6_frag) : 0), 8);
    /* Every packet needs an IP id, since a router may fragment it. Lcores use disjoint sets of ids. */
    uint32_t id = (uint32_t)tx->frames_cut[hg_tag_sensor(frame)]++ * tx->id_step + tx->stream;

    struct hg_wire_ethernet ethernet = encap->wrapper.ethernet;
    ethernet.type = ipv6 ? RTE_BE16(RTE_ETHER_TYPE_IPV6) : RTE_BE16(RTE_ETHER_TYPE_IPV4);
    unsigned count = hg_buffer_cut(&tx->pools, frame, size, pieces);
    for (unsigned i = 0; i < count; i++) {
        struct fragment_info fragment_info = {
            .id = id, .offset = (uint16_t)(i * size), .more = i + 1 < count};
        (ipv6 ? add_ipv6 : add_ipv4)(ends, pieces[i], fragment_info);
        memcpy(hg_buffer_prepend(pieces[i], sizeof ethernet), &ethernet, sizeof ethernet);
    }
    return count;
}

const struct hg_sensor_ops hg_vxlan_ops = {.encapsulate = encapsulate_in_vxlan};
