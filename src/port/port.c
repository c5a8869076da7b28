#include "port/port.h"

#include <err.h>

#include <bsd/string.h>
#include <rte_bus.h>

#include "eal/eal.h"
#include "port/beneath.h"
#include "port/counters.h"
#include "port/rss_setup.h"

#define OTHER_DESCRIPTORS 512

/* An Ethernet header, two tags and the checksum. */
#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN + RTE_ETHER_CRC_LEN)

/* virtio puts a header of its own in the RX buffer, before the frame. */
#define DRIVER_HEADER_ROOM 32

/* The highest MTU whose frames fit a plain buffer. */
#define PLAIN_BUFFER_MTU (HG_BUFFER_ROOM - DRIVER_HEADER_ROOM - FRAME_OVERHEAD)

/* What a kernel interface reads in each use. */
static const enum hg_interface_reading readings[] = {[HG_PORT_MIRROR] = HG_READ_EVERYTHING,
                                                     [HG_PORT_WIRE] = HG_READ_INCOMING,
                                                     [HG_PORT_OUTPUT] = HG_READ_INCOMING_NOT_IP,
                                                     [HG_PORT_SENSOR] = HG_READ_NOTHING};

static bool can_scatter(const struct hg_port *port)
{
    const char *faulty = port->driver->firmware_without_scatter;
    char firmware[32];
    if (faulty && rte_eth_dev_fw_version_get(port->id, firmware, sizeof firmware) == 0 &&
        strcmp(firmware, faulty) == 0)
        return false;
    return port->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER;
}

static enum hg_long_frames long_frames_of(const struct hg_port *port)
{
    if (port->driver->long_frames != HG_LONG_FRAMES_SCATTERED || can_scatter(port))
        return port->driver->long_frames;
    /* A virtual port hands over whatever it gets, whatever its MTU. */
    return port->is_hardware ? HG_LONG_FRAMES_IN_JUMBOS : HG_LONG_FRAMES_UNSUPPORTED;
}

static uint16_t longest_mtu(const struct hg_port *port)
{
    uint32_t longest = RTE_MAX(port->info.max_rx_pktlen, (uint32_t)RTE_ETHER_MTU + FRAME_OVERHEAD);
    uint32_t mtu = RTE_MIN(longest - FRAME_OVERHEAD, (uint32_t)port->info.max_mtu);
    uint32_t usable = long_frames_of(port) == HG_LONG_FRAMES_UNSUPPORTED ? PLAIN_BUFFER_MTU : HG_MAX_FRAME;
    return (uint16_t)RTE_MIN(mtu, usable);
}

static int port_failed(const struct hg_port *port, const char *step, int result, struct hg_error *error)
{
    return hg_fail(
        error, "port %s: cannot %s (%s); check the device's arguments, or run with --log-level=pmd.*:debug",
        port->name, step, rte_strerror(-result));
}

/* Puts what is true of a kernel interface in place of what its placeholder says. */
static int find_interface(struct hg_port *port, const struct hg_interface_spec *spec, struct hg_error *error)
{
    if (!(port->interface = hg_interface_find(spec, error)))
        return -1;
    strlcpy(port->name, spec->port_name, sizeof port->name);
    memcpy(port->mac, hg_interface_mac(port->interface), sizeof port->mac);
    port->info.driver_name = HG_KERNEL_DRIVER;
    port->info.max_rx_queues = port->info.max_tx_queues = spec->most_queues;
    port->driver = hg_driver_named(HG_KERNEL_DRIVER);
    port->clock = &hg_kernel_clock;
    return 0;
}

int hg_port_find(struct hg_port *port, const char *name, enum hg_port_use use, struct hg_error *error)
{
    *port = (struct hg_port){.use = use};
    if (hg_eal_take_port(name, &port->id, error))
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
    const struct hg_interface_spec *spec = hg_eal_interface_of(port->id);
    return spec ? find_interface(port, spec, error) : 0;
}

bool hg_port_can_spread(const struct hg_port *port)
{
    /* RSS cannot see into a wrapped frame. */
    return port->interface ||
           (port->use == HG_PORT_WIRE ? port->driver->steers_by_source_mac : hg_rss_is_usable(port));
}

