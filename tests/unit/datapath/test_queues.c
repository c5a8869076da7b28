/* Two kinds of queue: a ring that is lent to a reader, and the backlog of a port. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "buffer/arrival.h"
#include "harness.h"
#include "queue/txq.h"
#include "unit.h"

enum { DEPTH = 2048, SHORT = 5, LONG = 1000000, WRAPPER = sizeof(struct hg_wire_ethernet) };

static struct hg_tx tx;
static struct hg_sensor_stats stats[1];
static struct hg_shared_ring *ring;
static struct hg_txq txq;
static struct rte_ring *wire;
static uint32_t numbered;

static int set_up(void **state)
{
    (void)state;
    static struct hg_encap encap;
    static unsigned tests;
    struct hg_sensor sensor = {.config.kind = HG_SENSOR_AGENT, .ethertype = 0xf1f0};
    encap = hg_sensor_encap(&sensor, HG_DEFAULT_MTU);
    tx = (struct hg_tx){.sensor_stats = memset(stats, 0, sizeof stats),
                        .pools = harness_pools(),
                        .encaps = &encap,
                        .depth = DEPTH,
                        .now = 1,
                        .parking = hg_parking_create()};
    char name[16];
    struct hg_error error;
    struct rte_ring *unused;
    snprintf(name, sizeof name, "q%u", tests++);
    ring = hg_shared_ring_create(name, SOCKET_ID_ANY, &error);
    txq = (struct hg_txq){.port = harness_port(name, 50, &unused, &wire)};
    numbered = 0;
    return rte_eth_dev_configure(txq.port, 1, 1, &(struct rte_eth_conf){0}) ||
           rte_eth_tx_queue_setup(txq.port, 0, 64, 0, NULL) ||
           rte_eth_rx_queue_setup(txq.port, 0, 64, 0, NULL, tx.pools.plain) || rte_eth_dev_start(txq.port);
}

/* Reads up to count frames, and returns how many there were. */
static unsigned read_from(struct rte_ring *from, unsigned count)
{
    void *frame;
    unsigned read = 0;
    for (; read < count && rte_ring_dequeue(from, &frame) == 0; read++)
        rte_pktmbuf_free(frame);
    return read;
}

static int tear_down(void **state)
{
    (void)state;
    hg_shared_ring_empty(ring);
    hg_shared_ring_reclaim(ring);
    while (read_from(wire, UINT32_MAX) + hg_txq_flush(&txq, &tx))
        continue;
    hg_parking_free(tx.parking);
    free(ring);
    return (int)harness_buffers_in_use();
}

/* The frame starts with a number that counts up. */
static struct rte_mbuf *frame_of(uint64_t connection, uint32_t age, uint32_t length)
{
    struct rte_mbuf *frame = hg_need(hg_buffer_take(&tx.pools, length));
    memcpy(hg_bytes(frame), &numbered, sizeof numbered);
    numbered++;
    hg_tag(frame, 0, connection, age);
    return frame;
}

static void lend(unsigned count, uint64_t connection, uint32_t age, uint32_t length)
{
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frame_of(connection, age, length);
        hg_shared_ring_send(ring, &tx, &frame, 1);
    }
}

static void pass_time(unsigned milliseconds)
{
    for (unsigned i = 0; i < milliseconds; i++, tx.now += HG_MILLISECOND)
        hg_parking_expire(&tx);
}

static uint64_t accounted(void)
{
    uint64_t sum = stats->delivered;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        sum += stats->dropped[reason];
    return sum;
}

static void the_longest_lose_first_and_only_near_the_top(void **state)
{
    (void)state;
    lend(DEPTH, 1, LONG, 60);
    assert_in_range(stats->delivered, 3 * DEPTH / 4, 3 * DEPTH / 4 + 1);
    lend(DEPTH, 2, 1000, 60);
    assert_in_range(stats->delivered, 7 * DEPTH / 8, 15 * DEPTH / 16);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_QUEUE_FULL], 0);
    uint64_t shed = stats->dropped[HG_GROUP_DROP_SHED];
    lend(DEPTH, 3, SHORT, 60);
    assert_int_equal(stats->delivered, DEPTH);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], shed);
    assert_int_equal(accounted(), numbered);
}

