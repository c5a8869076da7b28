#include "record/connection.h"

#include "packet/ip.h"

/* Walks the IP header again, since the parser does not keep where it ends. */
static void read_icmp_type(struct hg_connection *connection, const uint8_t *ip, const uint8_t *end)
{
    struct hg_cursor cursor = {.at = ip, .end = end, .missing = HG_UNKNOWN_LENGTH};
    struct hg_tuple tuple;
    cursor.type = connection->width == HG_IPV4 ? HG_TYPE_IPV4 : HG_TYPE_IPV6;
    struct hg_packet packet = {0};
    if (!hg_ip_header_at(&cursor))
        return;
    hg_narrow_to_ip(&cursor);
    if (!hg_cross_ip(&cursor, &tuple, &packet) || !hg_has(&cursor, 2))
        return;
    connection->has_icmp_type = true;
    connection->icmp_type = cursor.at[0];
    connection->icmp_code = cursor.at[1];
}

struct hg_connection hg_connection_of(const struct hg_tuple *tuple, const uint8_t *frame, uint32_t length)
{
    enum { IPV4_ADDRESSES_AT = 12, IPV6_ADDRESSES_AT = 8 };
    struct hg_connection connection = {.ports = tuple->ports,
                                       .protocol = tuple->protocol,
                                       .width = tuple->width,
                                       .has_ports = tuple->has_ports};
    memcpy(connection.addresses, tuple->addresses, (size_t)2 * tuple->width);
    bool is_ipv4 = tuple->width == HG_IPV4;
    uintptr_t ip_at =
        (uintptr_t)tuple->addresses - (uintptr_t)frame - (is_ipv4 ? IPV4_ADDRESSES_AT : IPV6_ADDRESSES_AT);
    if (tuple->protocol == (is_ipv4 ? IPPROTO_ICMP : IPPROTO_ICMPV6) && ip_at < length)
        read_icmp_type(&connection, frame + ip_at, frame + length);
    return connection;
}
