/* Walks inwards one IP packet at a time, and keeps track of how far the headers can be trusted. */
#include "packet/parse.h"

#include "packet/transport.h"
#include "packet/udp_tunnels.h"

/* Bounds the work that one frame can cause. */
#define MAX_DEPTH 16

#define NEVER INT32_MAX

const struct hg_plain_protocols hg_plain_protocols = {
    .header_size = {[0 ... IPPROTO_TCP - 1] = NEVER,
                    [IPPROTO_TCP] = HG_TCP_SIZE,
                    [IPPROTO_TCP + 1 ... IPPROTO_UDP - 1] = NEVER,
                    [IPPROTO_UDP] = HG_UDP_SIZE,
                    [IPPROTO_UDP + 1 ... 255] = NEVER},
    .flags_mask = {[IPPROTO_TCP] = 0xff},
};

/*
 * A level is an IP packet and the link headers before it. The functions that read one are inlined with a
 * constant mode, so the compiler removes the branches of the other modes.
 */
enum mode {
    TRUSTED = 1 << 0,
    FAST_PATH = 1 << 1, /* gives up at anything but Ethernet, VLAN tags and simple IP */
    LAST = 1 << 2,      /* enters no tunnel or quote */
};

enum next { FINISHED, TRUSTED_LEVEL, UNTRUSTED_LEVEL, NEEDS_SLOW_PATH };

struct walk {
    const struct hg_parser *parser;
    const uint8_t *frame;
    struct hg_packet *packet;
    struct hg_cursor cursor;
    const uint8_t *network; /* where this level's link headers end */
    uint8_t traits;
};

HG_STEP bool is_quoted(const struct walk *walk, unsigned mode)
{
    return !(mode & (TRUSTED | FAST_PATH)) && (walk->traits & HG_ICMP_ERROR);
}

HG_STEP void record_macs(const struct walk *walk, unsigned mode)
{
    if (!walk->cursor.macs || is_quoted(walk, mode))
        return;
    walk->packet->flow_macs = walk->cursor.macs;
    if (mode & TRUSTED)
        walk->packet->trusted_macs = walk->cursor.macs;
}

/* Records the headers that rules will see. Call it at the innermost level that can be trusted. */
HG_STEP void record_trusted(const struct walk *walk, unsigned mode, struct hg_tuple tuple)
{
    if (!(mode & TRUSTED))
        return;
    walk->packet->trusted = tuple;
    walk->packet->trusted_start = (uint32_t)(walk->network - walk->frame);
    walk->packet->trusted_end = (uint32_t)(walk->cursor.end - walk->frame);
}

HG_STEP enum next finish(struct walk *walk, unsigned mode, struct hg_tuple tuple, bool has_payload)
{
    if (is_quoted(walk, mode))
        tuple.tcp_flags = 0;
    else
        walk->traits |= has_payload * HG_PAYLOAD;
    walk->packet->flow = tuple;
    walk->packet->traits = walk->traits;
    record_trusted(walk, mode, tuple);
    return FINISHED;
}

HG_STEP enum next finish_without_ip(struct walk *walk, unsigned mode)
{
    uint32_t type = walk->cursor.type, own = walk->parser->ethertype;
    if ((mode & TRUSTED) && type < HG_TYPE_NONE && (type == own || type == own + 1))
        walk->traits |= HG_LOOPED;
    if (mode & TRUSTED)
        walk->packet->ethertype = type < HG_TYPE_NONE ? (uint16_t)type : 0;
    const uint8_t *macs = walk->cursor.macs;
    struct hg_tuple tuple = {.addresses = macs ? macs : walk->frame, .width = macs ? HG_MAC : HG_NO_ADDRESS};
    return finish(walk, mode, tuple, false);
}

