#include "port/port.h"

#include <rte_bus.h>

#include "eal/eal.h"
#include "port/af_packet.h"
#include "port/rss.h"

#define INPUT_DESCRIPTORS 4096
#define OTHER_DESCRIPTORS 512

/* An Ethernet header, two tags and the checksum. */
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)

/* virtio puts a header of its own in the RX buffer, before the frame. */
#define DRIVER_HEADER_ROOM 32

static bool has_rss(const struct hg_port *port)
{
    return (port->info.flow_type_rss_offloads & RTE_ETH_RSS_IP) && !port->driver->avoid_rss;
}

static uint16_t longest_mtu(const struct hg_port *port)
{
    uint32_t longest = port->info.max_rx_pktlen;
    if (!(port->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER))
        longest = RTE_MIN(longest, (uint32_t)HG_BUFFER_ROOM - DRIVER_HEADER_ROOM);
    uint32_t mtu = longest > RTE_ETHER_MTU + FRAME_OVERHEAD ? longest - FRAME_OVERHEAD : RTE_ETHER_MTU;
    uint16_t allowed = RTE_MIN(port->info.max_mtu, HG_MAX_FRAME);
    return (uint16_t)RTE_MIN(mtu, (uint32_t)allowed);
}

static int port_failed(const struct hg_port *port, const char *step, int result, struct hg_error *error)
{
    return hg_fail(
        error, "port %s: cannot %s (%s); check the device's arguments, or run with --log-level=pmd.*:debug",
        port->name, step, rte_strerror(-result));
}

int hg_port_find(struct hg_port *port, const char *name, enum hg_port_use use, struct hg_error *error)
{
    *port = (struct hg_port){.use = use};
    if (hg_eal_find_port(name, &port->id, error))
        return -1;
    struct rte_ether_addr mac;
    int result = rte_eth_dev_get_name_by_port(port->id, port->name);
    if (result || (result = rte_eth_dev_info_get(port->id, &port->info)) ||
        (result = rte_eth_macaddr_get(port->id, &mac)))
        return port_failed(port, "read its abilities", result, error);
    port->driver = hg_driver_named(port->info.driver_name);
    memcpy(port->mac, mac.addr_bytes, sizeof port->mac);

    const struct rte_bus *bus = rte_bus_find_by_device(port->info.device);
    port->is_hardware = bus && strcmp(rte_bus_name(bus), "vdev") != 0;
    /* What a virtual port says of its MTU has little to do with what it can send. */
    port->mtu = port->is_hardware ? longest_mtu(port) : HG_MAX_FRAME;
    port->socket = rte_eth_dev_socket_id(port->id);
    if (port->socket < 0)
        port->socket = (int)rte_socket_id();
    return 0;
}

static uint16_t queue_count(const struct hg_port *port, unsigned wanted, uint16_t offered)
{
    bool several = has_rss(port) || port->driver->fixed_queues;
    return (uint16_t)RTE_MIN(several ? wanted : 1, (unsigned)offered);
}

void hg_port_plan(struct hg_port *port, unsigned rx_lcores, unsigned tx_lcores)
{
    /* RSS cannot see into a wrapped frame, so an agent has no use for more queues. */
    unsigned wanted = port->driver->fixed_queues ? UINT16_MAX : port->use == HG_PORT_MIRROR ? rx_lcores : 1;
    port->rx_queues = queue_count(port, wanted, port->info.max_rx_queues);
    port->tx_queues = queue_count(port, hg_port_is_output(port) ? tx_lcores : 1, port->info.max_tx_queues);
    port->rx_descriptors = hg_port_is_output(port) ? OTHER_DESCRIPTORS : INPUT_DESCRIPTORS;
    port->tx_descriptors = hg_port_is_output(port) ? 2 * OTHER_DESCRIPTORS : OTHER_DESCRIPTORS;
    rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->rx_descriptors, &port->tx_descriptors);
}

static bool uses_rss(const struct hg_port *port)
{
    return port->rx_queues > 1 && has_rss(port);
}

/* RSS hashes only the addresses, so that fragments stay with their connection. */
static uint64_t rss_types(const struct hg_port *port)
{
    uint64_t offered = port->info.flow_type_rss_offloads, wanted = RTE_ETH_RSS_IP;
    /* i40e has no type for all of IPv4, and would put all TCP and UDP on one queue. */
    if (!(offered & RTE_ETH_RSS_IPV4))
        wanted |= RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP;
    return wanted & offered;
}

static int configure(const struct hg_port *port)
{
    /* Some drivers keep the pointer. */
    static uint8_t key[HG_LONGEST_RSS_KEY];
    hg_symmetric_rss_key(key);

    struct rte_eth_conf conf = {.rxmode.mtu = longest_mtu(port)};
    if (conf.rxmode.mtu + FRAME_OVERHEAD > HG_BUFFER_ROOM)
        conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER;
    if (uses_rss(port)) {
        conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        conf.rx_adv_conf.rss_conf.rss_hf = rss_types(port);
        if (port->info.hash_key_size && port->info.hash_key_size <= sizeof key) {
            conf.rx_adv_conf.rss_conf.rss_key = key;
            conf.rx_adv_conf.rss_conf.rss_key_len = port->info.hash_key_size;
        }
    }
    return rte_eth_dev_configure(port->id, port->rx_queues, port->tx_queues, &conf);
}

