/* From the daemon's cutting to the agent's joining. */
#include "harness.h"
#include "unit.h"
#include "wire/unwrap.h"

static const uint8_t agent_mac[HG_MAC] = {2, 0, 0, 0, 0, 1};
static uint8_t noise[HG_MAX_FRAME + 256];
static uint64_t dropped[HG_INPUT_DROP_COUNT];
static struct hg_wire_stats daemons;
static struct hg_unwrapper unwrapper;
static struct hg_tx txs[2];

static int set_up(void **state)
{
    (void)state;
    for (uint64_t i = 0, seed = 1; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_next(&seed);
    memset(dropped, 0, sizeof dropped);
    unwrapper = (struct hg_unwrapper){
        .pools = harness_pools(), .ethertype = 0xf1f0, .stats = &daemons, .dropped = dropped};
    for (uint16_t i = 0; i < 2; i++)
        txs[i] = (struct hg_tx){.pools = harness_pools(), .stream = i};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    return (int)harness_buffers_in_use();
}

/* The pieces of some noise, padded as Ethernet would. */
static unsigned cut(struct hg_tx *tx, unsigned mtu, uint32_t length, struct rte_mbuf *pieces[])
{
    struct hg_sensor sensor = {.config.kind = HG_SENSOR_AGENT, .ethertype = 0xf1f0};
    memcpy(sensor.config.mac, agent_mac, HG_MAC);
    struct hg_encap encap = hg_sensor_encap(&sensor, mtu);
    struct rte_mbuf *frame = harness_buffer(noise + length % 256, length);
    hg_tag(frame, 0, 0, 0);
    unsigned count = encap.encapsulate(tx, &encap, frame, pieces);
    assert_in_range(count, (length + mtu - 1) / mtu, HG_MOST_PIECES);
    for (unsigned i = 0; i < count; i++) {
        assert_true(pieces[i]->pkt_len <= sizeof(struct hg_wire_ethernet) + mtu);
        struct rte_mbuf *received = harness_buffer(hg_bytes(pieces[i]), RTE_MAX(pieces[i]->pkt_len, 60u));
        rte_pktmbuf_free(pieces[i]);
        pieces[i] = received;
    }
    return count;
}

/* Returns how many whole frames came of the piece, and checks their bytes. */
static unsigned take(struct rte_mbuf *piece, uint32_t length)
{
    unsigned count = hg_unwrap(&unwrapper, agent_mac, &piece, 1).kept;
    if (count) {
        assert_int_equal(piece->data_len, length);
        assert_memory_equal(hg_bytes(piece), noise + length % 256, length);
        rte_pktmbuf_free(piece);
    }
    return count;
}

static void every_length_is_joined_while_two_streams_interleave(void **state)
{
    (void)state;
    for (uint32_t length = 577; length <= HG_MAX_FRAME; length++) {
        struct rte_mbuf *pieces[2][HG_MOST_PIECES];
        unsigned counts[2] = {cut(&txs[0], 576, length, pieces[0]), cut(&txs[1], 1500, length, pieces[1])};
        for (unsigned i = 0; i < counts[0]; i++)
            for (unsigned stream = 0; stream < 2; stream++)
                if (i < counts[stream])
                    assert_int_equal(take(pieces[stream][i], length), i + 1 == counts[stream]);
    }
    assert_memory_equal(dropped, (uint64_t[HG_INPUT_DROP_COUNT]){0}, sizeof dropped);
}

static void a_frame_that_loses_some_pieces_is_counted_once_and_costs_no_other(void **state)
{
    (void)state;
    uint64_t seed = 1, damaged = 0;
    for (unsigned i = 0; i < 5000; i++) {
        struct rte_mbuf *pieces[HG_MOST_PIECES];
        uint32_t length = 1501 + random_below(&seed, HG_MAX_FRAME - 1500);
        unsigned count = cut(txs, 1500, length, pieces), lost = 0, whole = 0;
        for (unsigned piece = 0; piece < count; piece++) {
            bool loses = random_below(&seed, 8) == 0;
            lost += loses;
            if (loses)
                rte_pktmbuf_free(pieces[piece]);
            else
                whole += take(pieces[piece], length);
        }
        assert_int_equal(whole, lost == 0);
        damaged += lost && lost < count;
    }
    hg_unwrapper_expire(&unwrapper, UINT64_MAX);
    assert_int_equal(dropped[HG_DROP_INCOMPLETE], damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_length_is_joined_while_two_streams_interleave, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_frame_that_loses_some_pieces_is_counted_once_and_costs_no_other,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
