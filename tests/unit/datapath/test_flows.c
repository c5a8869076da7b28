#include "flow/capacity.h"
#include "flow/listing.h"
#include "harness.h"
#include "unit.h"

enum { TIMEOUT = 600, BRIEF = 30 };

static struct hg_flows flows;
static struct hg_flow_stats stats;

static void make_table(uint32_t capacity)
{
    struct hg_error error;
    hg_flows_free(&flows);
    struct hg_flow_options options = {capacity, TIMEOUT};
    assert_int_equal(hg_flows_init(&flows, options, &stats, &error), 0);
    assert_int_equal(hg_flows_reserve_side(&flows, HG_SIDE_PAYLOADS, sizeof(uint32_t), &error), 0);
}

static uint64_t signature_of(uint64_t connection)
{
    return hg_scramble(connection + 1);
}

/* One packet, as a worker tracks it. Returns whether the connection was new. */
static bool see(uint64_t connection, unsigned direction, uint8_t flags)
{
    uint64_t signature = signature_of(connection);
    struct hg_flow_update update = {hg_flow_fast_update(hg_flow_home(flows.table, signature), signature,
                                                        flags, flows.now, flows.since_refresh, 0),
                                    0};
    if (!update.flow)
        update = hg_flows_enter(&flows, signature, direction, flags, true);
    struct hg_flow *flow = update.flow;
    bool fresh = update.events & (HG_FLOW_CREATED | HG_FLOW_REOPENED);
    uint32_t *states = hg_flows_side(&flows, HG_SIDE_PAYLOADS);
    if (update.events & HG_FLOW_CREATED)
        assert_int_equal(states[hg_flow_index(&flows, flow)], 0);
    if (fresh)
        states[hg_flow_index(&flows, flow)] = (uint32_t)connection;
    else
        assert_int_equal(states[hg_flow_index(&flows, flow)], (uint32_t)connection);
    hg_flows_maintain(&flows);
    return fresh;
}

static void set_time(uint64_t seconds)
{
    hg_flows_set_time(&flows, seconds * HG_SECOND);
}

static void sweep_twice(void)
{
    for (uint64_t sweeps = stats.sweeps; stats.sweeps < sweeps + 2;)
        hg_flows_sweep(&flows, 1000, 0, &(struct hg_columns){.count = 1});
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
    make_table(2 * CONNECTIONS);

    /* Across the point where the stamps' seconds wrap. */
    uint64_t seed = 1, now = HG_FLOW_TIME - 2000;
    for (unsigned step = 0; step < 300000; step++) {
        now += random_below(&seed, 40) == 0;
        set_time(now);
        unsigned connection = random_below(&seed, 1 + random_below(&seed, CONNECTIONS));
        unsigned *packets = &model[connection].packets;
        if (now - model[connection].seen > (*packets > HG_SHORT_EXCHANGE ? TIMEOUT : BRIEF))
            *packets = 0;
        assert_int_equal(see(connection, 0, 0), *packets == 0);
        model[connection].seen = now;
        assert_int_equal(hg_flows_find(&flows, signature_of(connection))->packets, ++*packets);
        hg_flows_sweep(&flows, random_below(&seed, 16), 0, &(struct hg_columns){.count = 1});
    }

    set_time(now + TIMEOUT + 1);
    sweep_twice();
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
        assert_true(see(i, 0, HG_TCP_ACK));
        assert_false(see(i, 1, HG_TCP_ACK));
        uint32_t earlier = random_below(&seed, (uint32_t)i + 1);
        assert_true(known(earlier));
        assert_false(see(earlier, 1, HG_TCP_ACK));
    }
    assert_int_equal(stats.active, CAPACITY);
    assert_int_equal(stats.evicted + stats.untracked, 0);
    sweep_twice();
    assert_int_equal(stats.connections[0], CAPACITY);
}

struct flood {
    unsigned packets;
    uint8_t flags[HG_SHORT_EXCHANGE];
};

static void send_flood(const struct flood *flood, unsigned count)
{
    static uint64_t next = 1000000;
    for (unsigned i = 0; i < count; i++, next++)
        for (unsigned packet = 0; packet < flood->packets; packet++)
            see(next, packet % 2, flood->flags[packet]);
}

static void a_flood_evicts_only_its_own_kind(void **state)
{
    enum { CAPACITY = 10000, IDLE = 4000, NEWCOMERS = 500 };
    make_table(CAPACITY);
    for (unsigned i = 0; i < IDLE; i++)
        establish(i);
    set_time(TIMEOUT / 2);
    send_flood(*state, 10 * CAPACITY);
    assert_true(hg_flows_crowded(&flows));
    for (unsigned i = IDLE; i < IDLE + NEWCOMERS; i++)
        establish(i);
    send_flood(*state, 10 * CAPACITY);
    assert_true(stats.active <= CAPACITY);
    for (unsigned i = 0; i < IDLE + NEWCOMERS; i++)
        assert_true(known(i));

    set_time(TIMEOUT / 2 + BRIEF + 1);
    sweep_twice();
    assert_int_equal(stats.active, IDLE + NEWCOMERS);
    assert_int_equal(flows.brief, 0);
    assert_false(hg_flows_crowded(&flows));
}

