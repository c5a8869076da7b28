/* An RX lcore that hands frames to two workers, of which the first is slow. */
#include "base/memory.h"
#include "datapath/lcore.h"
#include "harness.h"
#include "unit.h"

enum { SLOW = 1, FAST, PAIRS = 200, TURNS = 3000 };

static struct harness *harness;
static struct hg_dataplane *dataplane;
static struct hg_lcore *rx;
static struct frame pairs[PAIRS];
static unsigned heavy, waits;
/* Each returns a number for the middle of a frame's source address, given the frame's place in its burst. */
static uint16_t (*network_of_heavy)(unsigned), (*network_of_light)(unsigned);
static uint64_t offered[PAIRS], arrived[PAIRS];

static uint16_t first_network(unsigned place)
{
    (void)place;
    return 0;
}

static int set_up(void **state)
{
    static const struct hg_parser parser;
    (void)state;
    harness = harness_create("-s ring:r --flows 100");
    dataplane = hg_zeroed(sizeof *dataplane);
    dataplane->roles = (struct hg_roles){.pipeline = true, .first_worker = SLOW, .workers = 2};
    hg_steering_init(&dataplane->steering, (struct hg_rss_spread){1, HG_STEERING_BUCKETS}, 1, SLOW, 2);
    dataplane->inboxes[SLOW] = rte_ring_create("slow", HG_LCORE_RING_SLOTS, SOCKET_ID_ANY, 0);
    dataplane->inboxes[FAST] = rte_ring_create("fast", HG_LCORE_RING_SLOTS, SOCKET_ID_ANY, 0);
    rx = hg_zeroed(sizeof *rx);
    rx->dataplane = dataplane;
    rx->outgoing_limit = HG_LCORE_RING_BATCH;
    rx->worker.snapshot = harness->snapshot;
    rx->worker.conf = (struct hg_worker_conf){.secret = harness->worker.conf.secret,
                                              .steering = &dataplane->steering,
                                              .stats = &rx->stats,
                                              .hand_over = hg_hand_over,
                                              .context = rx};
    for (unsigned i = 0; i < PAIRS; i++) {
        frame_build(&pairs[i], "eth ip:10.0.0.%u>10.9.9.9 udp:1>2 data:20", i);
        pairs[i].bytes[0] = (uint8_t)i;
        struct hg_tuple flow;
        if (hg_parse_plain(&parser, pairs[i].bytes, pairs[i].length, &flow) &&
            dataplane->steering
                    .workers[hg_steering_bucket(&dataplane->steering, flow.addresses, flow.width)] == SLOW)
            heavy = i;
        offered[i] = arrived[i] = 0;
    }
    waits = 0;
    network_of_heavy = network_of_light = first_network;
    return 0;
}

static void take(unsigned worker, unsigned most)
{
    void *frame;
    for (; most && rte_ring_dequeue(dataplane->inboxes[worker], &frame) == 0; most--) {
        arrived[hg_bytes(frame)[0]]++;
        rte_pktmbuf_free(frame);
    }
}

static int tear_down(void **state)
{
    (void)state;
    rte_ring_free(dataplane->inboxes[SLOW]);
    rte_ring_free(dataplane->inboxes[FAST]);
    hg_release_zeroed(rx, sizeof *rx);
    hg_release_zeroed(dataplane, sizeof *dataplane);
    harness_destroy(harness);
    return (int)harness_buffers_in_use();
}

/* In each turn the RX lcore reads a burst unless it must wait, and the slow worker takes so many frames. */
static void run(unsigned turns, unsigned heavy_frames, unsigned taken)
{
    static unsigned next;
    for (; turns; turns--) {
        struct rte_mbuf *frames[HG_BURST];
        bool must_wait = hg_still_congested(&rx->to_inboxes.outgoing.congested);
        for (unsigned i = 0; !must_wait && i < HG_BURST; i++) {
            unsigned pair = i < heavy_frames ? heavy : next++ % PAIRS;
            frames[i] = harness_buffer(pairs[pair].bytes, pairs[pair].length);
            uint16_t network = i < heavy_frames ? network_of_heavy(i) : network_of_light(i);
            memcpy(hg_bytes(frames[i]) + HG_ETHERNET_SIZE + 13, &network, sizeof network);
            offered[pair]++;
        }
        if (!must_wait)
            hg_classify(&rx->worker, frames, HG_BURST, true);
        hg_flush_outgoing(rx, !must_wait);
        waits += must_wait;
        take(SLOW, taken);
        take(FAST, UINT_MAX);
    }
}

/* Returns how many frames the heavy pair lost, having checked that they are counted and no others were. */
static uint64_t finish(void)
{
    hg_flush_outgoing(rx, false);
    take(SLOW, UINT_MAX);
    take(FAST, UINT_MAX);
    for (unsigned i = 0; i < PAIRS; i++)
        assert_int_equal(offered[i] - arrived[i], i == heavy ? rx->stats.dropped[HG_DROP_QUEUE_FULL] : 0);
    return offered[heavy] - arrived[heavy];
}

static void a_pair_that_overloads_its_worker_does_not_hold_up_the_others(void **state)
{
    (void)state;
    run(TURNS, 48, 24);
    waits = 0;
    run(TURNS, 48, 24);
    assert_int_equal(waits, 0);
    assert_in_range(finish(), offered[heavy] / 2, offered[heavy] * 3 / 4);
}

static uint16_t next_network(unsigned place)
{
    static uint16_t network;
    (void)place;
    return network++;
}

