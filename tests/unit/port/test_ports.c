/* What comes out of a port's queues, and which lcores read them. */
#include "datapath/receive.h"
#include "datapath/roles.h"
#include "harness.h"
#include "unit.h"

static struct rte_ring *arriving;
static struct hg_port port;
static struct hg_error error;

static void start_ring_port(void)
{
    char number[8];
    struct rte_ring *leaving;
    snprintf(number, sizeof number, "%u", harness_port("nic", 64, &arriving, &leaving));
    assert_int_equal(hg_port_find(&port, number, HG_PORT_MIRROR, &error), 0);
    port.pools = harness_pools();
    hg_port_plan(&port, 1, 1);
    assert_int_equal(hg_port_start(&port, &error), 0);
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
    start_ring_port();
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

static void an_agent_has_at_most_one_rx_lcore_for_each_input(void **state)
{
    (void)state;
    static struct hg_dataplane_conf conf = {.ports.input_count = 1, .is_agent = true, .rx_lcores = 3};
    struct hg_roles roles;
    assert_int_equal(hg_roles_assign(&roles, &conf, 8, 4, &error), 0);
    assert_true(roles.rx_lcores == 1 && roles.workers == 5 && roles.tx_lcores == 2);
    conf.ports.input_count = 2;
    assert_int_equal(hg_roles_assign(&roles, &conf, 8, 4, &error), 0);
    assert_int_equal(roles.rx_lcores, 2);
    conf.rx_lcores = 0;
    assert_int_equal(hg_roles_assign(&roles, &conf, 8, 4, &error), 0);
    assert_int_equal(roles.rx_lcores, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_frames_come_out_whole_or_as_oversize),
        cmocka_unit_test(a_pipeline_gives_no_lcore_to_a_queue_that_is_not_there),
        cmocka_unit_test(an_agent_has_at_most_one_rx_lcore_for_each_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
