#include "fake_nic.h"

#include <stdlib.h>

#include <rte_bus.h>
#include <rte_eth_ring.h>
#include <rte_flow.h>
#include <rte_thash.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "unit.h"

#define WRAP(type, name, ...)                                                                                \
    type __wrap_rte_##name(__VA_ARGS__);                                                                     \
    type __wrap_rte_##name(__VA_ARGS__)

#define FRAME_OVERHEAD (RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN + 2 * RTE_VLAN_HLEN)

const char *const fake_nic_names[FAKE_NICS] = {"0000:3b:00.0", "0000:3b:00.1", "0000:3b:00.2",
                                               "0000:5e:00.0"};
struct fake_nic fake_nics[FAKE_NICS];

void fake_nics_plug_in(const struct nic_model *model)
{
    /* Ring ports give the ids, for the calls that are not wrapped. */
    while (rte_eth_dev_count_avail() < FAKE_NICS) {
        char name[16];
        snprintf(name, sizeof name, "fake%u", rte_eth_dev_count_avail());
        assert_true(rte_eth_from_ring(hg_need(rte_ring_create(name, 2, 0, 0))) >= 0);
    }
    for (struct fake_nic *nic = fake_nics; nic < fake_nics + FAKE_NICS; nic++) {
        *nic = (struct fake_nic){.model = model, .clock_runs = !model->clock_needs_timesync};
        for (unsigned i = 0; i < sizeof nic->key; i++)
            nic->key[i] = (uint8_t)hg_scramble(i + 1);
    }
}

WRAP(const char *, bus_name, const struct rte_bus *bus __rte_unused)
{
    return "pci";
}

WRAP(int, eth_dev_get_port_by_name, const char *name, uint16_t *id)
{
    for (*id = 0; *id < FAKE_NICS; (*id)++)
        if (strcmp(name, fake_nic_names[*id]) == 0)
            return 0;
    return -ENODEV;
}

WRAP(int, eth_dev_get_name_by_port, uint16_t id, char *name)
{
    snprintf(name, RTE_ETH_NAME_MAX_LEN, "%s", fake_nic_names[id]);
    return 0;
}

static uint64_t offloads_of(const struct nic_model *model)
{
    return (model->offers_scatter ? RTE_ETH_RX_OFFLOAD_SCATTER : 0) |
           (model->offers_stamps ? RTE_ETH_RX_OFFLOAD_TIMESTAMP : 0) |
           (model->rules ? RTE_ETH_RX_OFFLOAD_RSS_HASH : 0); /* as all the NICs that take rules do */
}

int __real_rte_eth_dev_info_get(uint16_t id, struct rte_eth_dev_info *info);

WRAP(int, eth_dev_info_get, uint16_t id, struct rte_eth_dev_info *info)
{
    const struct nic_model *model = fake_nics[id].model;
    assert_int_equal(__real_rte_eth_dev_info_get(id, info), 0);
    *info = (struct rte_eth_dev_info){
        .device = info->device,
        .driver_name = model->driver,
        .max_rx_queues = model->queues,
        .max_tx_queues = model->queues,
        .max_mtu = model->mtu,
        .max_rx_pktlen = model->mtu + FRAME_OVERHEAD,
        .rx_offload_capa = offloads_of(model),
        .flow_type_rss_offloads = model->rss_types,
        .hash_key_size = model->key_size,
        .reta_size = fake_nics[id].started ? fake_nics[id].table_size : model->table_size,
    };
    return 0;
}

WRAP(int, eth_dev_fw_version_get, uint16_t id, char *version, size_t size)
{
    const char *firmware = fake_nics[id].model->firmware;
    snprintf(version, size, "%s", firmware ? firmware : "");
    return firmware ? 0 : -ENOTSUP;
}

WRAP(int, eth_dev_adjust_nb_rx_tx_desc, uint16_t id, uint16_t *rx, uint16_t *tx)
{
    *rx = RTE_MIN(*rx, fake_nics[id].model->descriptors);
    *tx = RTE_MIN(*tx, fake_nics[id].model->descriptors);
    return 0;
}

