/* Starts the sample configuration on a fake of each NIC. */
#include <sched.h>
#include <stdlib.h>

#include <rte_mbuf_dyn.h>

#include "control/dataplane_builder.h"
#include "eal/eal.h"
#include "fake_nic.h"
#include "port/counters.h"
#include "port/device_clock.h"
#include "port/notices.h"
#include "port/rss_rules.h"
#include "unit.h"
#include "words.h"

#define SAMPLE_LCORES 4
#define MOST_LCORES 18
#define MIRROR "0000:3b:00.0"

static struct hg_error error;
static struct hg_dataplane *dataplane;
static struct hg_port *input;
static struct fake_nic *const nic = &fake_nics[0];
static unsigned forwarding_lcores;

unsigned __wrap_rte_lcore_count(void);
unsigned __wrap_rte_lcore_count(void)
{
    return forwarding_lcores + 1;
}

static int start_eal(void **state __rte_unused)
{
    char lcores[32];
    snprintf(lcores, sizeof lcores, "(0-%d)@%d", MOST_LCORES, sched_getcpu());
    char *flags[] = {"--no-pci", "--no-huge", "--no-shconf", "--no-telemetry",
                     "-m",       "2048",      "--lcores",    lcores};
    return hg_eal_start(flags, RTE_DIM(flags), NULL, 0, &error) ? hg_error_report(&error) : 0;
}

static void find_ring(const struct rte_memzone *zone, void *found)
{
    if (strncmp(zone->name, RTE_RING_MZ_PREFIX "hg.", strlen(RTE_RING_MZ_PREFIX "hg.")) == 0)
        *(void **)found = zone->addr;
}

static void find_pool(struct rte_mempool *pool, void *found)
{
    *(void **)found = pool;
}

/* A daemon leaves its pools and rings to the end of the process, but here the next one needs their names. */
static int stop(void **state __rte_unused)
{
    if (dataplane)
        hg_dataplane_destroy(dataplane);
    dataplane = NULL;
    for (;;) {
        void *pool = NULL, *ring = NULL;
        rte_mempool_walk(find_pool, &pool);
        rte_memzone_walk(find_ring, &ring);
        if (!pool && !ring)
            return 0;
        rte_mempool_free(pool);
        rte_ring_free(ring);
    }
}

/* The options, between spaces, overrule the sample's. Returns whether it started. */
static bool start(const struct nic_model *model, unsigned lcores, const char *options)
{
    stop(NULL);
    fake_nics_plug_in(model);
    forwarding_lcores = lcores;
    char *line = hg_format("headgate --flows 1k %s -c", options);
    struct hg_strings words = words_of(line);
    hg_strings_add(&words, SAMPLE_CONFIGURATION);
    struct hg_config *config = hg_config_load(HG_DAEMON, (int)words.count, words.items, &error);
    dataplane = config ? hg_dataplane_from_config(config, &error) : NULL;
    input = dataplane ? dataplane->ports.all : NULL;
    hg_config_free(config);
    hg_strings_clear(&words);
    free(line);
    return dataplane != NULL;
}

static void must_start(const struct nic_model *model, unsigned lcores, const char *options)
{
    if (!start(model, lcores, options))
        fail_msg("%s: %s", options, error.text);
}

static bool has_notice(const char *words)
{
    struct hg_strings notices = {0};
    bool found = false;
    hg_port_notices(input, &notices);
    for (size_t i = 0; i < notices.count; i++)
        found |= strstr(notices.items[i], words) != NULL;
    hg_strings_clear(&notices);
    return found;
}

static void assert_buffers_suffice(void)
{
    /* The queues of the sample's ring and output can each be full while every lcore holds a burst. */
    unsigned queued = (1 + dataplane->ports.all[1].tx_queues) * 4096, bursts = forwarding_lcores * HG_BURST;
    assert_true(dataplane->buffers_for_queues >= queued);
    assert_true(rte_mempool_avail_count(input->pools.plain) >= dataplane->buffers_for_queues + bursts);
    assert_true(rte_mempool_avail_count(input->pools.jumbo) >=
                dataplane->buffers_for_queues / HG_JUMBO_COST + bursts);
}

static void assert_queues_are_deep_and_fast(const struct nic_model *model)
{
    unsigned possible = model->host_ring_size ? model->host_ring_size : model->descriptors;
    assert_int_equal(fake_nic_frames_per_queue(nic), RTE_MIN(possible, 4096u));
    assert_int_equal(input->rx_descriptors, fake_nic_frames_per_queue(nic));
    assert_int_equal(has_notice("frames a queue"), possible < 4096);
    assert_true(fake_nic_has_vector_rx(nic));
    assert_true(nic->promiscuous || model->lacks_promiscuous);
}

