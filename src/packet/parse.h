/* Reads frames. Pure: it never fails, writes to no frame and reads nothing beyond the length. */
#pragma once

#include "packet/home.h"
#include "packet/own_vxlan.h"
#include "packet/packet.h"
#include "packet/tunnel_ports.h"

struct hg_parser {
    enum hg_link link;
    bool inner;         /* whether tunnels are looked into */
    uint16_t ethertype; /* of wrapped frames, in host order */
    struct hg_home home;
    struct hg_tunnel_port_map tunnel_ports;
    struct hg_own_vxlan own_vxlan;
};

/* Fills in packet, whose pointers then point into frame. Any thread may call it. */
void hg_parse(const struct hg_parser *parser, const uint8_t *frame, uint32_t length,
              struct hg_packet *packet);

/* Gives the same result as hg_parse, without trying the fast path first, and for a frame of any link. */
void hg_parse_thoroughly(const struct hg_parser *parser, enum hg_link link, const uint8_t *frame,
                         uint32_t length, struct hg_packet *packet);

/*
 * A part of hg_parse, for an Ethernet frame with one common tunnel that holds unfragmented TCP or UDP. It
 * gives the packet's two tuples and returns its traits. For any other frame it returns 0.
 */
uint8_t hg_parse_simple_tunnel(const struct hg_parser *parser, const uint8_t *frame, uint32_t length,
                               struct hg_tuple *flow, struct hg_tuple *trusted);

/*
 * The first steps of hg_parse, for an Ethernet frame in which there is nothing more to find: VLAN tags,
 * unfragmented IP, then TCP or UDP that is no tunnel. If it returns true, hg_parse would give this tuple
 * as both flow and trusted, and no trait but HG_PAYLOAD. If it returns false, the tuple holds nothing of use.
 */
static inline bool hg_parse_plain(const struct hg_parser *parser, const uint8_t *frame, uint32_t length,
                                  struct hg_tuple *tuple);

#include "packet/plain.h"