/* DPDK 24.11 insists on the length that the driver reports. vmxnet3 reports 0, and reads 40 bytes. */
static int set_rss(struct fake_nic *nic, const struct rte_eth_rss_conf *conf)
{
    const struct nic_model *model = nic->model;
    if (conf->rss_hf & ~model->rss_types || (conf->rss_key && conf->rss_key_len != model->key_size))
        return -EINVAL;
    nic->rss_types = conf->rss_hf;
    if (conf->rss_key && !model->ignores_key)
        memcpy(nic->key, conf->rss_key, model->key_size ? model->key_size : 40);
    return 0;
}

WRAP(int, eth_dev_configure, uint16_t id, uint16_t rx, uint16_t tx, const struct rte_eth_conf *conf)
{
    struct fake_nic *nic = &fake_nics[id];
    const struct nic_model *model = nic->model;
    if (RTE_MAX(rx, tx) > model->queues || conf->rxmode.mtu > model->mtu ||
        conf->rxmode.offloads & ~offloads_of(model) || (model->needs_power_of_two && !rte_is_power_of_2(rx)))
        return -EINVAL;
    assert_int_equal(conf->txmode.offloads, 0); /* fast free would forbid two pools */
    assert_true(!model->working_queues || rx <= model->working_queues);
    assert_true(!model->pairs_queues || tx <= rx);
    nic->rx_mode = conf->rxmode;
    nic->rx_queues = rx;
    nic->tx_queues = tx;
    bool has_rss = conf->rxmode.mq_mode == RTE_ETH_MQ_RX_RSS && !model->ignores_rss_at_configure;
    return has_rss ? set_rss(nic, &conf->rx_adv_conf.rss_conf) : 0;
}

WRAP(int, eth_dev_rss_hash_update, uint16_t id, struct rte_eth_rss_conf *conf)
{
    return set_rss(&fake_nics[id], conf);
}

WRAP(int, eth_dev_rss_hash_conf_get, uint16_t id, struct rte_eth_rss_conf *conf)
{
    memcpy(conf->rss_key, fake_nics[id].key, conf->rss_key_len);
    return conf->rss_key_len ? 0 : -ENOTSUP;
}

WRAP(int, eth_dev_rss_reta_update, uint16_t id, struct rte_eth_rss_reta_entry64 *table, uint16_t size)
{
    struct fake_nic *nic = &fake_nics[id];
    if (!nic->started || (size != nic->table_size && !nic->model->resizes_table))
        return -EINVAL;
    nic->table_size = size;
    for (unsigned i = 0; i < size; i++) {
        nic->table[i] = table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE];
        assert_true(nic->table[i] < nic->rx_queues);
    }
    return 0;
}

WRAP(int, eth_rx_queue_setup, uint16_t id, uint16_t queue, uint16_t descriptors, unsigned socket __rte_unused,
     const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
    struct fake_nic *nic = &fake_nics[id];
    const struct nic_model *model = nic->model;
    nic->descriptors = model->host_ring_size ? RTE_MIN(descriptors, model->host_ring_size) : descriptors;
    nic->drops_per_queue = conf->rx_drop_en;
    nic->pool = pool;
    return queue < nic->rx_queues && descriptors <= model->descriptors ? 0 : -EINVAL;
}

WRAP(int, eth_tx_queue_setup, uint16_t id, uint16_t queue, uint16_t descriptors, unsigned socket __rte_unused,
     const struct rte_eth_txconf *conf __rte_unused)
{
    return queue < fake_nics[id].tx_queues && descriptors <= fake_nics[id].model->descriptors ? 0 : -EINVAL;
}

static bool scatters(const struct fake_nic *nic)
{
    return nic->rx_mode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER;
}