static void assert_jumbo_frames_arrive(const struct nic_model *model)
{
    bool impossible = model->buffer_limit && !model->always_chains;
    unsigned longest = RTE_MIN(model->mtu + RTE_ETHER_HDR_LEN, HG_MAX_FRAME);
    assert_true(fake_nic_longest_frame(nic) >= (impossible ? RTE_ETHER_MAX_VLAN_FRAME_LEN : longest));
    assert_int_equal(fake_nic_longest_frame(nic), nic->rx_mode.mtu + RTE_ETHER_HDR_LEN);
    assert_int_equal(has_notice("jumbo frames"), impossible || model->mtu < 9000);
}

static void assert_loss_is_counted_once(const struct nic_model *model)
{
    bool hidden = model->overflows == NOWHERE;
    /* ena has no wire on which a frame could be corrupted. */
    unsigned corrupt = strcmp(model->driver, "net_ena") == 0 ? 0 : 100;
    fake_nic_overflow(nic, 1);
    fake_nic_congest(nic, 10);
    fake_nic_corrupt(nic, corrupt);
    fake_nic_receive_bad_checksums(nic, 1000);
    assert_int_equal(hg_port_read_counts(input).missed, !hidden + 10 + corrupt);
    assert_int_equal(has_notice("does not count"), hidden);
    assert_int_equal(hg_port_hides_loss(input), hidden || has_notice("does not know"));
    nic->stats_fail = true;
    assert_int_equal(hg_port_read_counts(input).missed, !hidden + 10 + corrupt);
}

/* Whether the NIC is expected to hash this protocol's ports. */
static bool hashes_ports(const struct nic_model *model, enum fake_protocol protocol)
{
    return model->spread == BY_PORTS ? protocol != FAKE_OTHER
                                     : model->spread == TCP_BY_PORTS && protocol == FAKE_TCP;
}

static void assert_frames_arrive_at_their_owners(const struct nic_model *model)
{
    enum { PACKETS = 4000 };
    const struct hg_steering *steering = &dataplane->steering;
    unsigned shares[FAKE_MOST_QUEUES] = {0};
    uint64_t seed = 1;
    for (unsigned i = 0; i < PACKETS; i++) {
        unsigned width = random_below(&seed, 2) ? HG_IPV4 : HG_IPV6;
        enum fake_protocol protocol = random_below(&seed, FAKE_PROTOCOLS);
        uint16_t ports[2] = {(uint16_t)random_next(&seed), (uint16_t)random_next(&seed)};
        uint8_t there[2 * HG_IPV6], back[2 * HG_IPV6];
        for (unsigned at = 0; at < 2 * width; at++)
            there[at] = back[(at + width) % (2 * width)] = (uint8_t)random_next(&seed);

        unsigned queue = fake_nic_queue_of(nic, there, width, protocol, ports);
        assert_int_equal(queue,
                         fake_nic_queue_of(nic, back, width, protocol, (uint16_t[]){ports[1], ports[0]}));
        shares[queue]++;
        if (model->spread == ONE_QUEUE || hashes_ports(model, protocol))
            continue;
        unsigned bucket = hg_steering_bucket(steering, there, width);
        if (nic->rx_queues == dataplane->roles.rx_lcores)
            assert_int_equal(queue, steering->fragment_owners[bucket]);
        if (!dataplane->roles.pipeline && steering->workers[bucket] < nic->rx_queues)
            assert_int_equal(queue, steering->workers[bucket]);
    }

    unsigned queues = model->spread == ONE_QUEUE ? 1 : nic->rx_queues;
    for (unsigned queue = 0; queue < queues; queue++)
        assert_in_range(shares[queue] * queues, PACKETS * 2 / 3, PACKETS * 3 / 2);
    assert_true(model->spread != ONE_QUEUE || shares[0] == PACKETS);
    assert_true(model->spread == ONE_QUEUE || nic->rx_queues > 1);

    char *limit = hg_port_spread_limit(input);
    assert_int_equal(!limit, model->spread == TO_THE_OWNER && nic->rx_queues == dataplane->spread.owners);
    free(limit);
}

static void the_sample_configuration_works(void **state)
{
    const struct nic_model *model = *state;
    must_start(model, SAMPLE_LCORES, "");
    assert_buffers_suffice();
    assert_queues_are_deep_and_fast(model);
    assert_jumbo_frames_arrive(model);
    assert_loss_is_counted_once(model);
    assert_int_equal(has_notice("does not know"), strcmp(model->driver, "net_novel") == 0);

    must_start(model, SAMPLE_LCORES, "--mode parallel");
    assert_buffers_suffice();
    assert_jumbo_frames_arrive(model);
    assert_frames_arrive_at_their_owners(model);

    /* Without jumbo frames nothing is chained or copied, and there is still room for tags and tunnels. */
    must_start(model, 6, "--mode parallel -i " MIRROR ",mtu=1500");
    assert_buffers_suffice();
    assert_queues_are_deep_and_fast(model);
    assert_true(!(nic->rx_mode.offloads & ~RTE_ETH_RX_OFFLOAD_RSS_HASH) && nic->pool == input->pools.plain);
    assert_true(fake_nic_longest_frame(nic) >= 1900);
    assert_frames_arrive_at_their_owners(model);

    must_start(model, 5, "--rx-lcores 3 -i " MIRROR ",mtu=1500");
    assert_frames_arrive_at_their_owners(model);
}