static void gathered_frames_count_as_delivered_only_once_enqueued(void **state)
{
    (void)state;
    tx.more_waiting = true;
    for (unsigned i = 0; i < 3 * HG_RING_SLOTS; i++) {
        lend(1, 1, SHORT, 60);
        assert_in_range(numbered - stats->delivered, 0, HG_BURST);
        assert_int_equal(hg_shared_ring_position(ring) + hg_shared_ring_unread(ring), stats->delivered);
        read_from(ring->ring, 1);
    }
    lend(1, 1, SHORT, 60);
    hg_shared_ring_flush(ring, &tx);
    assert_int_equal(stats->delivered, numbered);
    assert_int_equal(stats->bytes, UINT64_C(60) * numbered);
}

static void lend_as(uint16_t lcore, unsigned count, uint32_t length)
{
    tx.shares_queues = true;
    tx.stream = lcore;
    hg_shared_ring_take_back_own(ring, &tx);
    lend(count, 1, SHORT, length);
    hg_shared_ring_flush(ring, &tx);
}

static void lcores_that_share_a_ring_take_back_their_own_buffers(void **state)
{
    (void)state;
    lend_as(0, 100, 60);
    lend_as(1, 70, 60);
    read_from(ring->ring, UINT32_MAX);
    lend_as(1, 0, 60);
    assert_int_equal(harness_buffers_in_use(), 100);
    lend_as(0, 0, 60);
    assert_int_equal(harness_buffers_in_use(), 0);
    assert_int_equal(ring->admission.load, 0);
}

static void no_order_of_lenders_frees_a_buffer_that_is_out_or_crowds_the_ring(void **state)
{
    (void)state;
    uint64_t seed = 1;
    uint32_t next = 0;
    struct rte_mbuf *held = NULL, *frame;
    for (unsigned turn = 0; turn < 3000; turn++) {
        /* The third lcore falls silent, and the others must take its buffers back. */
        uint16_t lcore = (uint16_t)random_below(&seed, turn < 1000 ? 3 : 2);
        if (random_below(&seed, 10))
            lend_as(lcore, random_below(&seed, 40), 60);
        else
            lend_as(lcore, 1, 9000);
        for (unsigned count = random_below(&seed, 80); count; count--) {
            if (rte_ring_dequeue(ring->ring, (void **)&frame))
                break;
            assert_int_equal(hg_load32(hg_bytes(frame)), next++);
            assert_int_equal(rte_mbuf_refcnt_read(frame), 2);
            if (held && random_below(&seed, 500)) {
                rte_pktmbuf_free(frame);
                continue;
            }
            assert_true(!held || rte_mbuf_refcnt_read(held) == 2);
            rte_pktmbuf_free(held);
            held = frame;
        }
    }
    rte_pktmbuf_free(held);
    read_from(ring->ring, UINT32_MAX);
    hg_shared_ring_reclaim(ring);
    assert_int_equal(stats->delivered, numbered);
    assert_int_equal(ring->admission.load, 0);
}

static void a_jumbo_counts_as_eight_frames(void **state)
{
    (void)state;
    lend(DEPTH, 1, SHORT, 9000);
    assert_int_equal(stats->delivered, DEPTH / HG_JUMBO_COST);
}

static void a_handshake_that_a_flood_crowded_out_arrives_in_order_once_answered(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2 * DEPTH; i++)
        lend(1, 1000 + i, 0, 60);
    uint64_t flood = stats->delivered;
    assert_in_range(flood, 3 * DEPTH / 4, 15 * DEPTH / 16);

    uint32_t syn = numbered;
    lend(2, 7, 0, 74);
    assert_int_equal(stats->delivered, flood);
    lend(1, 7, 1, 66);
    lend(1, 7, HG_ESTABLISHED, 200);
    read_from(ring->ring, (unsigned)flood);
    for (uint32_t i = 0; i < 4; i++) {
        void *frame = NULL;
        assert_int_equal(rte_ring_dequeue(ring->ring, &frame), 0);
        assert_int_equal(hg_load32(hg_bytes(frame)), syn + i);
        rte_pktmbuf_free(frame);
    }

    assert_int_equal(accounted(), numbered);
    pass_time(1000);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_PARKED], 0);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], UINT64_C(2) * DEPTH - flood);
}

