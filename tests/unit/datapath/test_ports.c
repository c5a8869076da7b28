/* What only a NIC does, on a ring port whose answers and requests the linker sends here. */
#include "datapath/receive.h"
#include "datapath/roles.h"
#include "harness.h"
#include "unit.h"

#define L4_ONLY_RSS (RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV4_OTHER)
#define FULL_RSS (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP)

static struct {
    struct rte_eth_dev_info offers;
    int promiscuous_result;
    struct rte_eth_conf conf;
    uint16_t rx_queues, tx_queues, queues_set_up, table[512];
    bool promiscuous;
} nic;

static struct rte_ring *arriving;
static struct hg_port port;
static struct hg_error error;

#define WRAPPED(name, ...)                                                                                   \
    int __real_rte_eth_##name(__VA_ARGS__);                                                                  \
    int __wrap_rte_eth_##name(__VA_ARGS__);                                                                  \
    int __wrap_rte_eth_##name(__VA_ARGS__)

WRAPPED(dev_info_get, uint16_t id, struct rte_eth_dev_info *info)
{
    int result = __real_rte_eth_dev_info_get(id, info);
    nic.offers.device = info->device;
    *info = nic.offers;
    return result;
}

WRAPPED(dev_configure, uint16_t id, uint16_t rx_queues, uint16_t tx_queues, const struct rte_eth_conf *conf)
{
    assert_true(rx_queues <= nic.offers.max_rx_queues && tx_queues <= nic.offers.max_tx_queues);
    assert_int_equal(conf->rxmode.offloads & ~nic.offers.rx_offload_capa, 0);
    assert_int_equal(conf->rx_adv_conf.rss_conf.rss_hf & ~nic.offers.flow_type_rss_offloads, 0);
    assert_int_equal(conf->txmode.offloads, 0); /* fast free would forbid two pools */
    assert_true(conf->rxmode.mtu <= nic.offers.max_mtu);
    nic.conf = *conf;
    nic.rx_queues = rx_queues;
    nic.tx_queues = tx_queues;
    return __real_rte_eth_dev_configure(id, 1, 1, &(struct rte_eth_conf){0});
}

WRAPPED(rx_queue_setup, uint16_t id, uint16_t queue, uint16_t descriptors, unsigned socket,
        const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
    assert_true(conf->rx_drop_en);
    nic.queues_set_up++;
    return queue ? 0 : __real_rte_eth_rx_queue_setup(id, queue, descriptors, socket, NULL, pool);
}

WRAPPED(dev_rss_reta_update, uint16_t id __rte_unused, struct rte_eth_rss_reta_entry64 *table, uint16_t size)
{
    for (unsigned i = 0; i < size; i++)
        nic.table[i] = table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE];
    return 0;
}

WRAPPED(promiscuous_get, uint16_t id __rte_unused)
{
    return nic.promiscuous;
}

WRAPPED(promiscuous_enable, uint16_t id __rte_unused)
{
    nic.promiscuous = nic.promiscuous_result == 0;
    return nic.promiscuous_result;
}

static int plug_in(void **state)
{
    (void)state;
    memset(&nic, 0, sizeof nic);
    nic.offers =
        (struct rte_eth_dev_info){.driver_name = "net_fake",
                                  .max_rx_queues = 64,
                                  .max_tx_queues = 64,
                                  .max_rx_pktlen = 9728,
                                  .max_mtu = 9702,
                                  .rx_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_VLAN,
                                  .flow_type_rss_offloads = FULL_RSS,
                                  .hash_key_size = 52,
                                  .reta_size = 512};
    return 0;
}

static int start(enum hg_port_use use, unsigned rx_lcores, unsigned tx_lcores)
{
    static unsigned ports;
    char name[32];
    struct rte_ring *leaving;
    snprintf(name, sizeof name, "nic%u", ports++);
    snprintf(name, sizeof name, "%u", harness_port(name, 64, &arriving, &leaving));
    assert_int_equal(hg_port_find(&port, name, use, &error), 0);
    port.is_hardware = true;
    port.pools = harness_pools();
    hg_port_plan(&port, rx_lcores, tx_lcores);
    return hg_port_start(&port, &error);
}

static void an_input_hashes_addresses_to_the_lcores_that_own_them(void **state)
{
    (void)state;
    assert_int_equal(start(HG_PORT_MIRROR, 6, 6), 0);
    const struct rte_eth_rss_conf *rss = &nic.conf.rx_adv_conf.rss_conf;
    assert_int_equal(nic.conf.rxmode.mq_mode, RTE_ETH_MQ_RX_RSS);
    assert_int_equal(rss->rss_hf, RTE_ETH_RSS_IP);
    assert_int_equal(rss->rss_key_len, 52);
    assert_memory_equal(rss->rss_key, "\x6d\x5a", 2);
    assert_memory_equal(rss->rss_key, rss->rss_key + 2, 50);
    assert_int_equal(nic.queues_set_up, 6);
    assert_int_equal(nic.conf.rxmode.offloads, RTE_ETH_RX_OFFLOAD_SCATTER);
    assert_int_equal(nic.conf.rxmode.mtu, HG_MAX_FRAME);
    assert_true(nic.promiscuous);

    struct hg_steering steering;
    hg_steering_init(&steering, 6, 0, 6);
    for (unsigned i = 0; i < 512; i++)
        assert_int_equal(nic.table[i], steering.workers[i % HG_STEERING_BUCKETS]);
}

