/* The order across two legs, on a simulated wire and clock. */
#include <rte_tcp.h>

#include "base/vectors.h"
#include "buffer/arrival.h"
#include "datapath/order.h"
#include "datapath/progress_table.h"
#include "harness.h"
#include "unit.h"

#define MOST_FRAMES 200000
#define CONNECTIONS 60
#define SEEDS 100
#define START HG_SECOND
#define LONGEST_DELAY (10 * HG_MILLISECOND)

/* A frame that a leg has captured. */
struct record {
    uint64_t arrives, left;
    uint32_t sequence, end, acknowledged;
    uint32_t connection, position; /* position counts from 1 as frames leave */
    uint8_t side, leg, flags;
    bool repeats;
};

struct tap {
    unsigned loss_percent; /* of what the legs capture */
    uint64_t gap;          /* between frames, at most */
    uint64_t lags[2];
    uint64_t dies_at;       /* when the second leg falls silent, or 0 */
    uint64_t longest_pause; /* between two polls */
    bool stamps, mid_stream, dns;
};

static const char *const shapes[] = {
    "eth ip:10.%u.%u.%u>10.%u.%u.%u",
    "eth vlan:5 ip:fd00::%u:%u:%u>fd00::%u:%u:%u",
    "eth ip:10.9.9.1>10.9.9.2 udp:50000>4789 vxlan eth ip:10.%u.%u.%u>10.%u.%u.%u options",
    "eth mpls ip:fd00::%u:%u:%u>fd00::%u:%u:%u dest",
};

static struct {
    struct tap tap;
    struct record records[MOST_FRAMES]; /* in the order of the wire */
    unsigned count, unread[2], left, held, most_held;
    uint64_t now;
    struct hg_order_stats stats;
} wire;

static const struct hg_parser *parser;

static uint32_t *number_of(struct rte_mbuf *frame)
{
    return &frame->hash.usr;
}

static struct rte_mbuf *frame_of(const struct record *record)
{
    /* An even connection has another wrapping in each direction, as on a tap between two kinds of link. */
    unsigned id = record->connection, shape = id % 2 ? id / 2 % 4 : id / 2 % 2 + 2 * record->side;
    unsigned ports[2] = {1024 + id % 60000, wire.tap.dns ? 53 : 80}, side = record->side;
    uint32_t size = record->end - record->sequence - !!(record->flags & (HG_TCP_SYN | HG_TCP_FIN));
    char network[200];
    snprintf(network, sizeof network, shapes[shape], side + 1, id >> 8 & 255, id & 255, 2 - side,
             id >> 8 & 255, id & 255);
    static struct frame frame;
    if (wire.tap.dns) {
        frame_build(&frame, "%s udp:%u>%u hex:%04x%s00010000000000000000", network, ports[side], ports[!side],
                    record->sequence, side ? "8180" : "0100");
    } else {
        frame_build(&frame, "%s tcp:%u>%u data:%u", network, ports[side], ports[!side], size);
        struct rte_tcp_hdr *tcp = (void *)(frame.bytes + frame.length - size - sizeof *tcp);
        tcp->sent_seq = rte_cpu_to_be_32(record->sequence);
        tcp->recv_ack = rte_cpu_to_be_32(record->acknowledged);
        tcp->tcp_flags = record->flags;
    }
    struct rte_mbuf *buffer = harness_buffer(frame.bytes, frame.length);
    *number_of(buffer) = (uint32_t)(record - wire.records);
    hg_stamp(buffer, hg_stamp_at(record->arrives));
    return buffer;
}

static struct hg_burst_read read_leg(void *context __rte_unused, unsigned leg,
                                     struct rte_mbuf *frames[HG_BURST])
{
    unsigned count = 0;
    for (unsigned *at = &wire.unread[leg]; *at < wire.count && count < HG_BURST; ++*at) {
        const struct record *record = &wire.records[*at];
        if (record->leg == leg && record->arrives > wire.now)
            break;
        if (record->leg == leg)
            frames[count++] = frame_of(record);
    }
    wire.held += count;
    wire.most_held = RTE_MAX(wire.most_held, wire.held);
    return (struct hg_burst_read){count, count};
}

static void begin(struct tap tap)
{
    wire.tap = tap;
    wire.count = wire.unread[0] = wire.unread[1] = wire.left = wire.held = wire.most_held = 0;
    wire.stats = (struct hg_order_stats){0};
    wire.now = START;
}