static void no_nic_gets_queues_that_do_not_work(void **state __rte_unused)
{
    static const char *const labels[] = {"ixgbe 82599", "iavf of an E810", "bnxt"};
    for (size_t i = 0; i < RTE_DIM(labels); i++) {
        must_start(nic_model_labelled(labels[i]), MOST_LCORES, "--mode parallel -i " MIRROR ",mtu=1500");
        assert_int_equal(nic->rx_queues, 16);
        assert_true(has_notice("has 16 queues for 18 lcores"));
    }
}

static void
a_pipeline_asks_even_one_queue_for_its_hash_if_there_are_workers_to_choose_from(void **state __rte_unused)
{
    must_start(nic_model_labelled("mlx5"), 4, "");
    assert_true(nic->rx_queues == 1 && nic->rx_mode.offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH);
    assert_int_equal(input->rss.result, HG_RSS_ADDRESSES);
    must_start(nic_model_labelled("mlx5"), 3, "");
    assert_int_equal(nic->rx_mode.mq_mode, RTE_ETH_MQ_RX_NONE);
}

static void start_agent(const char *label)
{
    stop(NULL);
    fake_nics_plug_in(nic_model_labelled(label));
    forwarding_lcores = 4;
    struct hg_strings words = words_of("headgate-agent -i " MIRROR " -s ring:r --flows 1k --rx-lcores 2");
    struct hg_config *config = hg_config_load(HG_AGENT, (int)words.count, words.items, &error);
    hg_strings_clear(&words);
    assert_non_null(config);
    assert_non_null(dataplane = hg_dataplane_from_config(config, &error));
    input = dataplane->ports.all;
    hg_config_free(config);
}

static void an_agent_divides_an_input_by_sender_where_the_nic_can(void **state __rte_unused)
{
    start_agent("mlx5");
    assert_true(nic->rx_queues == 2 && nic->rx_mode.mq_mode == RTE_ETH_MQ_RX_NONE && !has_notice("sender"));
    unsigned even_on_second = 0;
    for (unsigned byte = 0; byte <= UINT8_MAX; byte += 2) {
        assert_int_not_equal(nic->queue_by_source[byte], nic->queue_by_source[byte + 1]);
        even_on_second += nic->queue_by_source[byte];
    }
    assert_int_equal(even_on_second, 64);

    start_agent("ice");
    assert_true(has_notice("refused the rules that divide it by sender"));
    start_agent("ixgbe 82599");
    assert_true(nic->rx_queues == 1 && dataplane->roles.rx_lcores == 1);
}

static void tunnels_are_hashed_inside_where_the_nic_can(void **state __rte_unused)
{
    must_start(nic_model_labelled("mlx5"), 2, "");
    assert_int_equal(input->rss.tunnels, 1 << HG_RSS_VXLAN | 1 << HG_RSS_GRE);
    assert_int_equal(nic->tunnel_rules, 8);
    must_start(nic_model_labelled("ice"), 2, "");
    assert_int_equal(input->rss.tunnels, 1 << HG_RSS_GTP);
    must_start(nic_model_labelled("bnxt"), 2, "");
    assert_int_equal(nic->rss_types & RTE_ETH_RSS_LEVEL_MASK, RTE_ETH_RSS_LEVEL_INNERMOST);

    must_start(nic_model_labelled("bnxt"), 2, "--tunnels outer");
    assert_int_equal(nic->rss_types & RTE_ETH_RSS_LEVEL_MASK, RTE_ETH_RSS_LEVEL_OUTERMOST);
    must_start(nic_model_labelled("mlx5"), 2, "--tunnels outer");
    assert_int_equal(nic->tunnel_rules, 0);
}