static void a_slow_flood_leaves_room_for_syns_that_may_still_be_answered(void **state)
{
    (void)state;
    enum { CAPACITY = 64000, LASTING = 50000, FLOOD_MS = 25000, CALLERS = 2000 };
    make_table(CAPACITY);
    for (unsigned i = 0; i < LASTING; i++)
        establish(i);
    for (uint64_t now = 0; now < FLOOD_MS; now++) {
        hg_flows_set_time(&flows, now * HG_MILLISECOND);
        send_flood(&(struct flood){1, {HG_TCP_SYN}}, 1);
    }
    for (unsigned i = LASTING; i < LASTING + CALLERS; i++)
        see(i, 0, HG_TCP_SYN);
    for (unsigned i = LASTING; i < LASTING + CALLERS; i++)
        assert_true(known(i));
}

static void a_handshake_whose_syn_was_forgotten_still_makes_a_lasting_entry(void **state)
{
    (void)state;
    make_table(100);
    see(1, 1, HG_TCP_SYN | HG_TCP_ACK);
    see(1, 0, HG_TCP_ACK);
    set_time(TIMEOUT);
    assert_true(known(1));
}

static void in_a_full_table_the_ended_and_then_the_longest_idle_make_way(void **state)
{
    (void)state;
    enum { QUARTER = 2500, CAPACITY = 4 * QUARTER, NEWCOMERS = 3000 };
    enum { OLDEST, OLD, RESET, LIVE };
    make_table(CAPACITY);
    static const unsigned last_seen[] = {[OLDEST] = 0, [OLD] = 200, [RESET] = 290, [LIVE] = 290};
    for (unsigned i = 0; i < CAPACITY; i++) {
        set_time(last_seen[i / QUARTER]);
        establish(i);
        if (i / QUARTER == RESET)
            see(i, 0, HG_TCP_RST);
    }
    set_time(300);
    for (unsigned i = CAPACITY; i < CAPACITY + NEWCOMERS; i++)
        establish(i);

    unsigned left[4] = {0};
    for (unsigned i = 0; i < CAPACITY; i++)
        left[i / QUARTER] += known(i);
    assert_in_range(left[RESET], 0, QUARTER / 10);
    assert_in_range(left[OLDEST], QUARTER / 2, QUARTER - (NEWCOMERS - QUARTER));
    assert_in_range(left[OLD], QUARTER - QUARTER / 20, QUARTER);
    assert_int_equal(left[LIVE], QUARTER);
    for (unsigned i = CAPACITY; i < CAPACITY + NEWCOMERS; i++)
        assert_true(known(i));
    assert_int_equal(stats.untracked, 0);
}

static void a_table_of_live_connections_keeps_newcomers_waiting_outside(void **state)
{
    (void)state;
    make_table(100);
    for (unsigned i = 0; i < 110; i++)
        establish(i);
    assert_int_equal(stats.active, 100);
    assert_int_equal(stats.untracked, 10);
    send_flood(&(struct flood){1, {HG_TCP_SYN}}, 10000);

    set_time(BRIEF);
    for (unsigned i = 50; i < 110; i++)
        assert_false(see(i, 0, HG_TCP_ACK));
    set_time(BRIEF + 1);
    for (unsigned i = 100; i < 110; i++)
        assert_false(see(i, 0, HG_TCP_ACK));
    set_time(TIMEOUT);
    for (unsigned i = 50; i < 110; i++)
        assert_int_equal(hg_flows_find(&flows, signature_of(i))->packets, i < 100 ? 5 : 6);
}

/* More connections than both tables hold come at one time, and the main table's are over at a later one. */
static void assert_newcomers_find_room(bool reset, unsigned came_at, unsigned over_at)
{
    enum { CAPACITY = 2000, NEWCOMERS = 200 };
    make_table(CAPACITY);
    for (unsigned i = 0; i < 3 * CAPACITY; i++) {
        set_time(i < CAPACITY ? 0 : came_at);
        establish(i);
        if (reset)
            see(i, 0, HG_TCP_RST);
    }
    set_time(over_at);
    sweep_twice();
    for (unsigned i = 3 * CAPACITY; i < 3 * CAPACITY + NEWCOMERS; i++)
        establish(i);
    set_time(over_at + 2 * BRIEF);
    for (unsigned i = 3 * CAPACITY; i < 3 * CAPACITY + NEWCOMERS; i++)
        assert_true(known(i));
}

static void connections_that_ended_in_the_overflow_table_shut_out_no_newcomer(void **state)
{
    (void)state;
    assert_newcomers_find_room(true, 0, 3);
}

static void connections_that_wait_silently_for_room_shut_out_no_newcomer(void **state)
{
    (void)state;
    assert_newcomers_find_room(false, BRIEF - 5, BRIEF + 1);
}