static void capture(struct record record, uint64_t *random)
{
    wire.now += 1 + random_below(random, (uint32_t)wire.tap.gap + 1);
    record.leg = (uint8_t)((record.side + record.connection / 8) % 2);
    record.arrives = wire.now + wire.tap.lags[record.leg];
    bool dead = record.leg && wire.tap.dies_at && wire.now >= wire.tap.dies_at;
    if (!dead && random_below(random, 100) >= wire.tap.loss_percent)
        wire.records[wire.count++] = record;
}

struct endpoints {
    uint32_t next[2], received[2];
    unsigned step;
};

/* The next segment of a connection. Either side may send data, repeat it, or acknowledge the other's. */
static struct record next_segment(struct endpoints *ends, uint64_t *random)
{
    static const uint8_t handshake[] = {HG_TCP_SYN, HG_TCP_SYN | HG_TCP_ACK, HG_TCP_ACK};
    unsigned step = ends->step++, side = step < 3 ? step % 2 : random_below(random, 2);
    uint32_t size = step < 2                                    ? 1
                    : step == 2 || random_below(random, 3) == 0 ? 0
                                                                : 1 + random_below(random, 200);
    if (!step)
        for (unsigned i = 0; i < 2; i++)
            ends->next[i] =
                random_below(random, 2) ? (uint32_t)random_next(random) : -random_below(random, 500);
    if (step < 3 || random_below(random, 4))
        ends->received[side] = ends->next[!side];
    bool repeats = step > 2 && size && random_below(random, 10) == 0;
    uint32_t sequence = repeats ? ends->next[side] - 1 : ends->next[side];
    ends->next[side] += repeats ? 0 : size;
    return (struct record){.sequence = sequence,
                           .end = ends->next[side],
                           .acknowledged = ends->received[side],
                           .side = (uint8_t)side,
                           .repeats = repeats,
                           .flags = step < 3 ? handshake[step] : HG_TCP_ACK};
}

static void talk(unsigned frames, uint64_t *random)
{
    struct endpoints all[CONNECTIONS] = {0};
    for (unsigned i = 0; wire.tap.mid_stream && i < 5 * CONNECTIONS; i++)
        next_segment(&all[i % CONNECTIONS], random);
    for (unsigned i = 0, connection = 0; i < frames; i++) {
        if (random_below(random, 3) == 0)
            connection = random_below(random, CONNECTIONS);
        struct record record = next_segment(&all[connection], random);
        record.connection = connection;
        capture(record, random);
    }
}

static void take(struct hg_ordered_burst burst)
{
    for (unsigned i = 0; i < burst.count; i++) {
        struct record *record = &wire.records[*number_of(burst.frames[i])];
        assert_int_equal(record->position, 0);
        record->position = ++wire.left;
        record->left = wire.now;
        if (burst.ipv4_headers[i])
            assert_in_range(burst.ipv4_headers[i] - hg_bytes(burst.frames[i]), HG_ETHERNET_SIZE,
                            HG_ETHERNET_SIZE + HG_VLAN_SIZE);
    }
    wire.held -= burst.count;
    rte_pktmbuf_free_bulk(burst.frames, burst.count);
}

/* Polls until the given time after the last arrival, and then stops. Every frame must leave, once. */
static void run(uint64_t lingers, uint64_t *random)
{
    struct hg_order_conf conf = {
        .queue_count = 2, .by_time = wire.tap.stamps, .read = read_leg, .stats = &wire.stats};
    for (size_t i = 0; i < RTE_DIM(conf.secret.words); i++)
        conf.secret.words[i] = random_next(random);
    const bool has_vectors = hg_wide_vectors;
    hg_wide_vectors &= conf.secret.words[0] % 2;
    struct hg_order *order = hg_order_create(&conf);
    struct hg_ordered_burst burst;
    uint64_t end = wire.now + wire.tap.lags[0] + wire.tap.lags[1] + lingers;
    for (wire.now = START; wire.now < end;) {
        wire.now += 1 + random_below(random, (uint32_t)wire.tap.longest_pause);
        do {
            burst = hg_order_receive(order, parser, wire.now);
            assert_in_range(wire.held, burst.count, HG_MOST_WAITING + 3 * HG_BURST);
            take(burst);
        } while (burst.count);
    }
    do {
        burst = hg_order_drain(order, parser);
        take(burst);
    } while (burst.count);
    hg_order_destroy(order);
    hg_wide_vectors = has_vectors;
    assert_int_equal(wire.left, wire.count);
    assert_int_equal(harness_buffers_in_use(), 0);
}

