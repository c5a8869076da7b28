#include "history/community_id.h"

#include <resolv.h>
#include <string.h>

#include <sha1.h>

/* The type that answers this one, or that it answers. Suricata takes 0 for a type that has none. */
static uint8_t icmp_counterpart(unsigned width, uint8_t type)
{
    static const uint8_t ipv4[][2] = {{8, 0}, {13, 14}, {15, 16}, {10, 9}, {17, 18}, {0}};
    static const uint8_t ipv6[][2] = {{128, 129}, {133, 134}, {135, 136}, {130, 131},
                                      {139, 140}, {144, 145}, {0}};
    for (const uint8_t(*pair)[2] = width == HG_IPV4 ? ipv4 : ipv6; (*pair)[0]; pair++)
        if (type == (*pair)[0] || type == (*pair)[1])
            return (*pair)[type == (*pair)[0]];
    return 0;
}

bool hg_community_id(const struct hg_connection *connection, char text[HG_COMMUNITY_ID_SIZE])
{
    size_t width = connection->width;
    bool is_icmp = connection->protocol == (width == HG_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
    bool uses_ports =
        is_icmp || (hg_protocol_has_ports(connection->protocol) && connection->protocol != IPPROTO_UDPLITE);
    if (uses_ports && !connection->has_ports && !connection->has_icmp_type)
        return false;

    uint8_t ports[2][2] = {{0, connection->icmp_type}, {0, icmp_counterpart(width, connection->icmp_type)}};
    if (!is_icmp)
        memcpy(ports, &connection->ports, sizeof ports);
    const uint8_t *addresses[2] = {connection->addresses, connection->addresses + width};
    int order = memcmp(addresses[0], addresses[1], width);
    unsigned first = (order ? order : memcmp(ports[0], ports[1], sizeof ports[0])) > 0;

    const uint8_t seed[2] = {0}, protocol[2] = {connection->protocol, 0};
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1_CTX sha;
    SHA1Init(&sha);
    SHA1Update(&sha, seed, sizeof seed);
    SHA1Update(&sha, addresses[first], width);
    SHA1Update(&sha, addresses[!first], width);
    SHA1Update(&sha, protocol, sizeof protocol);
    if (uses_ports) {
        SHA1Update(&sha, ports[first], sizeof ports[0]);
        SHA1Update(&sha, ports[!first], sizeof ports[0]);
    }
    SHA1Final(digest, &sha);
    text[0] = '1';
    text[1] = ':';
    b64_ntop(digest, sizeof digest, text + 2, HG_COMMUNITY_ID_SIZE - 2);
    return true;
}