static void a_first_packet_of_any_size_waits_for_its_answer(void **state)
{
    (void)state;
    static const uint32_t lengths[] = {1242, 1500, HG_MAX_FRAME};
    for (unsigned i = 0; i < 2 * DEPTH; i++)
        lend(1, 1000 + i, 0, 60);
    uint32_t first = numbered;
    for (unsigned i = 0; i < RTE_DIM(lengths); i++)
        lend(1, i, 1, lengths[i]);
    read_from(ring->ring, UINT32_MAX);
    for (unsigned i = 0; i < RTE_DIM(lengths); i++) {
        lend(1, i, HG_ESTABLISHED, 60);
        struct rte_mbuf *frames[2];
        assert_int_equal(rte_ring_dequeue_bulk(ring->ring, (void **)frames, 2, NULL), 2);
        assert_int_equal(hg_load32(hg_bytes(frames[0])), first + i);
        assert_int_equal(frames[0]->pkt_len, lengths[i]);
        rte_pktmbuf_free_bulk(frames, 2);
    }
    assert_int_equal(accounted(), numbered);
}

static void an_opening_that_will_not_be_repeated_outlasts_seconds_of_silence(void **state)
{
    (void)state;
    enum { ANSWERED_SYN = 2, QUERY, UNANSWERED_QUERY };
    lend(DEPTH * 31 / 32, 1, SHORT, 60);
    lend(2, ANSWERED_SYN, 0, 74);
    lend(1, QUERY, 1, 80);
    lend(1, UNANSWERED_QUERY, 1, 80);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_PARKED], 4);
    pass_time(4000);
    lend(1, ANSWERED_SYN, HG_ESTABLISHED, 60);
    lend(1, QUERY, HG_ESTABLISHED, 60);
    assert_int_equal(stats->delivered, numbered - 1);
    pass_time(2000);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_PARKED], 0);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], 1);
}

static void a_parked_frame_that_was_overwritten_is_shed(void **state)
{
    (void)state;
    lend(DEPTH * 31 / 32, 1, SHORT, 60);
    lend(1, 2, 1, 1200);
    for (unsigned i = 0; i < 4000; i++)
        lend(1, 1000 + i, 1, 9000);
    uint64_t delivered = stats->delivered;
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], 0);
    lend(1, 2, HG_ESTABLISHED, 60);
    assert_int_equal(stats->delivered, delivered + 1);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], 1);
    assert_int_equal(accounted(), numbered);
}

static void a_large_loss_is_counted_exactly_among_many_small_ones(void **state)
{
    (void)state;
    static struct hg_recorder recorder;
    const uint64_t large = UINT64_C(0xfedcba9876543210), spared = large ^ UINT64_C(1) << 30;
    lend(DEPTH, 1, LONG, 60);
    tx.recorder = &recorder;
    lend(100, large, LONG, 60);
    tx.now += 2 * HG_SECOND;
    for (uint64_t other = 1; other < 1000; other++)
        lend(1, large + other * HG_LOSS_SETS, LONG, 60);

    struct hg_loss found[HG_WAYS];
    assert_int_equal(hg_find_losses(&recorder.losses, large, tx.now, found), 1);
    assert_int_equal(found->frames, 100);
    assert_int_equal(found->seconds_ago, 2);
    assert_int_equal(hg_find_losses(&recorder.losses, spared, tx.now, found), 0);
    assert_false(hg_count_loss(&recorder.losses, large, 0, tx.now + 57 * HG_SECOND));
    assert_true(hg_count_loss(&recorder.losses, large, 0, tx.now + 117 * HG_SECOND));
    assert_true(hg_count_loss(&recorder.losses, large, 1, tx.now + 117 * HG_SECOND));
}

