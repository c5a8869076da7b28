#include "harness.h"
#include "unit.h"

enum { TIMEOUT = 600, BRIEF = 30 };

static struct hg_flows flows;
static struct hg_flow_stats stats;

static void make_table(uint32_t capacity)
{
    struct hg_error error;
    harness_pools();
    hg_flows_free(&flows);
    struct hg_flow_options options = {capacity, TIMEOUT};
    assert_int_equal(hg_flows_init(&flows, options, &stats, &error), 0);
}

static uint64_t signature_of(uint64_t connection)
{
    return hg_scramble(connection + 1);
}

/* One packet, as a worker tracks it. Returns whether the connection was new. */
static bool see(uint64_t connection, unsigned direction, uint8_t flags)
{
    uint64_t signature = signature_of(connection);
    bool fresh = false;
    struct hg_flow *flow =
        hg_flow_fast_update(hg_flow_home(flows.table, signature), signature, flags, flows.now, BRIEF);
    if (!flow) {
        flow = hg_flows_enter(&flows, signature, &fresh);
        fresh |= hg_flow_advance(&flows, flow, direction, flags);
    }
    uint32_t *states = hg_flows_side(&flows, HG_SIDE_PAYLOADS, sizeof *states);
    if (fresh || (flags & HG_TCP_SYN))
        states[hg_flow_index(&flows, flow)] = (uint32_t)connection;
    else
        assert_int_equal(states[hg_flow_index(&flows, flow)], (uint32_t)connection);
    hg_flows_maintain(&flows);
    return fresh;
}

static bool known(uint64_t connection)
{
    return hg_flows_find(&flows, signature_of(connection)) != NULL;
}

static void establish(uint64_t connection)
{
    see(connection, 0, HG_TCP_SYN);
    see(connection, 1, HG_TCP_SYN | HG_TCP_ACK);
    see(connection, 0, HG_TCP_ACK);
    see(connection, 1, HG_TCP_ACK);
}

static void it_agrees_with_a_plain_list_while_entries_come_and_go(void **state)
{
    (void)state;
    enum { CONNECTIONS = 6000 };
    static struct {
        uint64_t seen;
        unsigned packets;
    } model[CONNECTIONS];
    make_table(CONNECTIONS);

    /* Across the point where the stamps' seconds wrap. */
    uint64_t seed = 1, now = HG_FLOW_SECONDS - 2000;
    for (unsigned step = 0; step < 300000; step++) {
        now += random_below(&seed, 40) == 0;
        hg_flows_set_time(&flows, now);
        unsigned connection = random_below(&seed, 1 + random_below(&seed, CONNECTIONS));
        unsigned *packets = &model[connection].packets;
        if (now - model[connection].seen > (*packets >= HG_ESTABLISHED ? TIMEOUT : BRIEF))
            *packets = 0;
        assert_int_equal(see(connection, 0, 0), *packets == 0);
        model[connection].seen = now;
        assert_int_equal(hg_flows_find(&flows, signature_of(connection))->packets, ++*packets);
        hg_flows_sweep(&flows, random_below(&seed, 16), 0, 1);
    }

    hg_flows_set_time(&flows, now + TIMEOUT + 1);
    for (uint64_t sweeps = stats.sweeps; stats.sweeps < sweeps + 2;)
        hg_flows_sweep(&flows, 1000, 0, 1);
    assert_int_equal(stats.active, 0);
    assert_int_equal(stats.evicted + stats.untracked, 0);
}

