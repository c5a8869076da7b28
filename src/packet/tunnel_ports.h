/* The kinds of tunnel over UDP, and the ports on which each is looked for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <headgate/limits.h>

/* These values travel in probes, so a new kind goes last. Each has its row in udp_tunnels.c. */
enum hg_tunnel_kind {
    HG_TUNNEL_VXLAN,
    HG_TUNNEL_GENEVE,
    HG_TUNNEL_GTP,
    HG_TUNNEL_VXLAN_GPE,
    HG_TUNNEL_GRE,
    HG_TUNNEL_MPLS,
    HG_TUNNEL_TZSP,
    HG_TUNNEL_CAPWAP,
    HG_TUNNEL_L2TP,
    HG_TUNNEL_TEREDO,
    HG_TUNNEL_KIND_COUNT
};

/* The most ports that one kind has by default. */
#define HG_STANDARD_PORTS_PER_KIND 2

struct hg_tunnel_port {
    uint16_t port; /* in host order */
    uint16_t kind;
};

/* The ports that a user has added. */
struct hg_tunnel_ports {
    unsigned count;
    struct hg_tunnel_port all[HG_MAX_TUNNEL_PORTS];
};

/* The added ports and the standard ones, ready for the parser. */
struct hg_tunnel_port_map {
    uint64_t bits[(UINT16_MAX + 1) / 64]; /* indexed by a port in network order */
    struct hg_tunnel_ports added;
    unsigned count;
    struct hg_tunnel_port all[HG_MAX_TUNNEL_PORTS + HG_STANDARD_PORTS_PER_KIND * HG_TUNNEL_KIND_COUNT];
    struct hg_tunnel_port by_low_byte[UINT8_MAX + 1]; /* the first of all with that byte; else port 0 */
};

/* Returns the name by which --tunnel-port knows a kind. */
const char *hg_tunnel_kind_name(enum hg_tunnel_kind kind);

/* Fills in the map. Where kinds share a port, the added ones are tried first. */
void hg_tunnel_port_map_init(struct hg_tunnel_port_map *map, const struct hg_tunnel_ports *added);

/* Whether either port, as they lie in a UDP header, is in the map. */
static inline bool hg_has_tunnel_port(const struct hg_tunnel_port_map *map, uint32_t ports)
{
    const size_t one = (uint16_t)ports, other = ports >> 16;
    return (map->bits[one / 64] >> one % 64 | map->bits[other / 64] >> other % 64) & 1;
}