static void a_nic_without_a_type_for_all_of_ipv4_still_spreads_tcp(void **state)
{
    (void)state;
    nic.offers.flow_type_rss_offloads = L4_ONLY_RSS;
    assert_int_equal(start(HG_PORT_MIRROR, 2, 2), 0);
    assert_int_equal(nic.conf.rx_adv_conf.rss_conf.rss_hf, L4_ONLY_RSS);
}

static void a_nic_is_asked_for_no_more_than_it_offers(void **state)
{
    (void)state;
    nic.offers.max_rx_queues = nic.offers.max_tx_queues = 2;
    assert_int_equal(start(HG_PORT_MIRROR, 8, 8), 0);
    assert_int_equal(nic.rx_queues, 2);

    nic.offers.flow_type_rss_offloads = nic.offers.rx_offload_capa = 0;
    assert_int_equal(start(HG_PORT_OUTPUT, 8, 8), 0);
    assert_int_equal(nic.rx_queues + nic.tx_queues, 2);
    assert_int_equal(nic.conf.rxmode.mq_mode, RTE_ETH_MQ_RX_NONE);
    assert_in_range(nic.conf.rxmode.mtu, 1514, HG_BUFFER_ROOM - 2 * RTE_ETHER_HDR_LEN - 12);

    nic.offers.max_mtu = 1450;
    assert_int_equal(start(HG_PORT_MIRROR, 1, 1), 0);
    assert_int_equal(nic.conf.rxmode.mtu, 1450);
}

static void a_mirror_input_that_stays_deaf_is_an_error(void **state)
{
    (void)state;
    nic.promiscuous_result = -ENOTSUP;
    assert_int_equal(start(HG_PORT_MIRROR, 1, 1), -1);
    assert_non_null(strstr(error.text, "promiscuous"));
    assert_int_equal(start(HG_PORT_WIRE, 1, 1), 0);
}

static void arrive_scattered(const uint8_t *bytes, uint32_t length)
{
    struct rte_mbuf *head = harness_buffer(bytes, RTE_MIN(length, 2048u));
    for (uint32_t at = 2048; at < length; at += 2048)
        rte_pktmbuf_chain(head, harness_buffer(bytes + at, RTE_MIN(length - at, 2048u)));
    rte_ring_enqueue(arriving, head);
}

static void scattered_frames_come_out_whole_or_as_oversize(void **state)
{
    (void)state;
    static const uint32_t lengths[] = {60, 2048, 2049, HG_MAX_FRAME, HG_MAX_FRAME + 1};
    static uint8_t bytes[HG_MAX_FRAME + 1];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)hg_scramble(i);
    assert_int_equal(start(HG_PORT_MIRROR, 1, 1), 0);
    for (size_t i = 0; i < RTE_DIM(lengths); i++)
        arrive_scattered(bytes, lengths[i]);

    uint64_t received = 0, dropped[HG_INPUT_DROP_COUNT] = {0};
    struct hg_receiver receiver = {.dropped = dropped};
    struct hg_input_queue queue = {.port = &port, .received = &received};
    struct rte_mbuf *frames[HG_BURST];
    unsigned count;
    assert_int_equal(hg_receive(&receiver, &queue, 1, frames, &count), 5);
    assert_int_equal(count, 4);
    assert_int_equal(received, 5);
    assert_int_equal(dropped[HG_DROP_OVERSIZE], 1);
    for (unsigned i = 0; i < count; i++) {
        assert_int_equal(frames[i]->nb_segs, 1);
        assert_int_equal(frames[i]->data_len, lengths[i]);
        assert_memory_equal(hg_bytes(frames[i]), bytes, lengths[i]);
    }
    rte_pktmbuf_free_bulk(frames, count);
    assert_int_equal(harness_buffers_in_use(), 0);
}

static void a_pipeline_gives_no_lcore_to_a_queue_that_is_not_there(void **state)
{
    (void)state;
    static struct hg_dataplane_conf conf;
    struct hg_roles roles;
    assert_int_equal(hg_roles_assign(&roles, &conf, 12, 2, &error), 0);
    assert_true(roles.pipeline && roles.rx_lcores == 2 && roles.workers == 7 && roles.tx_lcores == 3);
    assert_int_equal(hg_roles_assign(&roles, &conf, 2, 1, &error), 0);
    assert_true(!roles.pipeline && roles.rx_lcores == 1 && roles.workers == 2);
}

static void an_agent_has_one_rx_lcore_whatever_is_asked(void **state)
{
    (void)state;
    static const struct hg_dataplane_conf conf = {.is_agent = true, .rx_lcores = 3};
    struct hg_roles roles;
    assert_int_equal(hg_roles_assign(&roles, &conf, 8, 4, &error), 0);
    assert_true(roles.rx_lcores == 1 && roles.workers == 5 && roles.tx_lcores == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_input_hashes_addresses_to_the_lcores_that_own_them, plug_in),
        cmocka_unit_test_setup(a_nic_without_a_type_for_all_of_ipv4_still_spreads_tcp, plug_in),
        cmocka_unit_test_setup(a_nic_is_asked_for_no_more_than_it_offers, plug_in),
        cmocka_unit_test_setup(a_mirror_input_that_stays_deaf_is_an_error, plug_in),
        cmocka_unit_test_setup(scattered_frames_come_out_whole_or_as_oversize, plug_in),
        cmocka_unit_test(a_pipeline_gives_no_lcore_to_a_queue_that_is_not_there),
        cmocka_unit_test(an_agent_has_one_rx_lcore_whatever_is_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
