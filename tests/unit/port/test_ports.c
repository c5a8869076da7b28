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
    assert_true(roles.pipeline && roles.rx_lcores == 2 && roles.workers == 6 && roles.tx_lcores == 4);
    assert_int_equal(hg_roles_assign(&roles, &conf, 2, 1, &error), 0);
    assert_true(!roles.pipeline && roles.rx_lcores == 1 && roles.workers == 2);
}

static void the_stages_get_lcores_by_their_cost(void **state)
{
    (void)state;
    static const unsigned splits[][3] = {{1, 1, 1}, {1, 2, 1}, {2, 2, 2}, {2, 3, 2},
                                         {2, 4, 2}, {3, 5, 3}, {6, 10, 6}};
    static struct hg_dataplane_conf conf;
    struct hg_roles roles;
    for (size_t i = 0; i < RTE_DIM(splits); i++) {
        const unsigned *split = splits[i];
        assert_int_equal(hg_roles_assign(&roles, &conf, split[0] + split[1] + split[2], 16, &error), 0);
        assert_true(roles.rx_lcores == split[0] && roles.workers == split[1] && roles.tx_lcores == split[2]);
    }
    /* Whatever one stage is given, the two others make do with two lcores. */
    for (unsigned given = 1; given < 64; given++) {
        conf.rx_lcores = given;
        conf.tx_lcores = 0;
        assert_int_equal(hg_roles_assign(&roles, &conf, given + 2, 64, &error), 0);
        conf.rx_lcores = 0;
        conf.tx_lcores = given;
        assert_int_equal(hg_roles_assign(&roles, &conf, given + 2, 64, &error), 0);
    }
}

static void an_agent_gets_the_rx_lcores_that_it_asks_for_and_has_queues_for(void **state)
{
    (void)state;
    static const struct {
        unsigned inputs, queues, asked, given;
    } cases[] = {{1, 1, 3, 1}, {1, 4, 3, 3}, {1, 2, 3, 2}, {2, 1, 3, 2},
                 {2, 4, 5, 4}, {3, 4, 2, 2}, {2, 4, 0, 1}};
    static struct hg_dataplane_conf conf = {.is_agent = true};
    for (size_t i = 0; i < RTE_DIM(cases); i++) {
        struct hg_roles roles;
        unsigned inputs = conf.ports.input_count = cases[i].inputs, readers = 0;
        conf.rx_lcores = cases[i].asked;
        assert_int_equal(hg_roles_assign(&roles, &conf, 8, cases[i].queues, &error), 0);
        assert_int_equal(roles.rx_lcores, cases[i].given);
        for (unsigned input = 0; input < inputs; input++)
            for (unsigned queue = 0; queue < hg_roles_readers_of_input(&roles, inputs); queue++)
                readers |= 1u << hg_roles_agent_reader(&roles, inputs, input, queue);
        assert_int_equal(readers, (1u << cases[i].given) - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_frames_come_out_whole_or_as_oversize),
        cmocka_unit_test(a_pipeline_gives_no_lcore_to_a_queue_that_is_not_there),
        cmocka_unit_test(the_stages_get_lcores_by_their_cost),
        cmocka_unit_test(an_agent_gets_the_rx_lcores_that_it_asks_for_and_has_queues_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
