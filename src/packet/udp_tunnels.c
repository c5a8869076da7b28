/* The table of tunnels over UDP, and the openers of those that the fast path does not know. */
#include "packet/udp_tunnels.h"

enum { GPE_VERSION = 0x30, GPE_VNI = 0x08, GPE_NEXT_PROTOCOL = 0x04, GPE_FIRST_SHIM = 0x80 };

static enum hg_evidence open_vxlan_gpe(struct hg_cursor *cursor, bool usual_ports)
{
    const uint8_t *header = cursor->at;
    if (!hg_skip(cursor, HG_VXLAN_SIZE) || (header[0] & GPE_VERSION) ||
        !(header[0] & (GPE_VNI | GPE_NEXT_PROTOCOL)))
        return HG_NO_TUNNEL;
    uint8_t next = header[3];
    bool has_next = header[0] & GPE_NEXT_PROTOCOL;
    /* A shim, such as in-band telemetry, gives the number of words after its first, and what follows it. */
    while (has_next && next >= GPE_FIRST_SHIM) {
        const uint8_t *shim = cursor->at;
        if (!hg_skip(cursor, 4) || !hg_skip(cursor, shim[1] * 4U))
            return HG_NO_TUNNEL;
        next = shim[3];
    }
    cursor->type = has_next ? hg_type_of_next_protocol(next) : HG_TYPE_ETHERNET;
    return hg_udp_evidence_needed(usual_ports && !(header[0] & 0xc0) && !hg_be16(header + 1) && !header[7] &&
                                  next == header[3]);
}

static enum hg_evidence open_gre(struct hg_cursor *cursor, bool usual_ports)
{
    const uint16_t defined = HG_GRE_CHECKSUM | HG_GRE_KEY | HG_GRE_SEQUENCE;
    const uint8_t *header = cursor->at;
    if (hg_open_gre(cursor) == HG_NO_TUNNEL)
        return HG_NO_TUNNEL;
    return hg_udp_evidence_needed(usual_ports && !(hg_be16(header) & ~defined) &&
                                  cursor->type == HG_TYPE_ETHERNET);
}

/* Any bytes can be read as labels, so all the proof must come from the payload. */
static enum hg_evidence open_mpls(struct hg_cursor *cursor, bool usual_ports)
{
    (void)usual_ports;
    cursor->type = HG_TYPE_MPLS;
    return HG_SEEN_EXACT;
}

static uint32_t type_of_tzsp_encapsulation(uint16_t encapsulation)
{
    enum { ETHERNET = 1, PPP = 4, RAW = 7, WIRELESS = 18, RADIOTAP = 126 };
    return encapsulation == ETHERNET   ? HG_TYPE_ETHERNET
           : encapsulation == PPP      ? HG_TYPE_PPP
           : encapsulation == RAW      ? HG_TYPE_RAW_IP
           : encapsulation == WIRELESS ? HG_TYPE_WIRELESS
           : encapsulation == RADIOTAP ? HG_TYPE_RADIOTAP
                                       : HG_TYPE_NONE;
}

static enum hg_evidence open_tzsp(struct hg_cursor *cursor, bool usual_ports)
{
    enum { PADDING, END };
    const uint8_t *header = cursor->at;
    /* Version 1, and a packet that was received or is to be sent. */
    if (!hg_skip(cursor, 4) || header[0] != 1 || header[1] > 1)
        return HG_NO_TUNNEL;
    cursor->type = type_of_tzsp_encapsulation(hg_be16(header + 2));
    while (hg_skip(cursor, 1)) {
        uint8_t tag = cursor->at[-1];
        if (tag == END)
            return hg_udp_evidence_needed(usual_ports);
        if (tag != PADDING && !(hg_skip(cursor, 1) && hg_skip(cursor, cursor->at[-1])))
            break;
    }
    return HG_NO_TUNNEL;
}

enum { CAPWAP_SIZE = 8, CAPWAP_NATIVE = 0x01, CAPWAP_LAST = 0x40, CAPWAP_KEEP_ALIVE = 0x08 };

/* The size of a header of version 0 that no DTLS hides and that is no keep-alive; else 0. */
static uint32_t capwap_header_size(const struct hg_cursor *cursor)
{
    if (!hg_has(cursor, CAPWAP_SIZE) || cursor->at[0] || (cursor->at[3] & CAPWAP_KEEP_ALIVE))
        return 0;
    uint32_t size = (cursor->at[1] >> 3) * 4U;
    return size >= CAPWAP_SIZE && hg_has(cursor, size) ? size : 0;
}

