/* The table of headers below IP. */
#include "packet/link.h"

#include "packet/capture_headers.h"
#include "packet/tunnel.h"
#include "packet/wireless.h"

/*
 * Each skip_ function takes a cursor behind the EtherType that announces its header. It moves on and sets the
 * type of what follows, or returns false if the header cannot be looked through.
 */

/* Only under the organisation codes of RFC 1042 and 802.1H is SNAP's last field an EtherType. */
bool hg_skip_snap(struct hg_cursor *cursor)
{
    enum { SNAP_SIZE = 8 };
    return hg_has(cursor, SNAP_SIZE) && memcmp(cursor->at, "\xaa\xaa\x03\0\0", 5) == 0 &&
           (cursor->at[5] == 0 || cursor->at[5] == 0xf8) && hg_skip_typed(cursor, SNAP_SIZE);
}

/* The address and control bytes may be left out, and so may a protocol's leading zero. */
static bool skip_ppp(struct hg_cursor *cursor)
{
    enum { IPV4 = 0x21, BRIDGED = 0x31, IPV6 = 0x57, MPLS = 0x281, MPLS_MULTICAST = 0x283 };
    if (hg_has(cursor, 2) && hg_be16(cursor->at) == 0xff03)
        cursor->at += 2;
    if (!hg_has(cursor, 2))
        return false;
    bool compressed = cursor->at[0] & 1;
    unsigned protocol = compressed ? cursor->at[0] : hg_be16(cursor->at);
    cursor->at += compressed ? 1 : 2;
    switch (protocol) {
    case IPV4:
        cursor->type = HG_TYPE_IPV4;
        return true;
    case IPV6:
        cursor->type = HG_TYPE_IPV6;
        return true;
    case MPLS:
    case MPLS_MULTICAST:
        cursor->type = HG_TYPE_MPLS;
        return true;
    case BRIDGED: /* flags, then 1 for Ethernet */
        cursor->type = HG_TYPE_ETHERNET;
        return hg_skip(cursor, 2) && cursor->at[-1] == 1;
    default:
        return false;
    }
}

static bool skip_pppoe(struct hg_cursor *cursor)
{
    return hg_skip(cursor, 6) && skip_ppp(cursor);
}

/* A version, and options counted in words. The next type follows those on Ethernet, but comes first in GRE.
 */
static bool skip_cisco_metadata(struct hg_cursor *cursor)
{
    const uint8_t *header = cursor->at;
    if (!hg_has(cursor, 4))
        return false;
    bool type_is_first = hg_be16(header) >= HG_TYPE_LEAST;
    uint32_t words = header[type_is_first ? 3 : 1];
    if (!hg_skip_typed(cursor, 4 + 4 * (words ? words : 1)))
        return false;
    if (type_is_first)
        cursor->type = hg_be16(header);
    return true;
}

/* Subtype 1 is a time stamp. Its format says whether it has 64 bits or 48. */
static bool skip_arista(struct hg_cursor *cursor)
{
    if (!hg_has(cursor, 4) || hg_be16(cursor->at) != 1)
        return false;
    unsigned format = cursor->at[3] >> 4;
    return (format == 1 || format == 2) && hg_skip_typed(cursor, format == 1 ? 14 : 12);
}

uint32_t hg_type_of_next_protocol(uint8_t protocol)
{
    static const uint32_t types[] = {HG_TYPE_NONE,     HG_TYPE_IPV4, HG_TYPE_IPV6,
                                     HG_TYPE_ETHERNET, HG_TYPE_NSH,  HG_TYPE_MPLS};
    return protocol < sizeof types / sizeof *types ? types[protocol] : HG_TYPE_NONE;
}

/* Version 0, with a length in words that covers the metadata. */
static bool skip_nsh(struct hg_cursor *cursor)
{
    enum { LEAST_SIZE = 8 };
    const uint8_t *header = cursor->at;
    if (!hg_has(cursor, LEAST_SIZE) || header[0] >> 6)
        return false;
    uint32_t size = (header[1] & 0x3fU) * 4;
    cursor->type = hg_type_of_next_protocol(header[3]);
    return size >= LEAST_SIZE && cursor->type != HG_TYPE_NONE && hg_skip(cursor, size);
}

