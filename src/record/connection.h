/* A connection as a record names it. */
#pragma once

#include "packet/packet.h"

struct hg_connection {
    uint8_t addresses[2 * HG_IPV6]; /* the source, and right behind it the destination */
    uint32_t ports;                 /* as in struct hg_tuple */
    uint8_t protocol, width;
    uint8_t has_ports, has_icmp_type;
    uint8_t icmp_type, icmp_code;
};

/* Copies an IP tuple. If it points into this frame, ICMP's type and code are read from there. */
struct hg_connection hg_connection_of(const struct hg_tuple *tuple, const uint8_t *frame, uint32_t length);

/* The result points into the connection. */
static inline struct hg_tuple hg_connection_tuple(const struct hg_connection *connection)
{
    return (struct hg_tuple){.addresses = connection->addresses,
                             .ports = connection->ports,
                             .protocol = connection->protocol,
                             .width = connection->width,
                             .has_ports = connection->has_ports != 0};
}