static void the_many_slow_connections_of_a_busy_link_are_all_tracked_within_a_few_packets(void **state)
{
    (void)state;
    enum { CONNECTIONS = 600000 };
    make_table(CONNECTIONS + CONNECTIONS / 8);
    for (unsigned round = 0; round < 5; round++) {
        set_time(round);
        for (unsigned i = 0; i < CONNECTIONS; i++)
            see(i, 0, HG_TCP_ACK);
    }
    assert_int_equal(stats.active - flows.brief, CONNECTIONS);
}

static void the_default_capacity_follows_the_link_within_the_memory(void **state)
{
    (void)state;
    const uint64_t gigabyte = 1 << 30;
    assert_int_equal(hg_default_capacity(0, 64 * gigabyte), 8000000);
    assert_int_equal(hg_default_capacity(40000, 64 * gigabyte), 32000000);
    assert_int_equal(hg_default_capacity(400000, 512 * gigabyte), HG_MAX_FLOWS);
    assert_int_equal(hg_default_capacity(40000, 2 * gigabyte), 2 * gigabyte / 16 / 80);
    struct hg_error error;
    assert_int_equal(hg_check_capacity(10000000, gigabyte, &error), 0);
    assert_int_equal(hg_check_capacity(20000000, gigabyte, &error), -1);
    assert_non_null(strstr(error.text, "lower --flows"));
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

    set_time(BRIEF + 1);
    for (unsigned i = CLOSED; i <= REUSED; i++)
        assert_int_equal(known(i), i != CLOSED);
}

static void the_sweep_forgets_verdicts_before_their_numbers_return(void **state)
{
    (void)state;
    make_table(100);
    establish(1);
    struct hg_flow *flow = hg_flows_enter(&flows, signature_of(1), 0, HG_TCP_ACK, true).flow;
    flow->verdicts[0] = UINT32_MAX - 9;
    flow->verdicts[1] = 4;
    hg_flows_sweep(&flows, UINT16_MAX, 2, &(struct hg_columns){.count = 1});
    assert_int_equal(flow->verdicts[0], 0);
    assert_int_equal(flow->verdicts[1], 4);
    assert_int_equal(stats.connections[0], 1);
}

static void cross_out(void *sought, const struct hg_flow *flow)
{
    if (flow->signature == *(uint64_t *)sought)
        *(uint64_t *)sought = 0;
}

/* Lookups move single entries out of the old table, in between the batches that empty it in order. */
static void every_entry_is_found_and_listed_at_each_step_of_a_migration(void **state)
{
    (void)state;
    make_table(1000000);
    uint64_t count = 0, seed = 1;
    while (!count || !flows.old_table)
        establish(count++);
    unsigned steps = 0;
    for (; flows.old_table; steps++) {
        for (uint64_t connection = 0; connection < count; connection++)
            assert_true(known(connection));
        uint64_t sought = signature_of(random_below(&seed, (uint32_t)count));
        hg_flows_list_open(&flows, cross_out, &sought);
        assert_int_equal(sought, 0);
        assert_false(see(random_below(&seed, (uint32_t)count), 0, HG_TCP_ACK));
    }
    assert_true(steps > 1);
    for (uint64_t connection = 0; connection < count; connection++)
        assert_false(see(connection, 1, HG_TCP_ACK));
    sweep_twice();
    assert_int_equal(stats.active, count);
    assert_int_equal(stats.connections[0], count);
}

#define FLOOD(name, ...)                                                                                     \
    {                                                                                                        \
        "a flood evicts only its own kind: " name, a_flood_evicts_only_its_own_kind,                         \
            .initial_state = &(struct flood)                                                                 \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_plain_list_while_entries_come_and_go),
        cmocka_unit_test(nothing_is_lost_while_the_table_grows),
        cmocka_unit_test(every_entry_is_found_and_listed_at_each_step_of_a_migration),
        FLOOD("SYNs", 1, {HG_TCP_SYN}),
        FLOOD("answered SYNs", 3, {HG_TCP_SYN, HG_TCP_SYN | HG_TCP_ACK, HG_TCP_RST}),
        FLOOD("refused ACKs", 2, {HG_TCP_ACK, HG_TCP_RST}),
        FLOOD("DNS", 2, {0}),
        FLOOD("DNS for both families", 4, {0}),
        cmocka_unit_test(a_slow_flood_leaves_room_for_syns_that_may_still_be_answered),
        cmocka_unit_test(a_handshake_whose_syn_was_forgotten_still_makes_a_lasting_entry),
        cmocka_unit_test(in_a_full_table_the_ended_and_then_the_longest_idle_make_way),
        cmocka_unit_test(a_table_of_live_connections_keeps_newcomers_waiting_outside),
        cmocka_unit_test(connections_that_ended_in_the_overflow_table_shut_out_no_newcomer),
        cmocka_unit_test(connections_that_wait_silently_for_room_shut_out_no_newcomer),
        cmocka_unit_test(the_many_slow_connections_of_a_busy_link_are_all_tracked_within_a_few_packets),
        cmocka_unit_test(the_default_capacity_follows_the_link_within_the_memory),
        cmocka_unit_test(only_a_close_by_both_sides_ends_a_connection_early),
        cmocka_unit_test(the_sweep_forgets_verdicts_before_their_numbers_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