/* The binding to 802.11 is the only one in use. */
static bool is_standard_capwap(const uint8_t *header)
{
    return (header[2] >> 1 & 0x1f) == 1 && !(header[3] & 0x07) && !(header[7] & 0x07);
}

static enum hg_evidence open_capwap(struct hg_cursor *cursor, bool usual_ports)
{
    const uint8_t *header = cursor->at;
    uint32_t size = capwap_header_size(cursor);
    if (!size)
        return HG_NO_TUNNEL;
    if (header[3] & HG_CAPWAP_FRAGMENT) {
        if (hg_be16(header + 6))
            return HG_NO_TUNNEL;
        cursor->missing = HG_UNKNOWN_LENGTH;
    }
    cursor->at += size;
    cursor->type = header[2] & CAPWAP_NATIVE ? HG_TYPE_WIRELESS : HG_TYPE_ETHERNET;
    return hg_udp_evidence_needed(usual_ports && is_standard_capwap(header));
}

/* CAPWAP cuts long frames up by itself, as IP would. */
static void note_capwap_fragment(struct hg_cursor cursor, const struct hg_tuple *ends,
                                 struct hg_packet *levels)
{
    const uint8_t *header = cursor.at, *udp = header - HG_UDP_SIZE;
    uint32_t size = capwap_header_size(&cursor);
    if (!size || !(header[3] & HG_CAPWAP_FRAGMENT) || !is_standard_capwap(header))
        return;
    struct hg_fragment fragment = {
        .addresses = ends->addresses,
        .header = header,
        /* Access points behind one address differ by their port, which may be the source or the destination.
         */
        .id = (uint32_t)(hg_be16(udp) ^ hg_be16(udp + 2)) << 16 | hg_be16(header + 4),
        .offset = hg_be16(header + 6),
        .width = ends->width,
        .protocol = IPPROTO_UDP,
        .more = !(header[3] & CAPWAP_LAST),
        .by_capwap = true,
    };
    if (fragment.offset || fragment.more)
        hg_enter_fragment(&cursor, size, fragment, levels);
}

static enum hg_evidence open_l2tp(struct hg_cursor *cursor, bool usual_ports)
{
    enum { CONTROL = 0x8000, LENGTH = 0x4000, SEQUENCE = 0x0800, OFFSET = 0x0200, VERSION = 0x000f };
    (void)usual_ports;
    uint16_t flags = hg_has(cursor, 2) ? hg_be16(cursor->at) : 0;
    if ((flags & (CONTROL | VERSION)) != 2 ||
        !hg_skip(cursor, 6 + (flags & LENGTH ? 2 : 0) + (flags & SEQUENCE ? 4 : 0)))
        return HG_NO_TUNNEL;
    if ((flags & OFFSET) && !(hg_skip(cursor, 2) && hg_skip(cursor, hg_be16(cursor->at - 2))))
        return HG_NO_TUNNEL;
    cursor->type = HG_TYPE_PPP;
    return hg_udp_evidence_needed(false);
}

/* In 2001::/32, or link-local, as while a client asks its server for a prefix. */
static bool is_teredo_address(const uint8_t *address)
{
    return memcmp(address, "\x20\x01\0\0", 4) == 0 || memcmp(address, "\xfe\x80\0\0", 4) == 0;
}

/* Teredo needs no header, and a DNS message can pass for IPv6 by its length. So the addresses must fit too.
 */
static enum hg_evidence open_teredo(struct hg_cursor *cursor, bool usual_ports)
{
    enum { ORIGIN, AUTHENTICATION, ORIGIN_SIZE = 8, AUTHENTICATION_SIZE = 13 };
    (void)usual_ports;
    if (hg_has(cursor, 4) && hg_be16(cursor->at) == AUTHENTICATION &&
        !hg_skip(cursor, AUTHENTICATION_SIZE + cursor->at[2] + cursor->at[3]))
        return HG_NO_TUNNEL;
    if (hg_has(cursor, ORIGIN_SIZE) && hg_be16(cursor->at) == ORIGIN)
        cursor->at += ORIGIN_SIZE;
    cursor->type = HG_TYPE_IPV6;
    if (!hg_ip_header_at(cursor))
        return HG_NO_TUNNEL;
    const uint8_t *source = hg_ipv6_tuple(cursor->at).addresses;
    return is_teredo_address(source) || is_teredo_address(source + HG_IPV6) ? hg_udp_evidence_needed(false)
                                                                            : HG_NO_TUNNEL;
}

