/* Walks inwards one IP packet at a time, and keeps track of how far the headers can be trusted. */
#include "packet/parse.h"

#include "packet/transport.h"
#include "packet/tunnel.h"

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

struct walk {
    const struct hg_parser *parser;
    const uint8_t *frame;
    struct hg_packet *packet;
    struct hg_cursor cursor;
};

/* The functions below are compiled once for trusted headers and once for the rest. */

HG_STEP void set_flow(const struct walk *walk, bool trusted, struct hg_tuple tuple)
{
    walk->packet->flow = tuple;
    if (trusted)
        walk->packet->judged = tuple;
}

HG_STEP bool is_quoted(const struct walk *walk, bool trusted)
{
    return !trusted && (walk->packet->traits & HG_ICMP_ERROR);
}

HG_STEP void read_link(struct walk *walk, bool trusted)
{
    struct hg_packet *packet = walk->packet;
    hg_cross_link(&walk->cursor, trusted ? packet : NULL);
    if (walk->cursor.macs && !is_quoted(walk, trusted)) {
        packet->flow_macs = walk->cursor.macs;
        if (trusted)
            packet->judged_macs = walk->cursor.macs;
    }
}

HG_STEP void mark_judged(const struct walk *walk, bool trusted)
{
    if (!trusted)
        return;
    walk->packet->judged_start = (uint32_t)(walk->cursor.at - walk->frame);
    walk->packet->judged_end = (uint32_t)(walk->cursor.end - walk->frame);
}

HG_STEP void read_other(const struct walk *walk, bool trusted)
{
    const uint8_t *macs = walk->cursor.macs;
    struct hg_tuple tuple = {.addresses = macs ? macs : walk->frame, .width = macs ? HG_MAC : HG_NO_ADDRESS};
    set_flow(walk, trusted, tuple);
    mark_judged(walk, trusted);
    uint32_t type = walk->cursor.type, own = walk->parser->ethertype;
    if (trusted && type != HG_TYPE_NONE && (type == own || type == own + 1))
        walk->packet->traits |= HG_LOOPED;
}

HG_STEP void mark_payload(const struct walk *walk, bool trusted, bool has_payload)
{
    if (has_payload && !is_quoted(walk, trusted))
        walk->packet->traits |= HG_PAYLOAD;
}

/* Reads from a link header to the ports. Returns whether the cursor reached a transport header. */
HG_STEP bool read_level(struct walk *walk, bool trusted, struct hg_tuple *tuple)
{
    struct hg_cursor *cursor = &walk->cursor;
    read_link(walk, trusted);
    if (HG_UNLIKELY(!hg_ip_header_at(cursor))) {
        read_other(walk, trusted);
        return false;
    }
    hg_narrow_to_ip(cursor);
    mark_judged(walk, trusted);

    bool quoted = is_quoted(walk, trusted);
    if (HG_UNLIKELY(!hg_cross_ip(cursor, tuple, quoted ? NULL : walk->packet))) {
        set_flow(walk, trusted, *tuple);
        mark_payload(walk, trusted, cursor->missing == HG_UNKNOWN_LENGTH);
        return false;
    }
    hg_read_transport(cursor, tuple);
    if (quoted)
        tuple->tcp_flags = 0;
    set_flow(walk, trusted, *tuple);
    return true;
}

enum next { FINISHED, TRUSTED_LEVEL, UNTRUSTED_LEVEL };

HG_STEP enum next enter_tunnel(const struct walk *walk, bool trusted, const struct hg_tuple *ends)
{
    struct hg_packet *packet = walk->packet;
    if (!hg_home_holds_both(&walk->parser->home, ends->addresses, ends->width)) {
        packet->traits |= HG_TUNNELLED | HG_FOREIGN;
        return UNTRUSTED_LEVEL;
    }
    packet->traits |= HG_TUNNELLED;
    if (trusted && walk->cursor.type == HG_TYPE_ETHERNET && !packet->fragment_count) {
        packet->carried_start = (uint32_t)(walk->cursor.at - walk->frame);
        packet->carried_end = (uint32_t)(walk->cursor.end - walk->frame);
    }
    return trusted ? TRUSTED_LEVEL : UNTRUSTED_LEVEL;
}

HG_STEP enum next step(struct walk *walk, bool trusted, bool may_descend)
{
    struct hg_cursor *cursor = &walk->cursor;
    struct hg_tuple tuple;
    if (!read_level(walk, trusted, &tuple))
        return FINISHED;
    if (tuple.protocol != IPPROTO_TCP) {
        if (may_descend && walk->parser->inner && hg_open_tunnel(cursor, tuple.protocol))
            return enter_tunnel(walk, trusted, &tuple);
        if (hg_is_icmp_error(cursor, tuple.protocol)) {
            walk->packet->traits |= HG_ICMP_ERROR;
            return may_descend && hg_open_quote(cursor) ? UNTRUSTED_LEVEL : FINISHED;
        }
    }
    mark_payload(walk, trusted, hg_declared(cursor) > hg_transport_size(cursor, tuple.protocol));
    return FINISHED;
}

void hg_parse(const struct hg_parser *parser, const uint8_t *frame, uint32_t length, struct hg_packet *packet)
{
    packet->traits = 0;
    packet->flow_macs = packet->judged_macs = NULL;
    packet->carried_start = packet->carried_end = 0;
    packet->vlan_count = packet->type_count = packet->fragment_count = 0;

    struct walk walk = {parser, frame, packet, hg_open_frame(parser->link, frame, length)};
    /* The outermost level stands apart, as much about it is known when this is compiled. */
    enum next next = step(&walk, true, true);
    unsigned depth = 1;
    while (next == TRUSTED_LEVEL)
        next = step(&walk, true, ++depth <= MAX_DEPTH);
    while (next == UNTRUSTED_LEVEL)
        next = step(&walk, false, ++depth <= MAX_DEPTH);
}