static void what_a_reader_holds_is_reused_only_after_release_before(void **state)
{
    (void)state;
    struct rte_mbuf *held[10];
    lend(10, 1, SHORT, 60);
    assert_int_equal(rte_ring_dequeue_burst(ring->ring, (void **)held, 10, NULL), 10);
    uint64_t position = hg_shared_ring_position(ring);
    for (unsigned i = 0; i < 100; i++) {
        lend(1000, 1, LONG, 60);
        assert_int_equal(read_from(ring->ring, 1000), 1000);
    }
    hg_shared_ring_reclaim(ring);
    assert_int_equal(harness_buffers_in_use(), 10);
    for (uint32_t i = 0; i < 10; i++)
        assert_int_equal(hg_load32(hg_bytes(held[i])), i);

    rte_pktmbuf_free(held[0]);
    lend(5, 1, SHORT, 60);
    hg_shared_ring_release_before(ring, position);
    hg_shared_ring_reclaim(ring);
    assert_int_equal(ring->reclaimed, 9);
    assert_int_equal(harness_buffers_in_use(), 5);
}

enum { RACED = 400000 };

static void *read_in_order(void *mistakes)
{
    for (uint32_t next = 0; next < RACED;) {
        struct rte_mbuf *frames[32];
        unsigned count = rte_ring_dequeue_burst(ring->ring, (void **)frames, 1 + next % 32, NULL);
        for (unsigned i = 0; i < count; i++)
            *(unsigned *)mistakes += hg_load32(hg_bytes(frames[i])) != next++;
        while (count-- > 0)
            rte_pktmbuf_free(frames[count]);
        if (rte_ring_empty(ring->ring))
            sched_yield();
    }
    return NULL;
}

static void a_reader_on_another_thread_never_sees_a_buffer_reused(void **state)
{
    (void)state;
    pthread_t reader;
    unsigned mistakes = 0;
    assert_int_equal(pthread_create(&reader, NULL, read_in_order, &mistakes), 0);
    while (numbered < RACED) {
        lend(100, 1, SHORT, 60);
        for (hg_shared_ring_reclaim(ring); ring->admission.load > DEPTH / 2; hg_shared_ring_reclaim(ring))
            sched_yield();
    }
    pthread_join(reader, NULL);
    assert_int_equal(mistakes, 0);
    assert_int_equal(stats->delivered, RACED);
}

static void send_one(uint32_t age, uint32_t length)
{
    struct rte_mbuf *frame = frame_of(1, age, length);
    hg_txq_send(&txq, &tx, &frame, 1);
}

static void a_port_that_takes_a_few_at_a_time_gets_all_in_order(void **state)
{
    (void)state;
    uint64_t seed = 1, bytes = 0;
    for (uint32_t next = 0; next < 50000;) {
        for (unsigned i = random_below(&seed, 80); i > 0 && numbered - next < DEPTH / 2 && numbered < 50000;
             i--)
            send_one(LONG, 60 + numbered % 1400);
        void *frame;
        for (unsigned i = random_below(&seed, 70); i > 0 && rte_ring_dequeue(wire, &frame) == 0; i--) {
            assert_int_equal(hg_load32(hg_bytes(frame) + WRAPPER), next++);
            bytes += ((struct rte_mbuf *)frame)->pkt_len - WRAPPER;
            rte_pktmbuf_free(frame);
        }
        hg_txq_flush(&txq, &tx);
        assert_int_equal(txq.admission.load, txq.end - txq.first);
    }
    assert_int_equal(stats->delivered, 50000);
    assert_int_equal(stats->bytes, bytes);
}

static void a_full_port_sheds_and_lets_probes_jump_the_queue(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 2 * DEPTH; i++)
        send_one(LONG, 60);
    /* The port takes 50, and a long connection may fill the backlog to just over three quarters. */
    assert_int_equal(stats->delivered, 50);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SHED], 2 * DEPTH - 50 - (3 * DEPTH / 4 + 1));
    struct rte_mbuf *probe = frame_of(0, 0, 60);
    hg_txq_send_urgent(&txq, probe, tx.now);
    read_from(wire, UINT32_MAX);
    hg_txq_flush(&txq, &tx);
    void *first = NULL;
    rte_ring_dequeue(wire, &first);
    assert_ptr_equal(first, probe);
    rte_pktmbuf_free(probe);
}