/* A frame that the card stamped a second ago gets that time, and not the present one. */
static void assert_stamps_are_used(const struct hg_port *port)
{
    enum { AGE = 1000000000, TOLERANCE = AGE / 50 };
    struct rte_mbuf *frame = hg_need(rte_pktmbuf_alloc(port->pools.plain));
    int field = rte_mbuf_dynfield_lookup(RTE_MBUF_DYNFIELD_TIMESTAMP_NAME, NULL);
    uint64_t before = hg_wall_clock_now(), now = hg_monotonic_now(), after = hg_wall_clock_now();
    *RTE_MBUF_DYNFIELD(frame, field, uint64_t *) = fake_nic_ticks_at(&fake_nics[port->id], now - AGE);
    frame->ol_flags |= RTE_BIT64(rte_mbuf_dynflag_lookup(RTE_MBUF_DYNFLAG_RX_TIMESTAMP_NAME, NULL));
    hg_stamp_burst(port->clock, &frame, 1);
    assert_in_range(hg_arrived_at(frame), before - AGE - TOLERANCE, after - AGE + TOLERANCE);
    rte_pktmbuf_free(frame);
}

/* Makes the last reading a second old, and the published mapping as wrong as after a long drift. */
static void assert_drift_is_followed(void)
{
    struct hg_device_clock *clock = &input->device_clock;
    clock->read_at -= HG_SECOND;
    clock->ticks = fake_nic_ticks_at(nic, clock->read_at);
    clock->published.readings[clock->published.current].time += HG_SECOND;
    hg_device_clock_follow(&dataplane->ports);
    assert_stamps_are_used(input);
}

static void the_legs_of_a_tap_are_stamped_by_their_card(void **state __rte_unused)
{
    static const char *const labels[] = {"mlx5", "ice"};
    for (size_t i = 0; i < RTE_DIM(labels); i++) {
        const struct nic_model *model = nic_model_labelled(labels[i]);
        must_start(model, 1, "-i 0000:3b:00.1 -i " MIRROR " -o 0000:5e:00.0");
        assert_true(nic->rx_mode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP);
        assert_true(input[0].clock && input[0].clock == input[1].clock);
        assert_stamps_are_used(&input[1]);
        assert_drift_is_followed();

        /* Stamps that cannot be compared with another input's are not worth the slower RX path. */
        must_start(model, 1, "-i " MIRROR " -i 0000:5e:00.0");
        assert_true(!input->clock && !(nic->rx_mode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP));
        must_start(model, 1, "");
        assert_true(!input->clock && !(nic->rx_mode.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP));
    }
    must_start(nic_model_labelled("ice"), 1, "-i 0000:3b:00.1 -i 0000:3b:00.2 -o " MIRROR);
    assert_true(!input->clock && has_notice("clock that does not run"));
}

static void an_mtu_that_the_nic_cannot_receive_is_refused(void **state __rte_unused)
{
    const struct nic_model *model = nic_model_labelled("vmxnet3 version 3");
    must_start(model, 1, "-i " MIRROR ",mtu=9000");
    assert_false(start(model, 1, "-i " MIRROR ",mtu=9001"));
    assert_string_equal(error.text,
                        "port " MIRROR " cannot receive mtu=9001; give at most 9000, or leave it out");
}

static void a_mirror_input_that_stays_deaf_is_an_error(void **state __rte_unused)
{
    static struct nic_model untrusted;
    untrusted = *nic_model_labelled("iavf of an E810");
    untrusted.lacks_promiscuous = true;
    assert_false(start(&untrusted, 1, ""));
    assert_non_null(strstr(error.text, "cannot make it promiscuous"));
}

static void promiscuous_mode_comes_back_when_another_program_turns_it_off(void **state __rte_unused)
{
    must_start(nic_model_labelled("iavf of an E810"), 1, "");
    nic->promiscuous = false;
    hg_port_keep_promiscuous(input);
    assert_true(nic->promiscuous);
    hg_port_keep_promiscuous(input);
    assert_int_equal(input->outages, 1);
}

int main(void)
{
    struct CMUnitTest tests[64] = {
        cmocka_unit_test(no_nic_gets_queues_that_do_not_work),
        cmocka_unit_test(a_pipeline_asks_even_one_queue_for_its_hash_if_there_are_workers_to_choose_from),
        cmocka_unit_test(an_agent_divides_an_input_by_sender_where_the_nic_can),
        cmocka_unit_test(tunnels_are_hashed_inside_where_the_nic_can),
        cmocka_unit_test(the_legs_of_a_tap_are_stamped_by_their_card),
        cmocka_unit_test(an_mtu_that_the_nic_cannot_receive_is_refused),
        cmocka_unit_test(a_mirror_input_that_stays_deaf_is_an_error),
        cmocka_unit_test(promiscuous_mode_comes_back_when_another_program_turns_it_off),
    };
    size_t count = 0;
    while (tests[count].name)
        count++;
    for (size_t i = 0; i < nic_model_count; i++)
        tests[count++] = (struct CMUnitTest){.name = nic_models[i].label,
                                             .test_func = the_sample_configuration_works,
                                             .initial_state = (void *)&nic_models[i]};
    return _cmocka_run_group_tests("drivers", tests, count, start_eal, stop);
}