/* Whether the later frame could have been sent only after the earlier one, of the other direction. */
static bool depends_on(const struct record *later, const struct record *earlier, bool is_new_data)
{
    /* If the original was never seen, two segments may acknowledge each other, and either may be the
     * repetition. */
    if (later->repeats && (wire.tap.mid_stream || wire.tap.loss_percent))
        return false;
    return later->flags & HG_TCP_ACK && is_new_data && (int32_t)(later->acknowledged - earlier->end) >= 0;
}

enum promise { EACH_DIRECTION, CAUSES_FIRST, WIRE_ORDER };

static void check_order(enum promise promise)
{
    static struct {
        bool seen[2];
        uint32_t reached[2];
    } connections[CONNECTIONS];
    memset(connections, 0, sizeof connections);
    for (const struct record *earlier = wire.records; earlier < wire.records + wire.count; earlier++) {
        if (earlier->connection >= CONNECTIONS)
            continue;
        bool *seen = &connections[earlier->connection].seen[earlier->side];
        uint32_t *reached = &connections[earlier->connection].reached[earlier->side];
        /* What follows a lost frame may be a repetition, which can come after its own acknowledgement. */
        bool is_new_data = earlier->end != earlier->sequence &&
                           (*seen ? earlier->sequence == *reached : earlier->flags & HG_TCP_SYN);
        *seen = true;
        *reached = earlier->end;
        for (const struct record *later = earlier + 1; later < wire.records + wire.count; later++)
            if (later->connection == earlier->connection && later->position < earlier->position &&
                (later->side == earlier->side || promise == WIRE_ORDER ||
                 (promise == CAUSES_FIRST && depends_on(later, earlier, is_new_data))))
                fail_msg("frame %td overtook frame %td", later - wire.records, earlier - wire.records);
    }
}

static void check_delay(void)
{
    for (const struct record *record = wire.records; record < wire.records + wire.count; record++)
        assert_in_range(record->left - record->arrives, 0, LONGEST_DELAY);
}

static struct tap random_tap(uint64_t *random)
{
    static const uint64_t gaps[] = {0, 2 * HG_MICROSECOND, 40 * HG_MICROSECOND, 200 * HG_MICROSECOND};
    return (struct tap){.gap = gaps[random_below(random, RTE_DIM(gaps))],
                        .longest_pause = random_below(random, 2) ? HG_MILLISECOND : 20 * HG_MICROSECOND,
                        .stamps = random_below(random, 2)};
}

static void talk_and_check(struct tap tap, enum promise promise, uint64_t *random)
{
    begin(tap);
    talk(1500, random);
    run(2 * LONGEST_DELAY, random);
    check_order(promise);
    if (tap.longest_pause <= HG_MILLISECOND)
        check_delay();
}

static void stamps_give_the_order_of_the_wire(void **state __rte_unused)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed;
        struct tap tap = random_tap(&random);
        tap.stamps = true;
        talk_and_check(tap, WIRE_ORDER, &random);
        for (unsigned i = 0; i < wire.count; i++)
            assert_int_equal(wire.records[i].position, i + 1);
        assert_int_equal(wire.stats.waited, 0);
    }
}

static void nothing_overtakes_what_it_acknowledges(void **state __rte_unused)
{
    uint64_t waited = 0;
    for (uint64_t seed = 0; seed < 2 * (uint64_t)SEEDS; seed++) {
        uint64_t random = seed;
        struct tap tap = random_tap(&random);
        tap.lags[seed % 2] = random_below(&random, 2) ? random_below(&random, 6 * HG_MILLISECOND) : 0;
        tap.loss_percent = random_below(&random, 2) * 10;
        tap.mid_stream = random_below(&random, 3) == 0;
        talk_and_check(tap, CAUSES_FIRST, &random);
        if (!tap.loss_percent && !tap.mid_stream)
            assert_int_equal(wire.stats.gave_up, 0);
        waited += wire.stats.waited;
    }
    assert_true(waited > 1000);
}

static void an_lcore_that_was_held_up_keeps_the_order(void **state __rte_unused)
{
    for (uint64_t seed = 0; seed < SEEDS / 4; seed++) {
        uint64_t random = seed;
        struct tap tap = random_tap(&random);
        tap.longest_pause = 100 * HG_MILLISECOND;
        talk_and_check(tap, CAUSES_FIRST, &random);
        assert_int_equal(wire.stats.gave_up, 0);
    }
}

static void a_leg_that_is_dead_or_far_behind_stalls_nothing(void **state __rte_unused)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed;
        struct tap tap = random_tap(&random);
        if (seed % 3)
            tap.dies_at = START + (seed % 3 - 1) * 300 * tap.gap;
        else
            tap.lags[1] = 50 * HG_MILLISECOND;
        talk_and_check(tap, EACH_DIRECTION, &random);
        assert_true(wire.stats.gave_up > 0);
    }
}