static void a_port_that_takes_nothing_costs_each_frame_once_however_it_was_cut(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 100; i++)
        send_one(SHORT, 4000);
    for (unsigned i = 0; i < 2000; i++, tx.now += HG_MILLISECOND)
        hg_txq_flush(&txq, &tx);
    assert_true(hg_txq_is_empty(&txq));
    assert_int_equal(stats->delivered, 50 / 3);
    assert_int_equal(stats->dropped[HG_GROUP_DROP_SEND_FAILED], 100 - 50 / 3);
}

static void frames_of_a_burst_after_a_pause_get_rising_times(void **state __rte_unused)
{
    struct rte_mbuf *frames[HG_BURST];
    assert_int_equal(rte_pktmbuf_alloc_bulk(tx.pools.plain, frames, HG_BURST), 0);
    hg_stamp_burst(NULL, frames, 1);
    uint64_t earlier = hg_arrived_at(frames[0]);
    usleep(HG_BURST);
    hg_stamp_burst(NULL, frames, HG_BURST);
    for (unsigned i = 0; i < HG_BURST; earlier = hg_arrived_at(frames[i++]))
        assert_true(hg_arrived_at(frames[i]) >= earlier + HG_MICROSECOND);
    assert_true(earlier <= hg_wall_clock_now());
    rte_pktmbuf_free_bulk(frames, HG_BURST);
}

static void *sleep_for_an_hour(void *unused)
{
    hg_shared_ring_sleep(ring, 3600 * HG_SECOND);
    return unused;
}

static void a_sleeping_reader_is_woken_long_before_frames_are_shed_and_not_for_a_few(void **state)
{
    (void)state;
    pthread_t reader;
    assert_int_equal(pthread_create(&reader, NULL, sleep_for_an_hour, NULL), 0);
    while (!ring->reader_sleeps)
        sched_yield();
    lend(HG_BURST, 1, LONG, 60);
    assert_true(ring->reader_sleeps);
    lend(DEPTH / 4, 1, LONG, 60);
    assert_false(ring->reader_sleeps);
    assert_int_equal(pthread_join(reader, NULL), 0);
}

#define QUEUE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        QUEUE_TEST(the_longest_lose_first_and_only_near_the_top),
        QUEUE_TEST(gathered_frames_count_as_delivered_only_once_enqueued),
        QUEUE_TEST(lcores_that_share_a_ring_take_back_their_own_buffers),
        QUEUE_TEST(no_order_of_lenders_frees_a_buffer_that_is_out_or_crowds_the_ring),
        QUEUE_TEST(a_jumbo_counts_as_eight_frames),
        QUEUE_TEST(frames_of_a_burst_after_a_pause_get_rising_times),
        QUEUE_TEST(a_handshake_that_a_flood_crowded_out_arrives_in_order_once_answered),
        QUEUE_TEST(a_first_packet_of_any_size_waits_for_its_answer),
        QUEUE_TEST(an_opening_that_will_not_be_repeated_outlasts_seconds_of_silence),
        QUEUE_TEST(a_parked_frame_that_was_overwritten_is_shed),
        QUEUE_TEST(a_large_loss_is_counted_exactly_among_many_small_ones),
        QUEUE_TEST(what_a_reader_holds_is_reused_only_after_release_before),
        QUEUE_TEST(a_reader_on_another_thread_never_sees_a_buffer_reused),
        QUEUE_TEST(a_sleeping_reader_is_woken_long_before_frames_are_shed_and_not_for_a_few),
        QUEUE_TEST(a_port_that_takes_a_few_at_a_time_gets_all_in_order),
        QUEUE_TEST(a_full_port_sheds_and_lets_probes_jump_the_queue),
        QUEUE_TEST(a_port_that_takes_nothing_costs_each_frame_once_however_it_was_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
