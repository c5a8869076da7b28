/* Finds the tunnel, if there is one, in a UDP packet. */
#pragma once

#include "packet/tunnel.h"
#include "packet/tunnel_ports.h"

/* Moves from the UDP header to the payload, and ends the cursor where that ends. */
HG_STEP bool hg_skip_udp(struct hg_cursor *cursor)
{
    if (!hg_has(cursor, HG_UDP_SIZE))
        return false;
    uint32_t length = hg_be16(cursor->at + 4);
    if (length > hg_declared(cursor))
        return false;
    if (HG_LIKELY(length)) /* else left open, as in a jumbogram */
        hg_narrow(cursor, length);
    cursor->macs = NULL;
    return hg_skip(cursor, HG_UDP_SIZE);
}

/*
 * The fast path's part of hg_open_udp_tunnel: it knows the commonest kinds, and only by the destination port.
 * It does not look at the payload, which the caller must find to be simple IP.
 */
HG_STEP bool hg_open_common_udp_tunnel(const struct hg_tunnel_port_map *map, struct hg_cursor *cursor)
{
    if (!hg_skip_udp(cursor))
        return false;
    uint16_t destination = hg_be16(cursor->at - HG_UDP_SIZE + 2);
    const struct hg_tunnel_port entry = map->by_low_byte[(uint8_t)destination];
    if (entry.port != destination || !destination)
        return false;
    if (entry.kind == HG_TUNNEL_VXLAN)
        return hg_open_vxlan(cursor, false) != HG_NO_TUNNEL;
    if (entry.kind == HG_TUNNEL_GENEVE)
        return hg_open_geneve(cursor, false) != HG_NO_TUNNEL;
    return entry.kind == HG_TUNNEL_GTP && hg_open_gtp(cursor, false) != HG_NO_TUNNEL;
}

/*
 * Tries the kinds of the destination port, then those of the source port. If one proves itself, it moves the
 * cursor from the UDP header to the tunnel's payload and returns true. A tunnel's own fragmentation is noted
 * in levels, unless that is NULL.
 */
bool hg_open_udp_tunnel(const struct hg_tunnel_port_map *map, struct hg_cursor *cursor,
                        const struct hg_tuple *ends, struct hg_packet *levels);