static void a_server_that_speaks_first_waits_for_the_handshake(void **state __rte_unused)
{
    uint64_t random = 1;
    begin((struct tap){
        .gap = 200 * HG_MICROSECOND, .lags = {HG_MILLISECOND, 0}, .longest_pause = HG_MICROSECOND});
    /* The second connection has the ports and the sequence numbers of the first. */
    for (unsigned round = 0; round < 2; round++) {
        capture((struct record){.sequence = 10, .end = 11, .flags = HG_TCP_SYN}, &random);
        capture(
            (struct record){
                .sequence = 70, .end = 71, .acknowledged = 11, .side = 1, .flags = HG_TCP_SYN | HG_TCP_ACK},
            &random);
        capture((struct record){.sequence = 11, .end = 11, .acknowledged = 71, .flags = HG_TCP_ACK}, &random);
        capture(
            (struct record){.sequence = 71, .end = 90, .acknowledged = 11, .side = 1, .flags = HG_TCP_ACK},
            &random);
        capture(
            (struct record){.sequence = 11, .end = 12, .acknowledged = 90, .flags = HG_TCP_FIN | HG_TCP_ACK},
            &random);
        capture(
            (struct record){
                .sequence = 90, .end = 91, .acknowledged = 12, .side = 1, .flags = HG_TCP_FIN | HG_TCP_ACK},
            &random);
        capture((struct record){.sequence = 12, .end = 12, .acknowledged = 91, .flags = HG_TCP_ACK}, &random);
    }
    run(LONGEST_DELAY, &random);
    check_order(WIRE_ORDER);
    assert_int_equal(wire.stats.gave_up, 0);
}

/* The tap has missed the client's FIN, so the server's last ACK still waits when the ports are used again. */
static void what_is_left_of_a_connection_does_not_disorder_the_next_on_its_ports(void **state __rte_unused)
{
    const struct record records[] = {
        {.sequence = 90, .end = 90, .acknowledged = 30, .side = 1, .flags = HG_TCP_ACK},
        {.sequence = 10, .end = 11, .flags = HG_TCP_SYN},
        {.sequence = 70, .end = 71, .acknowledged = 11, .side = 1, .flags = HG_TCP_SYN | HG_TCP_ACK},
        {.sequence = 11, .end = 20, .acknowledged = 71, .flags = HG_TCP_ACK},
        {.sequence = 71, .end = 80, .acknowledged = 20, .side = 1, .flags = HG_TCP_ACK},
        {.sequence = 20, .end = 20, .acknowledged = 80, .flags = HG_TCP_ACK},
    };
    for (uint64_t seed = 0; seed < 4; seed++) {
        uint64_t random = seed;
        struct tap tap = {.gap = 100 * HG_MICROSECOND, .longest_pause = HG_MICROSECOND};
        tap.lags[0] = seed % 2 * HG_MILLISECOND;
        begin(tap);
        for (size_t i = 0; i < RTE_DIM(records); i++)
            capture(records[i], &random);
        run(LONGEST_DELAY, &random);
        for (unsigned i = 2; i < wire.count; i++)
            assert_true(wire.records[i - 1].position < wire.records[i].position);
        assert_int_equal(wire.stats.gave_up, 1);
    }
}

static void a_backlog_is_put_in_order_by_reading_the_leg_that_is_behind(void **state __rte_unused)
{
    uint64_t random = 1;
    begin((struct tap){.longest_pause = HG_MILLISECOND});
    enum { LAG = 1000 };
    for (unsigned i = 0; i < LAG; i++)
        capture((struct record){.connection = CONNECTIONS, .end = 1, .flags = HG_TCP_SYN}, &random);
    talk(4 * LAG, &random);
    run(LONGEST_DELAY, &random);
    check_order(CAUSES_FIRST);
    assert_in_range(wire.most_held, HG_BURST, LAG / 2);
}

/* The second leg has most of the backlog, in connections whose other direction the tap never sees. */
static void one_way_connections_leave_room_for_the_others_in_a_backlog(void **state __rte_unused)
{
    enum { ONE_WAY = 8, ON_SECOND_LEG = 8 * (CONNECTIONS / 8 + 2) };
    uint64_t random = 1;
    begin((struct tap){.longest_pause = HG_MICROSECOND});
    for (uint32_t i = 0; i < 3 * HG_MOST_WAITING; i++) {
        /* By then each of them has waited in vain once. */
        if (i == ONE_WAY)
            wire.now += LONGEST_DELAY;
        capture((struct record){.connection = ON_SECOND_LEG + i % ONE_WAY,
                                .acknowledged = i,
                                .flags = HG_TCP_ACK},
                &random);
    }
    talk(1000, &random);
    for (unsigned i = ONE_WAY; i < wire.count; i++)
        wire.records[i].arrives = wire.now;
    run(LONGEST_DELAY, &random);
    check_order(CAUSES_FIRST);
}