static void plan_queues(struct hg_port *port, unsigned rx_lcores, unsigned tx_lcores)
{
    const struct hg_driver *driver = port->driver;
    unsigned rx = !hg_port_is_output(port) && hg_port_can_spread(port) ? rx_lcores : 1;
    if (port->use == HG_PORT_WIRE)
        rx = RTE_MIN(rx, HG_MOST_SENDER_QUEUES);
    rx = RTE_MIN(driver->fixed_queues ? UINT16_MAX : rx, (unsigned)port->info.max_rx_queues);
    if (driver->most_rx_queues)
        rx = RTE_MIN(rx, (unsigned)driver->most_rx_queues);
    port->rx_queues = (uint16_t)(driver->queues_in_powers_of_two ? rte_align32prevpow2(rx) : rx);

    /* A port without RSS may offer more queues than it can run. */
    bool several = driver->fixed_queues || (port->info.flow_type_rss_offloads && !driver->paired_queues);
    unsigned tx = hg_port_is_output(port) && several ? tx_lcores : 1;
    port->tx_queues = (uint16_t)RTE_MIN(tx, (unsigned)port->info.max_tx_queues);

    port->rx_descriptors = hg_port_is_output(port) ? OTHER_DESCRIPTORS : HG_INPUT_QUEUE_FRAMES;
    port->tx_descriptors = hg_port_is_output(port) ? 2 * OTHER_DESCRIPTORS : OTHER_DESCRIPTORS;
    rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->rx_descriptors, &port->tx_descriptors);
}

static void plan_frame_size(struct hg_port *port)
{
    /*
     * Mirrored frames carry tags and tunnels beyond the links' own MTU. Room for them costs nothing as long
     * as the frame fits a plain buffer, and above that one length costs as much as another.
     */
    bool plain_is_enough = port->wishes.mtu && port->wishes.mtu <= PLAIN_BUFFER_MTU;
    port->device_mtu = longest_mtu(port);
    if (plain_is_enough && port->device_mtu > PLAIN_BUFFER_MTU)
        port->device_mtu = PLAIN_BUFFER_MTU;

    bool has_long_frames = port->device_mtu > PLAIN_BUFFER_MTU;
    port->receives_in_jumbos = has_long_frames && long_frames_of(port) == HG_LONG_FRAMES_IN_JUMBOS;
    if (has_long_frames && long_frames_of(port) == HG_LONG_FRAMES_SCATTERED)
        port->rx_offloads |= RTE_ETH_RX_OFFLOAD_SCATTER;
}

void hg_port_plan(struct hg_port *port, unsigned rx_lcores, unsigned tx_lcores)
{
    bool stamps = port->wishes.stamps && port->driver->clock != HG_CLOCK_NONE;
    port->rx_offloads = stamps ? port->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_TIMESTAMP : 0;
    plan_frame_size(port);
    plan_queues(port, rx_lcores, tx_lcores);
    if (port->interface)
        port->rx_descriptors =
            (uint16_t)RTE_MIN(hg_interface_ring_frames(port->interface, readings[port->use], port->rx_queues),
                              (unsigned)UINT16_MAX);
}

unsigned hg_port_rx_buffers(const struct hg_port *port)
{
    return port->is_hardware ? (1u + port->driver->extra_buffers) * port->rx_queues * port->rx_descriptors
                             : 0;
}

static int configure(const struct hg_port *port)
{
    struct rte_eth_conf conf = {.rxmode = {.mtu = port->device_mtu, .offloads = port->rx_offloads}};
    hg_rss_configure(port, &conf);
    return rte_eth_dev_configure(port->id, port->rx_queues, port->tx_queues, &conf);
}

static struct rte_mempool *rx_pool(const struct hg_port *port)
{
    return port->receives_in_jumbos ? port->pools.jumbo : port->pools.plain;
}

static int set_up_rx_queue(struct hg_port *port, uint16_t queue)
{
    struct rte_eth_rxconf conf = port->info.default_rxconf;
    /* It keeps one full queue from stopping the others, but is safe only where its drops are counted. */
    conf.rx_drop_en |= port->driver->overflows_in_q_errors;
    conf.offloads = 0;
    return rte_eth_rx_queue_setup(port->id, queue, port->rx_descriptors, (unsigned)port->socket, &conf,
                                  rx_pool(port));
}