static void nothing_is_lost_while_the_table_grows(void **state)
{
    (void)state;
    enum { CAPACITY = 300000 };
    make_table(CAPACITY);
    assert_true(flows.table->lines < CAPACITY / 32);
    for (uint64_t i = 0, seed = 1; i < CAPACITY; i++) {
        assert_true(see(i, 0, 0));
        uint32_t earlier = random_below(&seed, (uint32_t)i + 1);
        assert_true(known(earlier));
        assert_false(see(earlier, 1, 0));
    }
    assert_int_equal(stats.active, CAPACITY);
    assert_int_equal(stats.evicted + stats.untracked, 0);
    for (uint64_t sweeps = stats.sweeps; stats.sweeps < sweeps + 2;)
        hg_flows_sweep(&flows, 1000, 0, 1);
    assert_int_equal(stats.connections[0], CAPACITY);
}

static void a_flood_evicts_only_its_own_kind(void **state)
{
    (void)state;
    enum { CAPACITY = 10000, REAL = 5000 };
    make_table(CAPACITY);
    for (unsigned i = 0; i < REAL; i++)
        establish(i);
    for (unsigned i = 0; i < 10 * CAPACITY; i++) {
        see(1000000 + i, 0, HG_TCP_SYN);
        see(1000000 + i, 1, HG_TCP_SYN | HG_TCP_ACK);
        see(1000000 + i, 0, HG_TCP_RST);
        assert_true(stats.active <= CAPACITY);
    }
    assert_true(hg_flows_crowded(&flows));
    unsigned newcomers = 0;
    for (unsigned i = 0; i < REAL; i++)
        assert_true(known(i));
    for (unsigned i = REAL; i < REAL + 100; i++) {
        establish(i);
        newcomers += known(i);
    }
    assert_in_range(newcomers, 95, 100);
}

static void a_table_of_established_connections_turns_newcomers_away(void **state)
{
    (void)state;
    make_table(100);
    for (unsigned i = 0; i < 150; i++)
        establish(i);
    for (unsigned i = 0; i < 150; i++)
        assert_int_equal(known(i), i < 100);
    assert_int_equal(stats.untracked, 4 * 50);
    hg_flows_set_time(&flows, BRIEF + 1);
    assert_false(hg_flows_crowded(&flows));
}

static void only_a_close_by_both_sides_ends_a_connection_early(void **state)
{
    (void)state;
    enum { CLOSED, HALF_CLOSED, RESET, FORGED_SYN, REUSED };
    make_table(100);
    for (unsigned i = CLOSED; i <= REUSED; i++)
        establish(i);
    for (unsigned direction = 0; direction < 2; direction++) {
        see(CLOSED, direction, HG_TCP_FIN);
        see(REUSED, direction, HG_TCP_FIN);
        see(HALF_CLOSED, 0, HG_TCP_FIN);
    }
    see(RESET, 0, HG_TCP_RST);
    assert_false(see(FORGED_SYN, 0, HG_TCP_SYN));
    assert_true(see(REUSED, 0, HG_TCP_SYN));

    hg_flows_set_time(&flows, BRIEF + 1);
    for (unsigned i = CLOSED; i <= REUSED; i++)
        assert_int_equal(known(i), i != CLOSED);
}

static void the_sweep_forgets_verdicts_before_their_numbers_return(void **state)
{
    (void)state;
    make_table(100);
    establish(1);
    bool fresh;
    struct hg_flow *flow = hg_flows_enter(&flows, signature_of(1), &fresh);
    flow->verdicts[0] = UINT32_MAX - 9;
    flow->verdicts[1] = 4;
    hg_flows_sweep(&flows, UINT16_MAX, 2, 1);
    assert_int_equal(flow->verdicts[0], 0);
    assert_int_equal(flow->verdicts[1], 4);
    assert_int_equal(stats.connections[0], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_plain_list_while_entries_come_and_go),
        cmocka_unit_test(nothing_is_lost_while_the_table_grows),
        cmocka_unit_test(a_flood_evicts_only_its_own_kind),
        cmocka_unit_test(a_table_of_established_connections_turns_newcomers_away),
        cmocka_unit_test(only_a_close_by_both_sides_ends_a_connection_early),
        cmocka_unit_test(the_sweep_forgets_verdicts_before_their_numbers_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
