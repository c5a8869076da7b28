#include "port/rss_setup.h"

#include "port/rss_rules.h"

#define LONGEST_TABLE 2048

/* As much of a key as it takes to hash two IPv6 addresses. */
#define KEY_BYTES_IN_USE 36

bool hg_rss_is_usable(const struct hg_port *port)
{
    const struct hg_driver *driver = port->driver;
    uint64_t needed = driver->address_hash == HG_ADDRESS_HASH_BY_RULE ? RTE_ETH_RSS_TCP : RTE_ETH_RSS_IPV4;
    bool takes_key =
        port->info.hash_key_size ? port->info.hash_key_size <= HG_LONGEST_RSS_KEY : driver->hides_key_size;
    return driver->address_hash != HG_ADDRESS_HASH_IMPOSSIBLE && takes_key &&
           port->info.flow_type_rss_offloads & needed;
}

static bool uses_rss(const struct hg_port *port)
{
    bool gives_hash = port->wishes.hash && port->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH;
    return port->use == HG_PORT_MIRROR && (port->rx_queues > 1 || gives_hash) && hg_rss_is_usable(port);
}

unsigned hg_rss_buckets(const struct hg_port *port)
{
    /* vmxnet3 and bnxt report a size of 0 until they have started, and then have 64 entries or more. */
    bool small = uses_rss(port) && port->info.reta_size < HG_STEERING_BUCKETS;
    return small ? HG_STEERING_BUCKETS / 2 : HG_STEERING_BUCKETS;
}

static struct rte_eth_rss_conf rss_conf_of(const struct hg_port *port)
{
    /* Some drivers keep the pointer. */
    static uint8_t key[HG_LONGEST_RSS_KEY];
    hg_symmetric_rss_key(key);

    /* The type IPV6_EX would hash addresses from the extension headers in place of the packet's own. */
    uint64_t offered = port->info.flow_type_rss_offloads, types = RTE_ETH_RSS_IP & ~RTE_ETH_RSS_IPV6_EX;
    /* If the rules are refused, these keep TCP and UDP from all landing on one queue. */
    if (port->driver->address_hash == HG_ADDRESS_HASH_BY_RULE)
        types |= RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_SCTP;
    types |= port->wishes.inner_hash ? RTE_ETH_RSS_LEVEL_INNERMOST : RTE_ETH_RSS_LEVEL_OUTERMOST;
    /* The length must be what the driver reports, even if that is 0. */
    return (struct rte_eth_rss_conf){
        .rss_key = key, .rss_key_len = port->info.hash_key_size, .rss_hf = types & offered};
}

void hg_rss_configure(const struct hg_port *port, struct rte_eth_conf *conf)
{
    if (!uses_rss(port))
        return;
    conf->rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    conf->rxmode.offloads |= port->info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH;
    conf->rx_adv_conf.rss_conf = rss_conf_of(port);
}

/* A driver that cannot read the key back is believed. */
static bool has_symmetric_key(const struct hg_port *port)
{
    uint8_t key[HG_LONGEST_RSS_KEY] = {0};
    struct rte_eth_rss_conf conf = {.rss_key = key, .rss_key_len = port->info.hash_key_size};
    return rte_eth_dev_rss_hash_conf_get(port->id, &conf) || memcmp(key, key + 2, KEY_BYTES_IN_USE - 2) == 0;
}

static bool set_key(const struct hg_port *port)
{
    struct rte_eth_rss_conf conf = rss_conf_of(port);
    return (!port->driver->rss_after_start || rte_eth_dev_rss_hash_update(port->id, &conf) == 0) &&
           has_symmetric_key(port);
}

static bool set_address_hash(const struct hg_port *port)
{
    switch (port->driver->address_hash) {
    case HG_ADDRESS_HASH_BY_RULE:
        return hg_rss_add_address_rules(port);
    case HG_ADDRESS_HASH_IF_RULES_WORK:
        return hg_rss_takes_rules(port);
    case HG_ADDRESS_HASH_UNLESS_UDP_TYPE:
        return !(port->info.flow_type_rss_offloads & RTE_ETH_RSS_UDP);
    default:
        return true;
    }
}

/* Once mlx5 has started, it reports the size of its default table, although it takes a larger one. */
static uint16_t table_size(const struct hg_port *port)
{
    struct rte_eth_dev_info started;
    if (port->info.reta_size || rte_eth_dev_info_get(port->id, &started))
        return port->info.reta_size;
    return started.reta_size;
}

static bool set_table(const struct hg_port *port, unsigned queues)
{
    struct rte_eth_rss_reta_entry64 table[LONGEST_TABLE / RTE_ETH_RETA_GROUP_SIZE];
    for (unsigned i = 0; i < LONGEST_TABLE; i++) {
        table[i / RTE_ETH_RETA_GROUP_SIZE].mask = UINT64_MAX;
        table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] =
            (uint16_t)hg_rss_queue(port->spread, i, queues);
    }
    uint16_t size = table_size(port);
    return size && size <= LONGEST_TABLE && rte_eth_dev_rss_reta_update(port->id, table, size) == 0;
}

void hg_rss_finish(struct hg_port *port)
{
    if (port->use == HG_PORT_WIRE && port->rx_queues > 1 && hg_port_can_spread(port))
        port->rss.sender_rules_refused = !hg_rss_add_sender_rules(port);
    if (!uses_rss(port))
        return;
    /* With another key, two lcores would read the two directions of a connection, and lose their order. */
    if (!set_key(port)) {
        port->rss = (struct hg_port_rss){.result = HG_RSS_KEY_IGNORED, .table_refused = !set_table(port, 1)};
        return;
    }
    port->rss.result = set_address_hash(port) ? HG_RSS_ADDRESSES : HG_RSS_PORTS_TOO;
    port->rss.table_refused = !set_table(port, port->rx_queues);
    if (port->wishes.inner_hash)
        port->rss.tunnels = hg_rss_add_tunnel_rules(port);
}