static void none_of_very_many_light_pairs_is_taken_for_the_heavy_one(void **state)
{
    network_of_light = next_network;
    a_pair_that_overloads_its_worker_does_not_hold_up_the_others(state);
}

static uint16_t twin_network;

static uint16_t first_or_twin_network(unsigned place)
{
    return place % 2 ? twin_network : 0;
}

static void two_heavy_pairs_that_are_counted_in_one_set_are_both_found(void **state)
{
    const struct hg_secret *secret = &rx->worker.conf.secret;
    const struct hg_steering *steering = &dataplane->steering;
    uint8_t *addresses = pairs[heavy].bytes + HG_ETHERNET_SIZE + 12;
    const uint64_t set = hg_sign_pair(secret, addresses, HG_IPV4) % HG_PAIR_SETS;
    do {
        twin_network++;
        memcpy(addresses + 1, &twin_network, sizeof twin_network);
    } while (hg_sign_pair(secret, addresses, HG_IPV4) % HG_PAIR_SETS != set ||
             steering->workers[hg_steering_bucket(steering, addresses, HG_IPV4)] != SLOW);
    assert_int_not_equal(twin_network, 0);
    network_of_heavy = first_or_twin_network;
    none_of_very_many_light_pairs_is_taken_for_the_heavy_one(state);
}

static void a_worker_that_only_pauses_costs_no_frame(void **state)
{
    (void)state;
    run(TURNS, 48, 0);
    run(TURNS, 48, 4 * HG_BURST);
    assert_true(waits > 0);
    assert_int_equal(finish(), 0);
}

static void the_input_waits_if_no_pair_stands_out_or_there_is_only_one(void **state)
{
    (void)state;
    run(TURNS, HG_BURST, 24);
    assert_int_equal(finish(), 0);
    run(TURNS, 0, 24);
    assert_int_equal(finish(), 0);
    assert_true(waits > TURNS / 2);
}

static void frames_wait_for_a_batch_only_briefly_and_while_more_are_coming(void **state)
{
    (void)state;
    run(1, HG_BURST, 0);
    assert_int_equal(rte_ring_count(dataplane->inboxes[SLOW]), 0);
    rx->worker.now += HG_MILLISECOND / 10;
    run(1, HG_BURST, 0);
    assert_int_equal(rte_ring_count(dataplane->inboxes[SLOW]), 2 * HG_BURST);

    run(1, HG_BURST, 0);
    hg_flush_outgoing(rx, false);
    assert_int_equal(rte_ring_count(dataplane->inboxes[SLOW]), 3 * HG_BURST);
    run(HG_LCORE_RING_BATCH / HG_BURST, HG_BURST, 0);
    assert_int_equal(rte_ring_count(dataplane->inboxes[SLOW]), 3 * HG_BURST + HG_LCORE_RING_BATCH);
    assert_int_equal(finish(), 0);
}

/* Offers a burst of one TCP frame, with a NIC's hash. Returns how many went to the slow worker. */
static unsigned offer_hashed(const struct frame *frame, uint32_t hash)
{
    struct rte_mbuf *frames[HG_BURST];
    for (unsigned i = 0; i < HG_BURST; i++) {
        frames[i] = harness_buffer(frame->bytes, frame->length);
        frames[i]->ol_flags = RTE_MBUF_F_RX_RSS_HASH;
        frames[i]->packet_type = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4 | RTE_PTYPE_L4_TCP;
        frames[i]->hash.rss = hash;
    }
    /* The last frame's bytes would send it elsewhere, so it shows whether they were read. */
    hg_bytes(frames[HG_BURST - 1])[HG_ETHERNET_SIZE + 15] = (uint8_t)heavy;
    hg_classify(&rx->worker, frames, HG_BURST, true);
    hg_flush_outgoing(rx, false);
    unsigned slow = rte_ring_count(dataplane->inboxes[SLOW]);
    take(SLOW, UINT_MAX);
    take(FAST, UINT_MAX);
    return slow;
}

static void the_hash_of_a_nic_is_used_once_it_has_proved_right_and_until_it_is_wrong(void **state)
{
    (void)state;
    struct frame frame;
    unsigned host = 0, bucket;
    do {
        frame_build(&frame, "eth ip:10.0.0.%u>10.9.9.9 tcp:1>2 data:20", host++);
        bucket = hg_steering_bucket(&dataplane->steering, frame.bytes + HG_ETHERNET_SIZE + 12, HG_IPV4);
    } while (dataplane->steering.workers[bucket] != FAST);
    frame.bytes[0] = 0;

    for (unsigned burst = 0; burst < 100; burst++)
        assert_int_equal(offer_hashed(&frame, 0xabcd00 | bucket), burst < 63);
    assert_int_equal(offer_hashed(&frame, bucket ^ 1), 1);
    assert_int_equal(offer_hashed(&frame, bucket), 1);
}

#define HANDOVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        HANDOVER_TEST(a_pair_that_overloads_its_worker_does_not_hold_up_the_others),
        HANDOVER_TEST(none_of_very_many_light_pairs_is_taken_for_the_heavy_one),
        HANDOVER_TEST(two_heavy_pairs_that_are_counted_in_one_set_are_both_found),
        HANDOVER_TEST(the_hash_of_a_nic_is_used_once_it_has_proved_right_and_until_it_is_wrong),
        HANDOVER_TEST(frames_wait_for_a_batch_only_briefly_and_while_more_are_coming),
        HANDOVER_TEST(a_worker_that_only_pauses_costs_no_frame),
        HANDOVER_TEST(the_input_waits_if_no_pair_stands_out_or_there_is_only_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