static bool skip_macsec(struct hg_cursor *cursor)
{
    enum { VERSION = 0x80, HAS_CHANNEL_ID = 0x20, ENCRYPTED = 0x08 };
    return hg_has(cursor, 1) && !(cursor->at[0] & (VERSION | ENCRYPTED)) &&
           hg_skip_typed(cursor, cursor->at[0] & HAS_CHANNEL_ID ? 16 : 8);
}

/* Aruba's GRE carries 802.11, or Ethernet if the access point has already converted the frame. */
static bool skip_aruba(struct hg_cursor *cursor)
{
    struct hg_cursor wired = *cursor;
    wired.type = HG_TYPE_ETHERNET;
    cursor->type = hg_payload_confirms_tunnel(wired, HG_SEEN_VALID_IP) ? HG_TYPE_ETHERNET : HG_TYPE_WIRELESS;
    return true;
}

static bool skip_to_raw_ip(struct hg_cursor *cursor)
{
    cursor->type = hg_type_by_version(cursor);
    return true;
}

/* A header has a function that passes it, or else a fixed size. Sizes leave out the announcing EtherType. */
static const struct link_header {
    uint32_t type;
    uint8_t size;
    bool carries_ethernet; /* if not, the header ends in an EtherType */
    bool (*skip)(struct hg_cursor *cursor);
} headers[] = {
    {HG_TYPE_PPPOE, .skip = skip_pppoe},
    {HG_TYPE_PPP, .skip = skip_ppp},
    {HG_TYPE_LLC, .skip = hg_skip_snap},
    {0x8926, .size = 6},                           /* VN-Tag */
    {0x893f, .size = 8},                           /* E-Tag */
    {0x8988, .size = 8},                           /* Cisco's time tag */
    {0x88e7, .size = 4, .carries_ethernet = true}, /* PBB */
    {0x8903, .size = 2, .carries_ethernet = true}, /* FabricPath */
    {0x8909, .skip = skip_cisco_metadata},
    {0xd28b, .skip = skip_arista},
    {0x88e5, .skip = skip_macsec},
    {HG_TYPE_NSH, .skip = skip_nsh},
    {HG_TYPE_WIRELESS, .skip = hg_skip_wireless},
    {HG_TYPE_ARUBA, .skip = skip_aruba},
    {HG_TYPE_RAW_IP, .skip = skip_to_raw_ip},
    {HG_TYPE_SERIAL, .skip = hg_skip_serial},
    {HG_TYPE_NFLOG, .skip = hg_skip_nflog},
    {HG_TYPE_PPI, .skip = hg_skip_ppi},
    {HG_TYPE_RADIOTAP, .skip = hg_skip_radiotap},
};

bool hg_is_link_header(uint16_t ethertype)
{
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++)
        if (headers[i].type == ethertype)
            return true;
    return hg_is_vlan(ethertype) || hg_is_mpls(ethertype);
}

static bool skip_by_table(struct hg_cursor *cursor)
{
    uint32_t type = cursor->type < HG_TYPE_LEAST ? HG_TYPE_LLC : cursor->type;
    for (const struct link_header *header = headers; header < headers + sizeof headers / sizeof *headers;
         header++) {
        if (header->type != type)
            continue;
        if (header->skip)
            return header->skip(cursor);
        cursor->type = HG_TYPE_ETHERNET;
        return header->carries_ethernet ? hg_skip(cursor, header->size) : hg_skip_typed(cursor, header->size);
    }
    return false;
}

bool hg_skip_tag(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    uint32_t type = cursor->type;
    if (type == HG_TYPE_ETHERNET) {
        hg_skip_ethernet(cursor, trusted);
        return true;
    }
    hg_note_type(trusted, type);
    if (hg_is_vlan(type)) {
        hg_skip_vlan(cursor, trusted);
        return true;
    }
    struct hg_cursor next = *cursor;
    if (hg_is_ip(type) || hg_is_mpls(type) || !skip_by_table(&next))
        return false;
    if (trusted && next.macs != cursor->macs)
        trusted->type_count = 0;
    if (trusted && type == HG_TYPE_WIRELESS)
        trusted->is_aggregate |= hg_wireless_may_hold_several(*cursor);
    *cursor = next;
    return true;
}
