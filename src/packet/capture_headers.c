#include "packet/capture_headers.h"

#include "packet/link.h"

static const struct {
    uint16_t number;
    enum hg_link link;
} link_types[] = {
    {0, HG_LINK_LOOPBACK},   {1, HG_LINK_ETHERNET}, {9, HG_LINK_SERIAL},     {12, HG_LINK_RAW_IP},
    {50, HG_LINK_SERIAL},    {101, HG_LINK_RAW_IP}, {104, HG_LINK_SERIAL},   {105, HG_LINK_WIRELESS},
    {108, HG_LINK_LOOPBACK}, {113, HG_LINK_COOKED}, {127, HG_LINK_RADIOTAP}, {192, HG_LINK_PPI},
    {228, HG_LINK_RAW_IP},   {229, HG_LINK_RAW_IP}, {239, HG_LINK_NFLOG},    {276, HG_LINK_COOKED2},
};

enum hg_link hg_link_of_number(uint32_t number)
{
    for (size_t i = 0; i < sizeof link_types / sizeof *link_types; i++)
        if (link_types[i].number == number)
            return link_types[i].link;
    return HG_LINK_UNKNOWN;
}

bool hg_skip_serial(struct hg_cursor *cursor)
{
    enum { CISCO_UNICAST = 0x0f00, CISCO_BROADCAST = 0x8f00 };
    if (hg_has(cursor, 2) && (hg_be16(cursor->at) == CISCO_UNICAST || hg_be16(cursor->at) == CISCO_BROADCAST))
        return hg_skip_typed(cursor, 4);
    cursor->type = HG_TYPE_PPP;
    return true;
}

/* Attributes are in the byte order of the host that logged them. Their types are small, which shows it. */
bool hg_skip_nflog(struct hg_cursor *cursor)
{
    enum { PACKET_HEADER = 1, PAYLOAD = 9, FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };
    const uint8_t *family = cursor->at;
    uint32_t ethertype = 0;
    if (!hg_skip(cursor, 4))
        return false;
    for (const uint8_t *attribute = cursor->at; hg_skip(cursor, 4); attribute = cursor->at) {
        bool big_endian = !(attribute[2] & 0x3f);
        uint32_t size = big_endian ? hg_be16(attribute) : le16toh(hg_load16(attribute));
        uint8_t type = attribute[big_endian ? 3 : 2];
        if (type == PAYLOAD) {
            bool is_ip = *family == FAMILY_IPV4 || *family == FAMILY_IPV6;
            cursor->type = is_ip || !ethertype ? HG_TYPE_RAW_IP : ethertype;
            return true;
        }
        if (type == PACKET_HEADER && hg_has(cursor, 2))
            ethertype = hg_be16(cursor->at);
        if (size < 4 || !hg_skip(cursor, (size - 1) & ~3U))
            break;
    }
    return false;
}

/* PPI and radiotap both begin with a version of 0, a byte of flags and their length. */
static bool skip_by_length(struct hg_cursor *cursor)
{
    enum { LEAST_SIZE = 8 };
    uint32_t size = hg_has(cursor, LEAST_SIZE) && !cursor->at[0] ? le16toh(hg_load16(cursor->at + 2)) : 0;
    return size >= LEAST_SIZE && hg_skip(cursor, size);
}

bool hg_skip_ppi(struct hg_cursor *cursor)
{
    const uint8_t *header = cursor->at;
    if (!skip_by_length(cursor))
        return false;
    hg_open_link(cursor, hg_link_of_number(le32toh(hg_load32(header + 4))));
    return true;
}

bool hg_skip_radiotap(struct hg_cursor *cursor)
{
    cursor->type = HG_TYPE_WIRELESS;
    return skip_by_length(cursor);
}