static const struct udp_tunnel {
    const char *name;
    uint16_t ports[HG_STANDARD_PORTS_PER_KIND];
    /* usual_ports means that the packet goes to the tunnel's port, and comes from no service's. */
    enum hg_evidence (*open)(struct hg_cursor *cursor, bool usual_ports);
    void (*note_fragment)(struct hg_cursor cursor, const struct hg_tuple *ends, struct hg_packet *levels);
} tunnels[HG_TUNNEL_KIND_COUNT] = {
    [HG_TUNNEL_VXLAN] = {"vxlan", {HG_VXLAN_PORT, 8472}, hg_open_vxlan, NULL},
    [HG_TUNNEL_GENEVE] = {"geneve", {6081}, hg_open_geneve, NULL},
    [HG_TUNNEL_GTP] = {"gtp", {2152}, hg_open_gtp, NULL},
    [HG_TUNNEL_VXLAN_GPE] = {"vxlan-gpe", {4790}, open_vxlan_gpe, NULL},
    [HG_TUNNEL_GRE] = {"gre", {4754}, open_gre, NULL},
    [HG_TUNNEL_MPLS] = {"mpls", {6635}, open_mpls, NULL},
    [HG_TUNNEL_TZSP] = {"tzsp", {37008}, open_tzsp, NULL},
    [HG_TUNNEL_CAPWAP] = {"capwap", {5247}, open_capwap, note_capwap_fragment},
    [HG_TUNNEL_L2TP] = {"l2tp", {1701}, open_l2tp, NULL},
    [HG_TUNNEL_TEREDO] = {"teredo", {3544}, open_teredo, NULL},
};

const char *hg_tunnel_kind_name(enum hg_tunnel_kind kind)
{
    return tunnels[kind].name;
}

static void add_to_map(struct hg_tunnel_port_map *map, struct hg_tunnel_port entry)
{
    uint16_t bit = htobe16(entry.port);
    map->bits[bit / 64] |= UINT64_C(1) << bit % 64;
    map->all[map->count++] = entry;
    if (!map->by_low_byte[(uint8_t)entry.port].port)
        map->by_low_byte[(uint8_t)entry.port] = entry;
}

void hg_tunnel_port_map_init(struct hg_tunnel_port_map *map, const struct hg_tunnel_ports *added)
{
    memset(map, 0, sizeof *map);
    map->added = *added;
    for (unsigned i = 0; i < added->count; i++)
        add_to_map(map, added->all[i]);
    for (unsigned kind = 0; kind < HG_TUNNEL_KIND_COUNT; kind++)
        for (unsigned i = 0; i < HG_STANDARD_PORTS_PER_KIND && tunnels[kind].ports[i]; i++)
            add_to_map(map, (struct hg_tunnel_port){tunnels[kind].ports[i], (uint16_t)kind});
}

bool hg_open_udp_tunnel(const struct hg_tunnel_port_map *map, struct hg_cursor *cursor,
                        const struct hg_tuple *ends, struct hg_packet *levels)
{
    enum { DESTINATION, SOURCE };
    struct hg_cursor payload = *cursor;
    if (!hg_skip_udp(&payload) || !hg_has_tunnel_port(map, hg_load32(cursor->at)))
        return false;
    const uint16_t ports[] = {[DESTINATION] = hg_be16(cursor->at + 2), [SOURCE] = hg_be16(cursor->at)};
    for (unsigned side = DESTINATION; side <= SOURCE; side++) {
        /* If the other port is a service's, the packet is more likely that service's. */
        bool beside_service = ports[!side] < IPPORT_RESERVED;
        for (const struct hg_tunnel_port *entry = map->all; entry < map->all + map->count; entry++) {
            if (entry->port != ports[side])
                continue;
            const struct udp_tunnel *tunnel = &tunnels[entry->kind];
            struct hg_cursor inside = payload;
            enum hg_evidence needed = tunnel->open(&inside, side == DESTINATION && !beside_service);
            bool proven = needed != HG_NO_TUNNEL && hg_payload_confirms_tunnel(inside, needed);
            if (tunnel->note_fragment && levels && !beside_service) {
                tunnel->note_fragment(payload, ends, levels);
                levels = NULL; /* both ports may be the tunnel's */
            }
            if (proven) {
                *cursor = inside;
                return true;
            }
        }
    }
    return false;
}