WRAP(int, eth_dev_start, uint16_t id)
{
    struct fake_nic *nic = &fake_nics[id];
    const struct nic_model *model = nic->model;
    unsigned rings = scatters(nic) && model->rings_with_scatter ? model->rings_with_scatter : model->rings;
    unsigned count = RTE_MAX(rings, 1u) * nic->rx_queues * nic->descriptors;
    nic->buffers = hg_need(calloc(count, sizeof(struct rte_mbuf *)));
    if (rte_mempool_get_bulk(nic->pool, (void **)nic->buffers, count))
        return -ENOMEM;
    nic->buffer_count = count;
    nic->table_size = model->started_table_size ? model->started_table_size : model->table_size;
    for (unsigned i = 0; i < nic->table_size; i++)
        nic->table[i] = (uint16_t)(i % nic->rx_queues);
    nic->started = true;
    return 0;
}

WRAP(int, eth_dev_close, uint16_t id)
{
    struct fake_nic *nic = &fake_nics[id];
    if (nic->buffer_count)
        rte_mempool_put_bulk(nic->pool, (void **)nic->buffers, nic->buffer_count);
    free(nic->buffers);
    nic->buffers = NULL;
    nic->buffer_count = 0;
    return 0;
}

WRAP(int, eth_dev_stop, uint16_t id)
{
    fake_nics[id].started = false;
    return 0;
}

WRAP(int, eth_promiscuous_get, uint16_t id)
{
    return fake_nics[id].promiscuous;
}

WRAP(int, eth_promiscuous_enable, uint16_t id)
{
    fake_nics[id].promiscuous = !fake_nics[id].model->lacks_promiscuous;
    return fake_nics[id].promiscuous ? 0 : -ENOTSUP;
}

static bool holds(const struct rte_flow_item pattern[], enum rte_flow_item_type type)
{
    while (pattern->type != RTE_FLOW_ITEM_TYPE_END && pattern->type != type)
        pattern++;
    return pattern->type == type;
}

static bool takes_rule(const struct fake_nic *nic, const struct rte_flow_item pattern[],
                       const struct rte_flow_action_rss *rss)
{
    unsigned length = 0;
    while (pattern[length].type != RTE_FLOW_ITEM_TYPE_END)
        length++;
    bool types_alone = !rss->level && !rss->queue && !rss->key_len, plain = length <= 3;
    switch (nic->model->rules) {
    case RULES_FOR_PLAIN_TYPES:
        return types_alone && plain;
    case RULES_FOR_GTP:
        return types_alone && (plain || holds(pattern, RTE_FLOW_ITEM_TYPE_GTPU));
    case RULES_FOR_TUNNELS:
        /* Geneve and GTP need a firmware setting that is off by default. */
        return rss->level == 2 && rss->key_len == 40 && rss->queue_num &&
               (holds(pattern, RTE_FLOW_ITEM_TYPE_VXLAN) || holds(pattern, RTE_FLOW_ITEM_TYPE_GRE));
    default:
        return false;
    }
}

WRAP(int, flow_validate, uint16_t id, const struct rte_flow_attr *attributes,
     const struct rte_flow_item pattern[], const struct rte_flow_action actions[],
     struct rte_flow_error *error __rte_unused)
{
    assert_true(attributes->ingress && actions[0].type == RTE_FLOW_ACTION_TYPE_RSS && fake_nics[id].started);
    return takes_rule(&fake_nics[id], pattern, actions[0].conf) ? 0 : -ENOTSUP;
}

/* Only the model with rules for tunnels takes these. */
static struct rte_flow *add_source_rule(struct fake_nic *nic, const struct rte_flow_item *item,
                                        const struct rte_flow_action_queue *queue)
{
    const struct rte_flow_item_eth *header = item->spec, *mask = item->mask;
    assert_true(nic->started && item->type == RTE_FLOW_ITEM_TYPE_ETH && queue->index < nic->rx_queues);
    if (nic->model->rules != RULES_FOR_TUNNELS)
        return NULL;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        if ((byte & mask->hdr.src_addr.addr_bytes[5]) == header->hdr.src_addr.addr_bytes[5])
            nic->queue_by_source[byte] = queue->index;
    return (struct rte_flow *)nic;
}