HG_STEP enum next enter_tunnel(struct walk *walk, unsigned mode, struct hg_tuple ends,
                               struct hg_cursor inside)
{
    struct hg_packet *packet = walk->packet;
    walk->traits |= HG_TUNNELLED;
    if (!hg_home_holds_both(&walk->parser->home, ends.addresses, ends.width)) {
        walk->traits |= HG_FOREIGN;
        record_trusted(walk, mode, hg_with_ports(&walk->cursor, ends));
        walk->cursor = inside;
        return UNTRUSTED_LEVEL;
    }
    if ((mode & TRUSTED) && !(mode & FAST_PATH) && packet->fragment_count) {
        packet->wrapper_levels = packet->fragment_count;
    } else if (mode & TRUSTED) {
        packet->carried_type = inside.type;
        packet->carried_start = (uint32_t)(inside.at - walk->frame);
        packet->carried_end = (uint32_t)(inside.end - walk->frame);
    }
    walk->cursor = inside;
    return mode & TRUSTED ? TRUSTED_LEVEL : UNTRUSTED_LEVEL;
}

HG_STEP enum next enter_error(struct walk *walk, unsigned mode, struct hg_tuple own)
{
    walk->traits |= HG_ICMP_ERROR;
    finish(walk, mode, own, false);
    return !(mode & LAST) && hg_open_quote(&walk->cursor) ? UNTRUSTED_LEVEL : FINISHED;
}

HG_STEP enum next finish_tcp_or_udp(struct walk *walk, unsigned mode, struct hg_tuple tuple)
{
    uint8_t mask = hg_plain_protocols.flags_mask[tuple.protocol];
    hg_read_ports(&tuple, walk->cursor.at, mask);
    return finish(walk, mode, tuple, hg_exceeds_header(&walk->cursor, tuple.protocol));
}

/* The fast path accepts only simple IP inside, which is evidence enough for the tunnels that it knows. */
HG_STEP bool open_tunnel(const struct walk *walk, unsigned mode, struct hg_tuple ends,
                         struct hg_cursor *inside)
{
    const struct hg_tunnel_port_map *ports = &walk->parser->tunnel_ports;
    if (ends.protocol == IPPROTO_UDP)
        return mode & FAST_PATH
                   ? hg_open_common_udp_tunnel(ports, inside)
                   : hg_open_udp_tunnel(ports, inside, &ends, is_quoted(walk, mode) ? NULL : walk->packet);
    enum hg_evidence needed = hg_open_ip_tunnel(inside, ends.protocol);
    return needed != HG_NO_TUNNEL && ((mode & FAST_PATH) || hg_payload_confirms_tunnel(*inside, needed));
}

HG_STEP enum next read_transport(struct walk *walk, unsigned mode, struct hg_tuple tuple)
{
    const struct hg_cursor *cursor = &walk->cursor;
    if (hg_is_plain_transport(walk->parser, cursor, tuple.protocol))
        return finish_tcp_or_udp(walk, mode, tuple);
    const struct hg_own_vxlan *own = &walk->parser->own_vxlan;
    if ((mode & TRUSTED) && HG_UNLIKELY(own->count) && hg_is_own_vxlan(own, *cursor, tuple)) {
        walk->traits |= HG_LOOPED;
        return finish(walk, mode, hg_with_ports(cursor, tuple), true);
    }
    if (!(mode & LAST) && walk->parser->inner) {
        struct hg_cursor inside = *cursor;
        if (open_tunnel(walk, mode, tuple, &inside))
            return enter_tunnel(walk, mode, tuple, inside);
    }
    if (mode & FAST_PATH)
        return NEEDS_SLOW_PATH;
    if (hg_is_icmp_error(cursor, tuple.protocol))
        return enter_error(walk, mode, tuple);
    return finish(walk, mode, hg_with_ports(cursor, tuple), hg_has_payload(cursor, tuple.protocol));
}

HG_STEP enum next read_ip(struct walk *walk, unsigned mode)
{
    struct hg_cursor *cursor = &walk->cursor;
    record_macs(walk, mode);
    walk->network = cursor->at;
    if ((mode & FAST_PATH) && HG_UNLIKELY(!hg_ip_is_simple(cursor)))
        return NEEDS_SLOW_PATH;
    if (HG_UNLIKELY(!hg_ip_header_at(cursor)))
        return finish_without_ip(walk, mode);
    hg_narrow_to_ip(cursor);
    struct hg_tuple tuple;
    if (HG_UNLIKELY(!hg_cross_ip(cursor, &tuple, is_quoted(walk, mode) ? NULL : walk->packet)))
        return finish(walk, mode, tuple, cursor->missing == HG_UNKNOWN_LENGTH);
    return read_transport(walk, mode, tuple);
}

