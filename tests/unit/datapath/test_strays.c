/* Two RX lcores with two legs each. A NIC puts what it cannot hash on the first lcore's queue. */
#include "base/memory.h"
#include "datapath/lcore.h"
#include "harness.h"
#include "unit.h"

enum { LCORES = 2, LEGS = 2, PAIRS = 40, QUEUE_SLOTS = 8192, SYN = 0x02, SYN_ACK = 0x12 };

static struct harness *harness;
static struct hg_dataplane *dataplane;
static struct hg_port input;
static struct rte_ring *queues[LCORES][LEGS];
static uint64_t now;

static struct hg_burst_read read_queue(void *context, unsigned leg, struct rte_mbuf *frames[HG_BURST])
{
    struct rte_ring **legs = context;
    unsigned count = rte_ring_dequeue_burst(legs[leg], (void **)frames, HG_BURST, NULL);
    return (struct hg_burst_read){count, count};
}

static struct rte_ring *make_ring(unsigned slots)
{
    static unsigned number;
    char name[RTE_RING_NAMESIZE];
    snprintf(name, sizeof name, "ring%u", number++);
    return rte_ring_create(name, slots, SOCKET_ID_ANY, 0);
}

static int set_up(void **state __rte_unused)
{
    harness = harness_create("-s ring:r --flows 100");
    input = (struct hg_port){.rx_queues = LCORES, .spread = {LCORES, HG_STEERING_BUCKETS}};
    dataplane = hg_zeroed(sizeof *dataplane);
    dataplane->roles = (struct hg_roles){.pipeline = true, .workers = 1};
    dataplane->reading_lcores = LCORES;
    dataplane->secret = harness->worker.conf.secret;
    hg_steering_init(&dataplane->steering, input.spread, LCORES, 0, LCORES);
    for (unsigned i = 0; i < LCORES; i++) {
        struct hg_lcore *lcore = dataplane->lcores[i] = hg_zeroed(sizeof *lcore);
        lcore->dataplane = dataplane;
        lcore->index = i;
        lcore->outgoing_limit = HG_LCORE_RING_BATCH;
        dataplane->stray_rings[i] = make_ring(HG_LCORE_RING_SLOTS);
        for (unsigned leg = 0; leg < LEGS; leg++)
            queues[i][leg] = make_ring(QUEUE_SLOTS);
        lcore->receiver.strays = hg_strays_create(lcore, &input);
        lcore->receiver.order = hg_order_create(&(struct hg_order_conf){.queue_count = LEGS,
                                                                        .read = read_queue,
                                                                        .context = queues[i],
                                                                        .strays = lcore->receiver.strays,
                                                                        .secret = dataplane->secret,
                                                                        .stats = &lcore->stats.order});
    }
    return 0;
}

static int tear_down(void **state __rte_unused)
{
    for (unsigned i = 0; i < LCORES; i++) {
        struct hg_lcore *lcore = dataplane->lcores[i];
        hg_order_destroy(lcore->receiver.order);
        free(lcore->receiver.strays);
        hg_release_zeroed(lcore, sizeof *lcore);
        rte_ring_free(dataplane->stray_rings[i]);
        for (unsigned leg = 0; leg < LEGS; leg++)
            rte_ring_free(queues[i][leg]);
    }
    hg_release_zeroed(dataplane, sizeof *dataplane);
    harness_destroy(harness);
    return (int)harness_buffers_in_use();
}

/* The lcore that a NIC picks for the plain frames of a pair. */
static unsigned reader_of(unsigned pair)
{
    const uint8_t addresses[] = {10, 0, 0, (uint8_t)pair, 10, 9, 9, 9};
    return hg_rss_queue(input.spread, hg_steering_bucket(&dataplane->steering, addresses, HG_IPV4), LCORES);
}

static unsigned a_pair_of(unsigned lcore)
{
    unsigned pair = 0;
    while (reader_of(pair) != lcore)
        pair++;
    return pair;
}

/* A SYN on the first leg, or its answer on the second. The first two bytes name the pair and the leg. */
static void arrive(unsigned lcore, unsigned leg, const char *wrapper, unsigned pair)
{
    struct frame frame;
    if (leg)
        frame_build(&frame, "%s ip:10.9.9.9>10.0.0.%u tcp:80>1,%u data:20", wrapper, pair, SYN_ACK);
    else
        frame_build(&frame, "%s ip:10.0.0.%u>10.9.9.9 tcp:1>80,%u data:20", wrapper, pair, SYN);
    frame.bytes[0] = (uint8_t)pair;
    frame.bytes[1] = (uint8_t)leg;
    assert_int_equal(rte_ring_enqueue(queues[lcore][leg], harness_buffer(frame.bytes, frame.length)), 0);
}

static struct hg_ordered_burst receive(unsigned index)
{
    struct hg_lcore *lcore = dataplane->lcores[index];
    struct hg_ordered_burst burst =
        hg_order_receive(lcore->receiver.order, &harness->snapshot->parser, ++now);
    hg_flush_outgoing(lcore, false);
    return burst;
}

