#include "packet/link.h"

/* The sizes of tags, each without the EtherType that announces it. */
enum { VNTAG_SIZE = 6, ETAG_SIZE = 8, PBB_SIZE = 4, SNAP_SIZE = 8, PPPOE_SIZE = 6 };
enum { PPP_IPV4 = 0x21, PPP_IPV6 = 0x57, PPP_MPLS = 0x281, PPP_MPLS_MULTICAST = 0x283 };

/* Only under the organisation codes of RFC 1042 and 802.1H is SNAP's last field an EtherType. */
static void skip_snap(struct hg_cursor *cursor)
{
    if (hg_has(cursor, SNAP_SIZE) && memcmp(cursor->at, "\xaa\xaa\x03\0\0", 5) == 0 &&
        (cursor->at[5] == 0 || cursor->at[5] == 0xf8))
        hg_skip_typed(cursor, SNAP_SIZE);
    else
        cursor->type = HG_TYPE_NONE;
}

/* The address and control bytes may be left out, and so may a protocol's leading zero. */
static uint32_t skip_ppp(struct hg_cursor *cursor)
{
    if (hg_has(cursor, 2) && hg_be16(cursor->at) == 0xff03)
        cursor->at += 2;
    if (!hg_has(cursor, 2))
        return HG_TYPE_NONE;
    bool compressed = cursor->at[0] & 1;
    unsigned protocol = compressed ? cursor->at[0] : hg_be16(cursor->at);
    cursor->at += compressed ? 1 : 2;
    switch (protocol) {
    case PPP_IPV4:
        return HG_TYPE_IPV4;
    case PPP_IPV6:
        return HG_TYPE_IPV6;
    case PPP_MPLS:
    case PPP_MPLS_MULTICAST:
        return HG_TYPE_MPLS;
    default:
        return HG_TYPE_NONE;
    }
}

/* Returns false at a header that is no tag. */
static bool skip_tag(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    uint32_t type = cursor->type;
    if (type != HG_TYPE_ETHERNET)
        hg_note_type(trusted, type);

    if (hg_is_vlan(type))
        hg_skip_vlan(cursor, trusted);
    else if (type == HG_TYPE_ETHERNET)
        hg_skip_ethernet(cursor, trusted);
    else if (type == HG_TYPE_VNTAG)
        hg_skip_typed(cursor, VNTAG_SIZE);
    else if (type == HG_TYPE_ETAG)
        hg_skip_typed(cursor, ETAG_SIZE);
    else if (type == HG_TYPE_PBB)
        cursor->type = hg_skip(cursor, PBB_SIZE) ? HG_TYPE_ETHERNET : HG_TYPE_NONE;
    else if (type == HG_TYPE_PPPOE)
        cursor->type = hg_skip(cursor, PPPOE_SIZE) ? skip_ppp(cursor) : HG_TYPE_NONE;
    else if (type == HG_TYPE_PPP)
        cursor->type = skip_ppp(cursor);
    else if (type < HG_TYPE_LEAST || type == HG_TYPE_JUMBO_LLC)
        skip_snap(cursor);
    else
        return false;
    return true;
}

void hg_skip_tags(struct hg_cursor *cursor, struct hg_packet *trusted)
{
    while (skip_tag(cursor, trusted))
        continue;
}