HG_STEP enum next read_level(struct walk *walk, unsigned mode)
{
    struct hg_cursor *cursor = &walk->cursor;
    struct hg_packet *trusted = mode & TRUSTED ? walk->packet : NULL;
    if (!(mode & FAST_PATH)) {
        hg_cross_link(cursor, trusted);
        return read_ip(walk, mode);
    }
    hg_skip_ethernet_and_vlans(cursor, trusted);
    /* Two branches alike, so that each is compiled for one version of IP. */
    if (HG_LIKELY(cursor->type == HG_TYPE_IPV4)) {
        hg_note_type(trusted, HG_TYPE_IPV4);
        return read_ip(walk, mode);
    }
    if (cursor->type == HG_TYPE_IPV6) {
        hg_note_type(trusted, HG_TYPE_IPV6);
        return read_ip(walk, mode);
    }
    return NEEDS_SLOW_PATH;
}

HG_STEP struct walk begin(const struct hg_parser *parser, enum hg_link link, const uint8_t *frame,
                          uint32_t length, struct hg_packet *packet)
{
    packet->flow_macs = packet->trusted_macs = NULL;
    packet->carried_start = packet->carried_end = 0;
    packet->vlan_count = packet->type_count = packet->fragment_count = packet->wrapper_levels = 0;
    packet->is_aggregate = false;
    packet->link = (uint8_t)link;
    return (struct walk){parser, frame, packet, hg_open_frame(link, frame, length), NULL, 0};
}

__attribute__((noinline)) void hg_parse_thoroughly(const struct hg_parser *parser, enum hg_link link,
                                                   const uint8_t *restrict frame, uint32_t length,
                                                   struct hg_packet *restrict packet)
{
    struct walk walk = begin(parser, link, frame, length, packet);
    enum next next = TRUSTED_LEVEL;
    unsigned depth = 0;
    while (next == TRUSTED_LEVEL)
        next = read_level(&walk, TRUSTED | (++depth > MAX_DEPTH ? LAST : 0));
    while (next == UNTRUSTED_LEVEL)
        next = read_level(&walk, ++depth > MAX_DEPTH ? LAST : 0);
}

/* Most frames have at most one tunnel, and nothing odd on either side of it. Returns false for the others. */
HG_STEP bool parse_simple(const struct hg_parser *parser, const uint8_t *frame, uint32_t length,
                          struct hg_packet *packet)
{
    struct walk walk = begin(parser, HG_LINK_ETHERNET, frame, length, packet);
    enum next next = read_level(&walk, FAST_PATH | TRUSTED);
    if (next == TRUSTED_LEVEL)
        next = read_level(&walk, FAST_PATH | TRUSTED | LAST);
    else if (next == UNTRUSTED_LEVEL)
        next = read_level(&walk, FAST_PATH | LAST);
    return next != NEEDS_SLOW_PATH;
}

void hg_parse(const struct hg_parser *parser, const uint8_t *restrict frame, uint32_t length,
              struct hg_packet *restrict packet)
{
    if (HG_UNLIKELY(parser->link != HG_LINK_ETHERNET || !parse_simple(parser, frame, length, packet)))
        hg_parse_thoroughly(parser, parser->link, frame, length, packet);
}

/* Field by field, because one wide load of what small stores have just written would stall. */
HG_STEP void copy_tuple(struct hg_tuple *to, const struct hg_tuple *from)
{
    to->addresses = from->addresses;
    to->ports = from->ports;
    to->protocol = from->protocol;
    to->width = from->width;
    to->tcp_flags = from->tcp_flags;
    to->has_ports = from->has_ports;
}

uint8_t hg_parse_simple_tunnel(const struct hg_parser *parser, const uint8_t *restrict frame, uint32_t length,
                               struct hg_tuple *restrict flow, struct hg_tuple *restrict trusted)
{
    /* The compiler drops the work for all the fields that are not read here. */
    struct hg_packet packet;
    if (!parse_simple(parser, frame, length, &packet) ||
        (packet.traits & (HG_TUNNELLED | HG_LOOPED)) != HG_TUNNELLED)
        return 0;
    copy_tuple(flow, &packet.flow);
    copy_tuple(trusted, &packet.trusted);
    return packet.traits;
}
