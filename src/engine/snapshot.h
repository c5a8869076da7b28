/* All that the lcores know of the configuration. The control thread builds a new one for every change. */
#pragma once

#include "balance/layout.h"
#include "engine/policy.h"
#include "flow/shunts.h"
#include "packet/parse.h"
#include "sensor/sensor.h"

/* A destination is the slot of a sensor that has a ring, or this plus a port. */
#define HG_PORT_DESTINATIONS HG_MAX_SENSORS
#define HG_DESTINATIONS (HG_PORT_DESTINATIONS + HG_MAX_PORTS)

struct hg_group {
    enum hg_key key;
    bool balanced, trims, needs_entropy;
    uint32_t shunt_after;
    struct hg_trim trim;
    struct hg_layout layout; /* of the sensors that take new connections */
};

struct hg_snapshot {
    bool simple;      /* one group that places by an IP key's hash and does nothing else */
    bool parse_fully; /* something needs more of a plain frame than its tuple */
    bool counts_payloads, balances;
    unsigned group_count, depth;
    struct hg_policy policy;  /* borrowed */
    struct hg_shunts *shunts; /* owned; NULL for none */

    /* By sensor: its group plus one if it keeps its connections, or takes new ones; else 0. */
    uint8_t keeps[HG_MAX_SENSORS], takes[HG_MAX_SENSORS];

    /* These also cover removed sensors, for which frames may still be on their way. */
    int sole_destination; /* -1 if there are several */
    unsigned slots;
    uint16_t destinations[HG_MAX_SENSORS];
    struct hg_shared_ring *rings[HG_MAX_SENSORS];
    struct hg_framing framings[HG_MAX_SENSORS];

    unsigned tunnel_mac_count;
    uint8_t tunnel_macs[HG_MAX_PORTS][HG_MAC]; /* of the ports that VXLAN leaves from */

    struct hg_parser parser;
    struct hg_group groups[HG_MAX_GROUPS];
};

/* A sensor as one snapshot has it. */
struct hg_seat {
    const struct hg_sensor *sensor;
    bool removed, down, draining;
    unsigned mtu;
};

/* How connections are told apart and kept together: what an agent learns from its daemon. */
struct hg_keying {
    enum hg_key key;
    bool inner;
    struct hg_home home;
};

struct hg_snapshot_parts {
    const struct hg_config *config;
    const struct hg_policy *policy;
    const struct hg_keying *adopted; /* for what the configuration leaves open; may be NULL */
    enum hg_link link;
    const struct hg_seat *seats; /* by slot */
    unsigned slots, depth;
    struct hg_shunts *shunts; /* taken over */
};

/* Every group must have a seat that is not removed. */
struct hg_snapshot *hg_snapshot_create(const struct hg_snapshot_parts *parts);
void hg_snapshot_free(struct hg_snapshot *snapshot);

/* The groups, a bit each, that shunt a connection once it has had this many packets with payload. */
static inline uint8_t hg_groups_past(const struct hg_snapshot *snapshot, uint32_t payloads)
{
    unsigned groups = 0;
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        uint32_t limit = snapshot->groups[group].shunt_after;
        groups |= (unsigned)(limit && payloads >= limit) << group;
    }
    return (uint8_t)groups;
}