static void a_dns_answer_follows_its_query(void **state __rte_unused)
{
    uint64_t random = 2;
    begin((struct tap){.gap = 20 * HG_MICROSECOND,
                       .lags = {0, HG_MILLISECOND},
                       .longest_pause = HG_MILLISECOND,
                       .dns = true});
    for (uint32_t i = 0; i < 1000; i++)
        capture((struct record){.connection = i / 2 % CONNECTIONS, .sequence = i / 2, .side = i % 2},
                &random);
    run(LONGEST_DELAY, &random);
    for (unsigned i = 0; i < wire.count; i += 2)
        assert_true(wire.records[i].position < wire.records[i + 1].position);
    assert_true(wire.stats.waited > 100);
}

/* Each frame of the flood acknowledges what never comes: on one connection, or as a new ACK or SYN-ACK. */
static void a_flood_is_bounded_and_delays_nothing_else(void **state __rte_unused)
{
    for (uint64_t kind = 0; kind < 3; kind++) {
        uint64_t random = kind;
        struct endpoints all[CONNECTIONS] = {0};
        begin((struct tap){.gap = 200, .longest_pause = 20 * HG_MICROSECOND});
        for (uint32_t i = 0; i < 40000; i++) {
            struct record record = {.connection = CONNECTIONS + (kind ? i : 0),
                                    .end = kind == 2,
                                    .acknowledged = i + 1,
                                    .flags = kind == 2 ? HG_TCP_SYN | HG_TCP_ACK : HG_TCP_ACK};
            if (i % 41 == 0) {
                record = next_segment(&all[i % CONNECTIONS], &random);
                record.connection = i % CONNECTIONS;
            }
            capture(record, &random);
        }
        run(kind ? LONGEST_DELAY : 0, &random);
        check_order(CAUSES_FIRST);
        for (const struct record *record = wire.records; record < wire.records + wire.count; record++)
            if (record->connection < CONNECTIONS)
                assert_in_range(record->left - record->arrives, 0, wire.tap.longest_pause);
        assert_true(wire.stats.gave_up > HG_MOST_WAITING / 2);
    }
}

static void a_flood_of_new_connections_leaves_established_ones_in_the_table(void **state __rte_unused)
{
    enum { ESTABLISHED = HG_PROGRESS_WAYS / 2, HOME = 5 };
    struct hg_progress_table table;
    hg_progress_table_init(&table);
    for (uint32_t i = 0; i < 100; i++) {
        uint32_t states = i < ESTABLISHED ? 0 : i % 2 ? HG_SENT_SYN : HG_WAITED_IN_VAIN;
        *hg_progress_make_room(&table, HOME) =
            (struct hg_progress){.state = (2 * i + 1) * HG_TAG_MARK | states, .home = HOME};
    }
    for (uint32_t i = 0; i < 10; i++)
        assert_int_equal(hg_progress_find(&table, HOME, (2 * i + 1) * HG_TAG_MARK) != NULL, i < ESTABLISHED);
    hg_progress_table_free(&table);
}

int main(void)
{
    struct harness *harness = harness_create("-s ring:r");
    parser = &harness->snapshot->parser;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stamps_give_the_order_of_the_wire),
        cmocka_unit_test(nothing_overtakes_what_it_acknowledges),
        cmocka_unit_test(an_lcore_that_was_held_up_keeps_the_order),
        cmocka_unit_test(a_leg_that_is_dead_or_far_behind_stalls_nothing),
        cmocka_unit_test(a_server_that_speaks_first_waits_for_the_handshake),
        cmocka_unit_test(what_is_left_of_a_connection_does_not_disorder_the_next_on_its_ports),
        cmocka_unit_test(a_backlog_is_put_in_order_by_reading_the_leg_that_is_behind),
        cmocka_unit_test(one_way_connections_leave_room_for_the_others_in_a_backlog),
        cmocka_unit_test(a_dns_answer_follows_its_query),
        cmocka_unit_test(a_flood_is_bounded_and_delays_nothing_else),
        cmocka_unit_test(a_flood_of_new_connections_leaves_established_ones_in_the_table),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    harness_destroy(harness);
    return failures;
}
