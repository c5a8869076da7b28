/* What the parser finds in a frame. Every pointer points into that frame. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/prefix.h"

enum hg_link {
    HG_LINK_ETHERNET,
    HG_LINK_COOKED,
    HG_LINK_COOKED2,
    HG_LINK_RAW_IP,
    HG_LINK_LOOPBACK,
    HG_LINK_SERIAL, /* PPP or Cisco HDLC */
    HG_LINK_NFLOG,
    HG_LINK_PPI,
    HG_LINK_RADIOTAP,
    HG_LINK_WIRELESS,
    HG_LINK_UNKNOWN,
    HG_LINK_COUNT
};

/* Returns the link that a capture file means by this LINKTYPE_ number. */
enum hg_link hg_link_of_number(uint32_t number);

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

/* One level of fragmentation on the way in. */
struct hg_fragment {
    const uint8_t *addresses;
    const uint8_t *header; /* that has the offset: IPv4, IPv6's fragment header, or CAPWAP */
    const uint8_t *bytes;  /* of the piece */
    uint32_t id;
    uint16_t captured;       /* how much of the piece is in the frame */
    uint16_t offset, length; /* of the piece within its datagram, in bytes, as the header declares */
    uint8_t width;
    uint8_t protocol; /* 0 for IPv6, whose datagrams are named without it */
    bool more, by_capwap;
};

enum hg_trait {
    HG_LOOPED = 1 << 0,     /* headgate's own EtherTypes or VXLAN, outside any foreign tunnel */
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
    uint8_t link;            /* enum hg_link */
    uint16_t ethertype;      /* set only if trusted is not IP: what follows the tags, or 0 if nothing says */

    const uint8_t *flow_macs;    /* the innermost Ethernet header, or NULL */
    const uint8_t *trusted_macs; /* the innermost one that can be trusted, or NULL */

    /* The trusted IP packet without padding, or what follows the tags of a frame that is not IP. */
    uint32_t trusted_start, trusted_end;
    /* The payload of the innermost of the site's own tunnels that lies in no fragment; else 0, 0. */
    uint32_t carried_start, carried_end;
    uint32_t carried_type; /* set only if there is one: an enum hg_type */

    uint8_t vlan_count, type_count, fragment_count;
    uint8_t wrapper_levels; /* how many of the fragments, from the first, hold a tunnel of the site's own */
    bool is_aggregate;      /* trusted is only the first packet of an 802.11 frame that may hold more */
    uint16_t vlans[HG_MAX_TAGS]; /* every VLAN id that can be trusted */
    uint16_t types[HG_MAX_TAGS]; /* the distinct EtherTypes after trusted_macs, in host order */
    /* Outermost first. Only the last can have an offset, and flow then holds just its addresses. */
    struct hg_fragment fragments[HG_MAX_FRAGMENT_LEVELS];
};
