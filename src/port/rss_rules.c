#include "port/rss_rules.h"

#include <rte_flow.h>

#define ITEM(name) RTE_FLOW_ITEM_TYPE_##name
#define LONGEST_PATTERN 8

const char *const hg_rss_tunnel_names[HG_RSS_TUNNEL_COUNT] = {"VXLAN", "Geneve", "GRE", "GTP-U"};

static const struct ip_version {
    enum rte_flow_item_type item;
    uint64_t rss_type;
} versions[] = {{ITEM(IPV4), RTE_ETH_RSS_IPV4}, {ITEM(IPV6), RTE_ETH_RSS_IPV6}};

/* What lies between the outer and the inner IP header. */
static const enum rte_flow_item_type tunnel_headers[HG_RSS_TUNNEL_COUNT][4] = {
    [HG_RSS_VXLAN] = {ITEM(UDP), ITEM(VXLAN), ITEM(ETH)},
    [HG_RSS_GENEVE] = {ITEM(UDP), ITEM(GENEVE), ITEM(ETH)},
    [HG_RSS_GRE] = {ITEM(GRE)},
    [HG_RSS_GTP] = {ITEM(UDP), ITEM(GTP)},
};

static const struct rte_flow_attr ingress = {.ingress = 1};

static bool add_rule(const struct hg_port *port, const struct rte_flow_item pattern[],
                     const struct rte_flow_action_rss *rss)
{
    const struct rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_RSS, rss}, {0}};
    struct rte_flow_error ignored;
    return rte_flow_create(port->id, &ingress, pattern, actions, &ignored) != NULL;
}

bool hg_rss_takes_rules(const struct hg_port *port)
{
    const struct rte_flow_item pattern[] = {{.type = ITEM(ETH)}, {.type = ITEM(IPV4)}, {0}};
    const struct rte_flow_action_rss rss = {.types = RTE_ETH_RSS_IPV4};
    const struct rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_RSS, &rss}, {0}};
    struct rte_flow_error ignored;
    return rte_flow_validate(port->id, &ingress, pattern, actions, &ignored) == 0;
}

bool hg_rss_add_address_rules(const struct hg_port *port)
{
    /* i40e's first rule turns hashing off for all other types, so fragments and the rest need one too. */
    static const enum rte_flow_item_type transports[] = {ITEM(TCP), ITEM(UDP), ITEM(SCTP), ITEM(END)};
    for (const struct ip_version *version = versions; version < versions + RTE_DIM(versions); version++) {
        for (size_t i = 0; i < RTE_DIM(transports); i++) {
            const struct rte_flow_item pattern[] = {
                {.type = ITEM(ETH)}, {.type = version->item}, {.type = transports[i]}, {0}};
            if (!add_rule(port, pattern, &(struct rte_flow_action_rss){.types = version->rss_type}))
                return false;
        }
    }
    return true;
}

/*
 * The pattern names the inner IP header. mlx5 would put whatever else the tunnel carries, such as ERSPAN in
 * GRE, on one queue.
 */
static bool add_tunnel_rule(const struct hg_port *port, enum hg_rss_tunnel tunnel,
                            const struct ip_version *outer, const struct ip_version *inner)
{
    bool by_level = port->driver->inner_hash == HG_INNER_HASH_BY_LEVEL;
    struct rte_flow_item pattern[LONGEST_PATTERN] = {{.type = ITEM(ETH)}, {.type = outer->item}};
    unsigned length = 2;
    /* mlx5 knows GTP-U as GTP, and ice as GTPU. */
    for (const enum rte_flow_item_type *header = tunnel_headers[tunnel]; *header != ITEM(END); header++)
        pattern[length++].type = *header == ITEM(GTP) && !by_level ? ITEM(GTPU) : *header;
    pattern[length].type = inner->item;
    if (!by_level)
        return add_rule(port, pattern, &(struct rte_flow_action_rss){.types = inner->rss_type});

    uint8_t key[HG_LONGEST_RSS_KEY];
    uint16_t queues[HG_STEERING_BUCKETS];
    hg_symmetric_rss_key(key);
    for (unsigned bucket = 0; bucket < HG_STEERING_BUCKETS; bucket++)
        queues[bucket] = (uint16_t)hg_rss_queue(port->spread, bucket, port->rx_queues);
    return add_rule(port, pattern,
                    &(struct rte_flow_action_rss){.level = 2,
                                                  .types = inner->rss_type,
                                                  .key = key,
                                                  .key_len = port->info.hash_key_size,
                                                  .queue = queues,
                                                  .queue_num = HG_STEERING_BUCKETS});
}

/* Which tunnels a card can parse depends on its firmware's settings, so each is tried by itself. */
unsigned hg_rss_add_tunnel_rules(const struct hg_port *port)
{
    enum hg_inner_hash style = port->driver->inner_hash;
    unsigned tunnels = 0;
    for (enum hg_rss_tunnel tunnel = 0; tunnel < HG_RSS_TUNNEL_COUNT; tunnel++) {
        bool added =
            style == HG_INNER_HASH_BY_LEVEL || (style == HG_INNER_HASH_OF_GTP && tunnel == HG_RSS_GTP);
        for (size_t outer = 0; outer < RTE_DIM(versions); outer++)
            for (size_t inner = 0; added && inner < RTE_DIM(versions); inner++)
                added = add_tunnel_rule(port, tunnel, &versions[outer], &versions[inner]);
        tunnels |= (unsigned)added << tunnel;
    }
    return tunnels;
}

bool hg_rss_add_sender_rules(const struct hg_port *port)
{
    enum { LAST = RTE_ETHER_ADDR_LEN - 1 };
    struct rte_flow_item_eth header = {0}, mask = {.hdr.src_addr.addr_bytes[LAST] = HG_SENDER_BITS};
    memcpy(header.hdr.dst_addr.addr_bytes, port->mac, sizeof port->mac);
    memset(mask.hdr.dst_addr.addr_bytes, 0xff, sizeof port->mac);
    const struct rte_flow_item pattern[] = {{.type = ITEM(ETH), .spec = &header, .mask = &mask}, {0}};
    for (unsigned bits = 0; bits <= HG_SENDER_BITS; bits++) {
        header.hdr.src_addr.addr_bytes[LAST] = (uint8_t)bits;
        const struct rte_flow_action_queue queue = {(uint16_t)hg_sender_queue(bits, port->rx_queues)};
        const struct rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_QUEUE, &queue}, {0}};
        struct rte_flow_error ignored;
        if (!rte_flow_create(port->id, &ingress, pattern, actions, &ignored))
            return false;
    }
    return true;
}