static int start_device(struct hg_port *port)
{
    unsigned available = rte_mempool_avail_count(rx_pool(port));
    int result = rte_eth_dev_start(port->id);
    port->started = !result;
    /* Such a driver tells the size of its rings only by how many buffers it takes to fill them. */
    if (port->started && port->driver->host_sizes_rings && port->rx_queues)
        port->rx_descriptors =
            (uint16_t)((available - rte_mempool_avail_count(rx_pool(port))) / port->rx_queues);
    return result;
}

static int enable_promiscuous(struct hg_port *port)
{
    if (rte_eth_promiscuous_get(port->id) != 1) {
        int result = rte_eth_promiscuous_enable(port->id);
        /* A virtual port that has no such switch has no filter either. */
        bool optional = !port->is_hardware || port->driver->promiscuous_is_optional;
        if (result && (result != -ENOTSUP || !optional))
            return result;
        port->made_promiscuous = !result;
    }
    /* On some NICs, promiscuous means unicast alone. */
    rte_eth_allmulticast_enable(port->id);
    port->is_promiscuous = rte_eth_promiscuous_get(port->id) == 1;
    return 0;
}

void hg_port_keep_promiscuous(struct hg_port *port)
{
    if (!port->is_promiscuous || rte_eth_promiscuous_get(port->id) == 1)
        return;
    port->outages++;
    port->is_promiscuous = rte_eth_promiscuous_enable(port->id) == 0;
    warnx("port %s: another program turned promiscuous mode off, so frames may be missing; %s", port->name,
          port->is_promiscuous ? "it is on again" : "restart headgate to turn it on");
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

static int start_interface(const struct hg_port *port, struct hg_error *error)
{
    struct hg_interface_plan plan = {.port = port->id,
                                     .rx_queues = port->rx_queues,
                                     .tx_queues = port->tx_queues,
                                     .reading = readings[port->use],
                                     .spread = port->spread,
                                     .by_sender = port->use == HG_PORT_WIRE,
                                     .pools = port->pools};
    return hg_interface_start(port->interface, &plan, error);
}

int hg_port_start(struct hg_port *port, struct hg_error *error)
{
    if (!(hg_port_is_output(port) ? port->tx_queues : port->rx_queues))
        return hg_refuse(error, "port %s has no queue in that direction; check the device's arguments",
                         port->name);
    if (port->is_hardware && port->wishes.mtu > port->device_mtu)
        return hg_refuse(error, "port %s cannot receive mtu=%u; give at most %u, or leave it out", port->name,
                         port->wishes.mtu, port->device_mtu);
    int result = configure(port);
    if (result)
        return port_failed(port, "configure it", result, error);
    for (uint16_t queue = 0; !result && queue < port->rx_queues; queue++)
        result = set_up_rx_queue(port, queue);
    for (uint16_t queue = 0; !result && queue < port->tx_queues; queue++)
        result = rte_eth_tx_queue_setup(port->id, queue, port->tx_descriptors, (unsigned)port->socket, NULL);
    if (result)
        return port_failed(port, "set up its queues", result, error);
    if ((result = start_device(port)))
        return port_failed(port, "start it", result, error);
    if (port->interface)
        return start_interface(port, error);

    turn_flow_control_off(port);
    hg_rss_finish(port);
    hg_port_find_counters(port);
    if (port->driver->beneath && !hg_port_is_output(port) && hg_beneath_start(port, error))
        return -1;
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
    hg_beneath_stop(port->counters.beneath);
    rte_eth_dev_close(port->id);
    if (port->interface)
        hg_interface_close(port->interface);
}

uint32_t hg_port_top_speed(const struct hg_port *port)
{
    static const uint32_t speeds[] = {200000, 100000, 56000, 50000, 40000, 25000, 20000, 10000, 1000};
    for (size_t i = 0; i < RTE_DIM(speeds); i++)
        if (port->info.speed_capa & rte_eth_speed_bitflag(speeds[i], RTE_ETH_LINK_FULL_DUPLEX))
            return speeds[i];
    return 0;
}

bool hg_port_has_link(const struct hg_port *port)
{
    if (port->interface)
        return hg_interface_watch(port->interface);
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port->id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}
