/* What the parser finds in a frame. Every pointer points into that frame. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/prefix.h"

enum hg_link { HG_LINK_ETHERNET, HG_LINK_COOKED, HG_LINK_COOKED2, HG_LINK_RAW_IP, HG_LINK_LOOPBACK };

enum hg_tcp_flag { HG_TCP_FIN = 0x01, HG_TCP_SYN = 0x02, HG_TCP_RST = 0x04, HG_TCP_ACK = 0x10 };

#define HG_TCP_CONTROL (HG_TCP_SYN | HG_TCP_FIN | HG_TCP_RST)

/* One direction of a connection. */
struct hg_tuple {
    /* The source address, then the destination; for HG_MAC as on the wire, the destination first. */
    const uint8_t *addresses;
    uint32_t ports;    /* the first four bytes of TCP, UDP, UDP-Lite or SCTP as on the wire; else 0 */
    uint8_t protocol;  /* after IPv6 extension headers and AH; 0 if not IP */
    uint8_t width;     /* enum hg_width */
    uint8_t tcp_flags; /* 0 if not TCP, or only quoted */
    bool has_ports;
};

static inline bool hg_tuple_is_ip(const struct hg_tuple *tuple)
{
    return tuple->width == HG_IPV4 || tuple->width == HG_IPV6;
}

static inline bool hg_protocol_has_ports(uint8_t protocol)
{
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_UDPLITE ||
           protocol == IPPROTO_SCTP;
}

/* One level of IP fragmentation on the way in. */
struct hg_fragment {
    const uint8_t *addresses;
    uint32_t id;
    uint16_t offset, length; /* of the piece within its datagram, in bytes, as the header declares */
    uint8_t width;
    uint8_t protocol; /* 0 for IPv6, whose datagrams are named without it */
    bool more;
};

enum hg_trait {
    HG_LOOPED = 1 << 0,     /* headgate's own EtherTypes, outside any foreign tunnel */
    HG_FOREIGN = 1 << 1,    /* flow comes from inside a tunnel that is not the site's own */
    HG_ICMP_ERROR = 1 << 2, /* flow is what the error quotes, where that could be read */
    HG_PAYLOAD = 1 << 3,    /* flow's packet declares bytes beyond its transport header */
    HG_TUNNELLED = 1 << 4,  /* flow comes from inside a tunnel, anyone's */
};

#define HG_MAX_TAGS 12
#define HG_MAX_FRAGMENT_LEVELS 4

struct hg_packet {
    struct hg_tuple flow;    /* the innermost headers: these choose the sensor */
    struct hg_tuple trusted; /* the innermost headers that can be trusted: rules see these */
    uint8_t traits;          /* enum hg_trait */

    const uint8_t *flow_macs;    /* the innermost Ethernet header, or NULL */
    const uint8_t *trusted_macs; /* the innermost one that can be trusted, or NULL */

    /* The trusted IP packet without padding, or what follows the tags of a frame that is not IP. */
    uint32_t trusted_start, trusted_end;
    /* The innermost Ethernet frame in the site's own unfragmented ERSPAN, VXLAN, Geneve or GRE; else 0, 0. */
    uint32_t carried_start, carried_end;

    uint8_t vlan_count, type_count, fragment_count;
    uint16_t vlans[HG_MAX_TAGS]; /* every VLAN id that can be trusted */
    uint16_t types[HG_MAX_TAGS]; /* the distinct EtherTypes after trusted_macs, in host order */
    /* Outermost first. Only the last can have an offset, and flow then holds just its addresses. */
    struct hg_fragment fragments[HG_MAX_FRAGMENT_LEVELS];
};