/* Returns how many frames it gave, when nothing may wait. */
static unsigned drain(unsigned index)
{
    unsigned count = 0;
    struct hg_order *order = dataplane->lcores[index]->receiver.order;
    for (struct hg_ordered_burst burst; (burst = hg_order_drain(order, &harness->snapshot->parser)).count;) {
        rte_pktmbuf_free_bulk(burst.frames, burst.count);
        count += burst.count;
    }
    return count;
}

/* Returns how many of this many frames change lcores. They arrive at the lcore that is not their pair's. */
static unsigned strays_among(unsigned count, unsigned leg, const char *wrapper)
{
    unsigned stayed = 0;
    for (unsigned i = 0; i < count; i++) {
        arrive(0, leg, wrapper, a_pair_of(1));
        struct hg_ordered_burst burst = receive(0);
        rte_pktmbuf_free_bulk(burst.frames, burst.count);
        stayed += burst.count + drain(0);
    }
    assert_int_equal(drain(1), count - stayed);
    return count - stayed;
}

/* The start of a frame in a tunnel of the site's own, whose ends hash to the second lcore. */
static const char *tunnel(bool backwards, const char *rest)
{
    static char text[128];
    snprintf(text, sizeof text, backwards ? "eth ip:10.9.9.9>10.0.0.%u %s" : "eth ip:10.0.0.%u>10.9.9.9 %s",
             a_pair_of(1), rest);
    return text;
}

static void an_answer_waits_for_a_question_that_came_under_a_tag_or_label(void **state __rte_unused)
{
    static const char *const wrappers[] = {"eth mpls:1", "eth fabricpath eth", "eth pppoe",
                                           "eth mpls:2 cw eth"};
    unsigned seen[PAIRS] = {0};
    for (unsigned pair = 0; pair < PAIRS; pair++)
        arrive(reader_of(pair), 1, "eth", pair);
    assert_int_equal(receive(0).count + receive(1).count, 0);
    for (unsigned pair = 0; pair < PAIRS; pair++)
        arrive(0, 0, wrappers[pair % RTE_DIM(wrappers)], pair);
    for (unsigned turn = 0; turn < 4; turn++) {
        struct hg_ordered_burst burst = receive(turn % LCORES);
        for (unsigned i = 0; i < burst.count; i++) {
            const uint8_t *bytes = hg_bytes(burst.frames[i]);
            assert_int_equal(reader_of(bytes[0]), turn % LCORES);
            assert_int_equal(bytes[1], seen[bytes[0]]++);
        }
        rte_pktmbuf_free_bulk(burst.frames, burst.count);
    }
    for (unsigned pair = 0; pair < PAIRS; pair++)
        assert_int_equal(seen[pair], LEGS);
}

static void a_tunnel_goes_by_its_inner_addresses_only_while_it_is_one_way(void **state __rte_unused)
{
    assert_int_equal(strays_among(HG_ONE_WAY_AFTER + 10, 0, tunnel(false, "gre")), 10);
    assert_int_equal(strays_among(1, 1, tunnel(true, "gre")), 0);
    assert_int_equal(strays_among(10, 0, tunnel(false, "gre")), 0);
}

static void a_tunnel_that_the_nic_has_hashed_inside_stays_spread(void **state __rte_unused)
{
    assert_int_equal(strays_among(10, 0, tunnel(false, "gre")), 0);
    assert_int_equal(strays_among(HG_ONE_WAY_AFTER + 10, 1, tunnel(true, "gre")), 0);
}

static void a_fragmented_or_foreign_tunnel_stays(void **state __rte_unused)
{
    assert_int_equal(strays_among(1, 0, tunnel(false, "frag:0+ gre")), 0);
    assert_int_equal(strays_among(HG_ONE_WAY_AFTER + 10, 0, tunnel(false, "gre")), 0);
    assert_int_equal(strays_among(HG_ONE_WAY_AFTER + 10, 0, "eth ip:198.51.100.1>10.9.9.9 gre"), 0);
}

static void two_lcores_that_flood_each_other_lose_nothing_and_never_both_wait(void **state __rte_unused)
{
    enum { FLOOD = 3 * HG_LCORE_RING_WATERMARK };
    for (unsigned i = 0; i < LCORES * FLOOD; i++)
        arrive(i % LCORES, 0, "eth mpls:1", a_pair_of(!(i % LCORES)));
    for (unsigned turn = 0; turn < 10; turn++)
        assert_int_equal(receive(0).count, 0);
    assert_in_range(rte_ring_count(dataplane->stray_rings[1]), HG_LCORE_RING_WATERMARK, FLOOD / 2);
    unsigned given = 0;
    for (unsigned turn = 0; turn < FLOOD; turn++) {
        struct hg_ordered_burst burst = receive(turn % LCORES);
        rte_pktmbuf_free_bulk(burst.frames, burst.count);
        given += burst.count;
    }
    assert_int_equal(given, LCORES * FLOOD);
}

#define STRAYS_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STRAYS_TEST(an_answer_waits_for_a_question_that_came_under_a_tag_or_label),
        STRAYS_TEST(a_tunnel_goes_by_its_inner_addresses_only_while_it_is_one_way),
        STRAYS_TEST(a_tunnel_that_the_nic_has_hashed_inside_stays_spread),
        STRAYS_TEST(a_fragmented_or_foreign_tunnel_stays),
        STRAYS_TEST(two_lcores_that_flood_each_other_lose_nothing_and_never_both_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
