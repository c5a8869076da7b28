/* All that the lcores know of the configuration. The control thread builds a new one for every change. */
#pragma once

#include "balance/rendezvous.h"
#include "datapath/inherited.h"
#include "datapath/policy.h"
#include "flow/shunts.h"
#include "flow/table.h"
#include "packet/key.h"
#include "packet/parse.h"
#include "packet/trim.h"
#include "queue/feed_queue.h"
#include "queue/shared_ring.h"

/* A destination is the slot of a sensor that has a ring or a feed, or this plus a port. */
#define HG_PORT_DESTINATIONS HG_MAX_SENSORS
#define HG_DESTINATIONS (HG_PORT_DESTINATIONS + HG_MAX_PORTS)

/*
 * What a group keeps from one snapshot to the next. The epochs say when each event last happened, or are 0.
 */
struct hg_group_history {
    uint8_t column;    /* see struct hg_columns */
    uint32_t added;    /* by a reload; in older connections, its column holds nothing yet */
    uint32_t spread;   /* it was added or had been down, so its connections are to go where the hash says */
    uint32_t returned; /* that, or one more of the sensors that they wait for came up */
    uint32_t by_macs;  /* its key became HG_KEY_MAC */
};

struct hg_group {
    struct hg_group_history history;
    enum hg_key key;
    bool balanced, trims, needs_entropy;
    uint32_t shunt_after;
    struct hg_trim trim;
    struct hg_rendezvous rendezvous; /* of the sensors that take new connections */
    struct hg_rendezvous homes;      /* of those, and of the ones that are still awaited */
};

struct hg_snapshot {
    uint64_t dedup_window; /* in nanoseconds; 0 for off */
    bool has_feeds, has_only_a_file;
    bool counts_payloads, follows_handshakes, balances;
    bool reads_all_headers; /* the passes would ask hg_packet_of about every frame in a tunnel */
    bool needs_arrival;     /* something reads the stamps of buffer/arrival.h */
    unsigned group_count, depth;
    uint32_t flow_timeout; /* in seconds */
    uint32_t epoch;        /* rises with each event in a group's history */
    bool awaits_sensors;
    unsigned inherited_count;
    struct hg_columns columns;
    struct hg_policy policy;        /* borrowed */
    struct hg_shunts *shunts;       /* owned; NULL for none */
    struct hg_recording *recording; /* owned; NULL without a history or a capture */

    /*
     * Both are indexed by sensor, and hold its group plus one, or 0 for none. A sensor keeps the connections
     * that it has while it is up, and takes new ones unless it is also draining.
     */
    uint8_t keeps_flows_in[HG_MAX_SENSORS], takes_new_flows_in[HG_MAX_SENSORS];
    bool keeps_all_flows; /* there is one group, and every slot keeps its connections */

    /* These also cover removed sensors, for which frames may still be on their way. */
    int only_destination; /* -1 if there are several */
    unsigned slots;
    uint16_t destinations[HG_MAX_SENSORS];
    struct hg_shared_ring *rings[HG_MAX_SENSORS];
    struct hg_feed_queue *feeds[HG_MAX_SENSORS];
    struct hg_encap encaps[HG_MAX_SENSORS];

    unsigned tunnel_mac_count;
    uint8_t tunnel_macs[HG_MAX_PORTS][HG_MAC]; /* of the ports that VXLAN leaves from */

    struct hg_parser parser;
    struct hg_group groups[HG_MAX_GROUPS];
    struct hg_inherited *inherited[HG_MOST_INHERITED]; /* borrowed */
};