WRAP(struct rte_flow *, flow_create, uint16_t id, const struct rte_flow_attr *attributes,
     const struct rte_flow_item pattern[], const struct rte_flow_action actions[],
     struct rte_flow_error *error)
{
    struct fake_nic *nic = &fake_nics[id];
    if (actions[0].type == RTE_FLOW_ACTION_TYPE_QUEUE)
        return add_source_rule(nic, pattern, actions[0].conf);
    const struct rte_flow_action_rss *rss = actions[0].conf;
    if (__wrap_rte_flow_validate(id, attributes, pattern, actions, error))
        return NULL;
    /* A rule with queues of its own must spread as the port does. */
    assert_true(!rss->key_len || memcmp(rss->key, nic->key, rss->key_len) == 0);
    for (unsigned i = 0; rss->queue_num && i < nic->table_size; i++)
        assert_int_equal(rss->queue[i % rss->queue_num], nic->table[i]);
    assert_int_equal(rss->types & ~(RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6), 0);

    if (nic->model->rules != RULES_FOR_PLAIN_TYPES) {
        nic->tunnel_rules++;
        return (struct rte_flow *)nic;
    }
    enum fake_protocol protocol = holds(pattern, RTE_FLOW_ITEM_TYPE_TCP)    ? FAKE_TCP
                                  : holds(pattern, RTE_FLOW_ITEM_TYPE_UDP)  ? FAKE_UDP
                                  : holds(pattern, RTE_FLOW_ITEM_TYPE_SCTP) ? FAKE_SCTP
                                                                            : FAKE_OTHER;
    bool six = holds(pattern, RTE_FLOW_ITEM_TYPE_IPV6);
    assert_int_equal(rss->types, six ? RTE_ETH_RSS_IPV6 : RTE_ETH_RSS_IPV4);
    nic->has_type_rules = nic->type_rules[six][protocol] = true;
    return (struct rte_flow *)nic;
}

unsigned fake_nic_queue_of(const struct fake_nic *nic, const uint8_t *addresses, unsigned width,
                           enum fake_protocol protocol, const uint16_t ports[2])
{
    static const uint64_t types[2][FAKE_PROTOCOLS] = {
        {RTE_ETH_RSS_NONFRAG_IPV4_TCP, RTE_ETH_RSS_NONFRAG_IPV4_UDP, RTE_ETH_RSS_NONFRAG_IPV4_SCTP,
         RTE_ETH_RSS_NONFRAG_IPV4_OTHER},
        {RTE_ETH_RSS_NONFRAG_IPV6_TCP, RTE_ETH_RSS_NONFRAG_IPV6_UDP, RTE_ETH_RSS_NONFRAG_IPV6_SCTP,
         RTE_ETH_RSS_NONFRAG_IPV6_OTHER}};
    const struct nic_model *model = nic->model;
    bool six = width == HG_IPV6, by_own_type = nic->rss_types & types[six][protocol];
    bool hashed = by_own_type || nic->rss_types & (six ? RTE_ETH_RSS_IPV6 : RTE_ETH_RSS_IPV4);
    bool with_ports = protocol != FAKE_OTHER && (by_own_type || model->ip_type_adds_ports ||
                                                 (protocol == FAKE_TCP && model->adds_tcp_ports));
    /* After its first rule, i40e hashes only the types that have one. */
    if (nic->has_type_rules) {
        hashed = nic->type_rules[six][protocol];
        with_ports = false;
    }
    if (!hashed)
        return 0;

    uint32_t words[2 * HG_IPV6 / 4 + 1], count = 0;
    for (unsigned at = 0; at < 2 * width; at += 4)
        words[count++] = rte_be_to_cpu_32(hg_load32(addresses + at));
    if (with_ports)
        words[count++] = (uint32_t)ports[0] << 16 | ports[1];
    return nic->table[rte_softrss(words, count, nic->key) % nic->table_size];
}

unsigned fake_nic_longest_frame(const struct fake_nic *nic)
{
    unsigned room = rte_pktmbuf_data_room_size(nic->pool) - RTE_PKTMBUF_HEADROOM;
    unsigned allowed = nic->rx_mode.mtu + RTE_ETHER_HDR_LEN;
    if (nic->model->buffer_limit)
        room = RTE_MIN(room, (unsigned)nic->model->buffer_limit);
    bool chains = (scatters(nic) && !nic->model->never_chains) || nic->model->always_chains;
    return chains ? allowed : RTE_MIN(allowed, room);
}

