/* DPDK ports: what each can do, and its set-up as an input or an output. Not for forwarding lcores. */
#pragma once

#include <rte_ethdev.h>

#include "buffer/arrival.h"
#include "buffer/pools.h"
#include "port/drivers.h"

enum hg_port_use {
    HG_PORT_MIRROR, /* a daemon's input */
    HG_PORT_WIRE,   /* an agent's input; the control thread answers on it */
    HG_PORT_OUTPUT, /* towards agents and VXLAN sensors; the control thread reads what comes in */
    HG_PORT_SENSOR, /* a port: sensor's own output */
};

struct hg_port {
    uint16_t id;
    enum hg_port_use use;
    char name[RTE_ETH_NAME_MAX_LEN];
    uint8_t mac[RTE_ETHER_ADDR_LEN];
    int socket;
    struct rte_eth_dev_info info;
    const struct hg_driver *driver;
    bool is_hardware;
    uint16_t mtu;                /* the most that it can send */
    struct hg_port_clock *clock; /* by which it stamps the frames that it receives, or NULL */

    uint16_t rx_queues, tx_queues, rx_descriptors, tx_descriptors;
    struct hg_pools pools;
    bool receives_in_jumbos; /* it cannot chain buffers, and its frames may not fit one */
    bool started, made_promiscuous;
    struct rte_ring *urgent; /* an output's control frames, on their way to the lcore that sends them */
};

static inline bool hg_port_is_output(const struct hg_port *port)
{
    return port->use == HG_PORT_OUTPUT || port->use == HG_PORT_SENSOR;
}

/* Fills in port from the device with this name, without configuring it. Returns 0 or -1. */
int hg_port_find(struct hg_port *port, const char *name, enum hg_port_use use, struct hg_error *error);

/* Sets the numbers of queues and descriptors, given how many lcores could each receive and send on it. */
void hg_port_plan(struct hg_port *port, unsigned rx_lcores, unsigned tx_lcores);

/* Configures and starts the port as hg_port_plan planned. port->pools must be set. Returns 0 or -1. */
int hg_port_start(struct hg_port *port, struct hg_error *error);

/* Stops and closes the port, which no lcore may use any more. Turns promiscuous mode off if we set it. */
void hg_port_close(struct hg_port *port);

/* Returns whether the link is up, without waiting. A port that cannot tell counts as up. */
bool hg_port_has_link(const struct hg_port *port);

struct hg_port_counts {
    uint64_t bytes;
    uint64_t missed; /* frames that the port lost before headgate could read them */
};

/* Reads the port's RX counters from its driver. Only one thread may call it at a time. */
struct hg_port_counts hg_port_read_counts(const struct hg_port *port);