static int set_up_rx_queue(struct hg_port *port, uint16_t queue)
{
    struct rte_eth_rxconf conf = port->info.default_rxconf;
    conf.rx_drop_en = 1; /* or one full queue stops the others */
    conf.offloads = 0;
    int result = rte_eth_rx_queue_setup(port->id, queue, port->rx_descriptors, (unsigned)port->socket, &conf,
                                        port->receives_in_jumbos ? port->pools.jumbo : port->pools.plain);
    if (result != -ENOMEM || port->receives_in_jumbos || !port->driver->packet_socket)
        return result;
    /* The af_packet driver returns ENOMEM when its framesz is too large for the pool's buffers. */
    port->receives_in_jumbos = true;
    return rte_eth_rx_queue_setup(port->id, queue, port->rx_descriptors, (unsigned)port->socket, &conf,
                                  port->pools.jumbo);
}

/*
 * Points each RSS bucket at the queue of the lcore that owns it. A failure is harmless: more frames are then
 * handed from one lcore to another.
 */
static void set_rss_redirection_table(const struct hg_port *port)
{
    struct rte_eth_rss_reta_entry64 table[2048 / RTE_ETH_RETA_GROUP_SIZE];
    if (!port->info.reta_size || port->info.reta_size > RTE_DIM(table) * RTE_ETH_RETA_GROUP_SIZE)
        return;
    for (unsigned i = 0; i < RTE_DIM(table) * RTE_ETH_RETA_GROUP_SIZE; i++) {
        table[i / RTE_ETH_RETA_GROUP_SIZE].mask = UINT64_MAX;
        table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] =
            (uint16_t)(i % HG_STEERING_BUCKETS % port->rx_queues);
    }
    rte_eth_dev_rss_reta_update(port->id, table, port->info.reta_size);
}

static int enable_promiscuous(struct hg_port *port)
{
    if (rte_eth_promiscuous_get(port->id) != 1) {
        int result = rte_eth_promiscuous_enable(port->id);
        /* A virtual port that has no such switch has no filter either. */
        if (result && (result != -ENOTSUP || port->is_hardware))
            return result;
        port->made_promiscuous = !result;
    }
    /* On some NICs, promiscuous means unicast alone. */
    rte_eth_allmulticast_enable(port->id);
    return 0;
}

/* A PAUSE would hold up the switch, or every sensor behind the port, and hide the loss from the ledger. */
static void turn_flow_control_off(const struct hg_port *port)
{
    struct rte_eth_fc_conf conf;
    if (rte_eth_dev_flow_ctrl_get(port->id, &conf) != 0 || conf.mode == RTE_ETH_FC_NONE)
        return;
    conf.mode = RTE_ETH_FC_NONE;
    rte_eth_dev_flow_ctrl_set(port->id, &conf);
}

int hg_port_start(struct hg_port *port, struct hg_error *error)
{
    if (!(hg_port_is_output(port) ? port->tx_queues : port->rx_queues))
        return hg_refuse(error, "port %s has no queue in that direction; check the device's arguments",
                         port->name);
    int result = configure(port);
    if (result)
        return port_failed(port, "configure it", result, error);
    for (uint16_t queue = 0; !result && queue < port->rx_queues; queue++)
        result = set_up_rx_queue(port, queue);
    for (uint16_t queue = 0; !result && queue < port->tx_queues; queue++)
        result = rte_eth_tx_queue_setup(port->id, queue, port->tx_descriptors, (unsigned)port->socket, NULL);
    if (result)
        return port_failed(port, "set up its queues", result, error);
    if ((result = rte_eth_dev_start(port->id)))
        return port_failed(port, "start it", result, error);
    port->started = true;

    turn_flow_control_off(port);
    if (uses_rss(port))
        set_rss_redirection_table(port);
    if (port->use == HG_PORT_MIRROR && (result = enable_promiscuous(port)))
        return hg_fail(error, "port %s: cannot make it promiscuous (%s); a virtual function must be trusted",
                       port->name, rte_strerror(-result));
    return 0;
}

void hg_port_close(struct hg_port *port)
{
    if (port->made_promiscuous)
        rte_eth_promiscuous_disable(port->id);
    if (port->started)
        rte_eth_dev_stop(port->id);
    rte_eth_dev_close(port->id);
}

bool hg_port_has_link(const struct hg_port *port)
{
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port->id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

struct hg_port_counts hg_port_read_counts(const struct hg_port *port)
{
    struct rte_eth_stats stats = {0};
    rte_eth_stats_get(port->id, &stats);
    if (port->driver->packet_socket)
        stats.imissed += hg_af_packet_overflows(port->info.if_index);
    return (struct hg_port_counts){.bytes = stats.ibytes, .missed = stats.imissed + stats.ierrors};
}