unsigned fake_nic_frames_per_queue(const struct fake_nic *nic)
{
    unsigned per_frame = nic->model->descriptors_per_scattered_frame;
    return scatters(nic) && per_frame ? nic->descriptors / per_frame : nic->descriptors;
}

bool fake_nic_has_vector_rx(const struct fake_nic *nic)
{
    return !scatters(nic) || !nic->model->scatter_is_scalar;
}

void fake_nic_overflow(struct fake_nic *nic, unsigned frames)
{
    enum overflow_counter counter = nic->model->overflows;
    if (counter == IN_IMISSED || (counter != NOWHERE && !nic->drops_per_queue))
        nic->stats.imissed += frames;
    if (nic->model->drops_in_q_errors_too || (counter == IN_Q_ERRORS_WITH_DROP_EN && nic->drops_per_queue))
        nic->stats.q_errors[0] += frames;
}

void fake_nic_congest(struct fake_nic *nic, unsigned frames)
{
    *(nic->model->congestion_xstat ? &nic->congestion_drops : &nic->stats.imissed) += frames;
}

void fake_nic_corrupt(struct fake_nic *nic, unsigned frames)
{
    nic->crc_errors += frames;
    nic->stats.ierrors += nic->model->crc_only_in_xstat ? 0 : frames;
}

void fake_nic_receive_bad_checksums(struct fake_nic *nic, unsigned frames)
{
    nic->stats.ierrors += nic->model->bad_checksums_in_ierrors ? frames : 0;
}

WRAP(int, eth_stats_get, uint16_t id, struct rte_eth_stats *stats)
{
    *stats = fake_nics[id].stats_fail ? (struct rte_eth_stats){0} : fake_nics[id].stats;
    return fake_nics[id].stats_fail ? -EIO : 0;
}

enum { CRC_XSTAT = 7, CONGESTION_XSTAT = 9 };

WRAP(int, eth_xstats_get_id_by_name, uint16_t id, const char *name, uint64_t *xstat)
{
    const struct nic_model *model = fake_nics[id].model;
    if (model->crc_xstat && strcmp(name, model->crc_xstat) == 0)
        *xstat = CRC_XSTAT;
    else if (model->congestion_xstat && strcmp(name, model->congestion_xstat) == 0)
        *xstat = CONGESTION_XSTAT;
    else
        return -EINVAL;
    return 0;
}

WRAP(int, eth_xstats_get_by_id, uint16_t id, const uint64_t *xstats, uint64_t *values, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        values[i] = xstats[i] == CRC_XSTAT ? fake_nics[id].crc_errors : fake_nics[id].congestion_drops;
    return (int)count;
}

/* ice's clock counts nanoseconds, and mlx5's runs at 156.25 MHz. */
uint64_t fake_nic_ticks_at(const struct fake_nic *nic, uint64_t time)
{
    if (!nic->clock_runs)
        return 0;
    return 1000 * HG_SECOND + (nic->model->clock_needs_timesync ? time : time / 32 * 5);
}

WRAP(int, eth_read_clock, uint16_t id, uint64_t *ticks)
{
    *ticks = fake_nic_ticks_at(&fake_nics[id], hg_monotonic_now());
    return fake_nics[id].model->clock_needs_timesync ? -ENOTSUP : 0;
}

/* Only a card's function 0 owns its clock. */
WRAP(int, eth_timesync_enable, uint16_t id)
{
    for (unsigned port = 0; id == 0 && port < FAKE_NICS - 1; port++)
        fake_nics[port].clock_runs = true;
    return 0;
}

WRAP(int, eth_timesync_read_time, uint16_t id, struct timespec *time)
{
    uint64_t ticks = fake_nic_ticks_at(&fake_nics[id], hg_monotonic_now());
    *time = (struct timespec){(time_t)(ticks / HG_SECOND), (long)(ticks % HG_SECOND)};
    return fake_nics[id].model->clock_needs_timesync ? 0 : -ENOTSUP;
}
