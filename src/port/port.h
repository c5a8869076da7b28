/* DPDK ports: what each can do, and its set-up as an input or an output. Not for forwarding lcores. */
#pragma once

#include <rte_ethdev.h>

#include "buffer/arrival.h"
#include "buffer/pools.h"
#include "port/drivers.h"
#include "port/interface.h"
#include "port/rss.h"

enum hg_port_use {
    HG_PORT_MIRROR, /* a daemon's input */
    HG_PORT_WIRE,   /* an agent's input; the control thread answers on it */
    HG_PORT_OUTPUT, /* towards agents and VXLAN sensors; the control thread reads what comes in */
    HG_PORT_SENSOR, /* a port: sensor's own output */
};

/* A queue of an input holds this many frames, unless the device cannot. */
#define HG_INPUT_QUEUE_FRAMES 4096

/* What the configuration asks of an input. */
struct hg_port_wishes {
    uint16_t mtu;    /* of the mirrored links; 0 for the most that the port can receive */
    bool inner_hash; /* connections are told by the headers inside tunnels */
    bool hash;       /* an RX lcore can steer by the RSS hash, so it is wanted even with one queue */
    bool stamps;     /* its frames are to be merged with those of other inputs by time */
};

/* What RSS turned out to do. */
enum hg_rss_result {
    HG_RSS_OFF,
    HG_RSS_ADDRESSES,
    HG_RSS_PORTS_TOO,
    HG_RSS_KEY_IGNORED, /* so the redirection table names only the first queue */
};

struct hg_port_rss {
    enum hg_rss_result result;
    bool table_refused, sender_rules_refused;
    unsigned tunnels; /* a bit for each of hg_rss_tunnel_names whose inner addresses it hashes */
};

struct hg_port_counts {
    uint64_t bytes;
    uint64_t missed; /* frames that the port lost before headgate could read them */
};

struct hg_port_counters {
    unsigned xstat_count;
    uint64_t xstat_ids[HG_MOST_LOSS_XSTATS];
    struct hg_port_counts latest;
    struct hg_beneath *beneath; /* NULL unless it is an input with a kernel interface beneath it */
};

struct hg_device_clock {
    struct hg_port_clock published;
    uint64_t ticks, read_at; /* the latest reading, and its time on the monotonic clock */
};

struct hg_port {
    uint16_t id;
    enum hg_port_use use;
    char name[RTE_ETH_NAME_MAX_LEN];
    uint8_t mac[RTE_ETHER_ADDR_LEN];
    int socket;
    struct rte_eth_dev_info info;
    const struct hg_driver *driver;
    struct hg_interface *interface; /* for a kernel interface; else NULL */
    bool is_hardware;
    uint16_t mtu;                /* the most that it can send */
    struct hg_port_clock *clock; /* by which it stamps the frames that it receives, or NULL */

    struct hg_port_wishes wishes;
    struct hg_rss_spread spread;
    struct hg_pools pools;

    /* hg_port_plan sets these. */
    uint16_t rx_queues, tx_queues, rx_descriptors, tx_descriptors;
    uint16_t device_mtu;
    uint64_t rx_offloads;
    bool receives_in_jumbos; /* its RX descriptors hold jumbo buffers */

    struct hg_port_rss rss;
    struct hg_port_counters counters;
    struct hg_device_clock device_clock; /* used only in the first input */
    bool started, is_promiscuous, made_promiscuous, has_had_link;
    uint64_t
        outages; /* times that it lost its link or its promiscuous mode, and so frames that nothing counts */
    struct rte_ring *urgent; /* an output's control frames, on their way to the lcore that sends them */
};

static inline bool hg_port_is_output(const struct hg_port *port)
{
    return port->use == HG_PORT_OUTPUT || port->use == HG_PORT_SENSOR;
}

/* Fills in port from the device with this name, without configuring it. Returns 0 or -1. */
int hg_port_find(struct hg_port *port, const char *name, enum hg_port_use use, struct hg_error *error);

/*
 * Chooses the queues, descriptors, MTU and offloads, given port->wishes and how many lcores could each
 * receive and send on it.
 */
void hg_port_plan(struct hg_port *port, unsigned rx_lcores, unsigned tx_lcores);

/*
 * Returns whether the port can have several RX queues: with both directions of a connection on one, or in an
 * agent with all that one sender sends.
 */
bool hg_port_can_spread(const struct hg_port *port);

/* How many buffers the planned RX queues keep. They are jumbo buffers if receives_in_jumbos is set. */
unsigned hg_port_rx_buffers(const struct hg_port *port);

/* Configures and starts the port as planned. port->pools and port->spread must be set. Returns 0 or -1. */
int hg_port_start(struct hg_port *port, struct hg_error *error);

/* Turns an input's promiscuous mode on again if it has gone off, as it does when dpdk-dumpcap exits. */
void hg_port_keep_promiscuous(struct hg_port *port);

/* Stops and closes the port, which no lcore may use any more. Turns promiscuous mode off if we set it. */
void hg_port_close(struct hg_port *port);

/* The highest speed that the port offers, in Mbit/s, or 0 if it does not say. */
uint32_t hg_port_top_speed(const struct hg_port *port);

/*
 * Returns whether the link is up, without waiting. A port that cannot tell counts as up. Call it several
 * times a second, from one thread at a time, since it also reopens a kernel interface that has returned.
 */
bool hg_port_has_link(const struct hg_port *port);
