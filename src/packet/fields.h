/* The fields that both hg_parse_plain and hg_parse read. The caller has checked that the bytes are there. */
#pragma once

#include <endian.h>
#include <netinet/in.h>

#include "base/hash.h"
#include "packet/packet.h"

/* Marks a step of the parser. Steps are always inlined, so that the cursor can stay in registers. */
#define HG_STEP static inline __attribute__((always_inline))
#define HG_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HG_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* EtherTypes. Tunnels and labels name what they carry by these too. */
enum hg_type {
    HG_TYPE_LEAST = 0x0600, /* below it, the field is an 802.3 length and LLC follows */
    HG_TYPE_IPV4 = 0x0800,
    HG_TYPE_ARP = 0x0806,
    HG_TYPE_ERSPAN3 = 0x22eb,
    HG_TYPE_ETHERNET = 0x6558,
    HG_TYPE_VLAN = 0x8100,
    HG_TYPE_IPV6 = 0x86dd,
    HG_TYPE_PPP = 0x880b,
    HG_TYPE_MPLS = 0x8847,
    HG_TYPE_MPLS_MULTICAST = 0x8848,
    HG_TYPE_PPPOE = 0x8864,
    HG_TYPE_LLC = 0x8870, /* in a frame that is too long for an 802.3 length */
    HG_TYPE_QINQ = 0x88a8,
    HG_TYPE_ERSPAN = 0x88be,
    HG_TYPE_NSH = 0x894f,
    HG_TYPE_OLD_QINQ = 0x9100,
    HG_TYPE_NONE = 0x10000, /* nothing more can be read */

    /* Headers that no EtherType announces. */
    HG_TYPE_WIRELESS,
    HG_TYPE_ARUBA,
    HG_TYPE_RAW_IP,
    HG_TYPE_SERIAL,
    HG_TYPE_NFLOG,
    HG_TYPE_PPI,
    HG_TYPE_RADIOTAP,
};

enum hg_header_size {
    HG_ETHERNET_SIZE = 14,
    HG_VLAN_SIZE = 4,
    HG_IPV4_SIZE = 20,
    HG_IPV6_SIZE = 40,
    HG_TCP_SIZE = 20,
    HG_UDP_SIZE = 8,
    HG_PORTS_SIZE = 4,
};

#define HG_TCP_SIZE_AT 12
#define HG_TCP_FLAGS_AT 13
#define HG_IPV4_MORE 0x2000
#define HG_IPV4_OFFSET 0x1fff

HG_STEP uint16_t hg_be16(const uint8_t *bytes)
{
    return be16toh(hg_load16(bytes));
}

HG_STEP void hg_put_be16(uint8_t *bytes, uint16_t value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
}

HG_STEP bool hg_is_vlan(uint32_t type)
{
    return HG_LIKELY(type == HG_TYPE_VLAN) || type == HG_TYPE_QINQ || type == HG_TYPE_OLD_QINQ;
}

HG_STEP bool hg_is_ip(uint32_t type)
{
    return type == HG_TYPE_IPV4 || type == HG_TYPE_IPV6;
}

HG_STEP unsigned hg_ip_version(const uint8_t *ip)
{
    return ip[0] >> 4;
}

HG_STEP uint32_t hg_ipv4_length(const uint8_t *ip)
{
    return hg_be16(ip + 2);
}

HG_STEP uint32_t hg_ipv6_payload_length(const uint8_t *ip)
{
    return hg_be16(ip + 4);
}

HG_STEP bool hg_ipv4_is_fragment(const uint8_t *ip)
{
    return hg_load16(ip + 6) & htobe16(HG_IPV4_MORE | HG_IPV4_OFFSET);
}

HG_STEP struct hg_tuple hg_ipv4_tuple(const uint8_t *ip)
{
    return (struct hg_tuple){.addresses = ip + 12, .protocol = ip[9], .width = HG_IPV4};
}

HG_STEP struct hg_tuple hg_ipv6_tuple(const uint8_t *ip)
{
    return (struct hg_tuple){.addresses = ip + 8, .protocol = ip[6], .width = HG_IPV6};
}

/*
 * Reads the ports, and the TCP flags if mask is 0xff rather than 0. TCP and UDP mix at random, so a branch
 * would often be mispredicted.
 */
HG_STEP void hg_read_ports(struct hg_tuple *tuple, const uint8_t *transport, uint8_t mask)
{
    tuple->ports = hg_load32(transport);
    tuple->has_ports = true;
    tuple->tcp_flags = transport[HG_TCP_FLAGS_AT & mask] & mask;
}

/* Whether it is one of the IPv6 extension headers that give their length in units of eight bytes. */
static inline bool hg_is_ipv6_option(uint8_t protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING || protocol == IPPROTO_DSTOPTS;
}
