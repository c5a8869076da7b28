/*
 * The border of a campus, on a simulated clock: 50,000 new connections a second, half of them DNS, beside a
 * flood of 100,000 SYNs a second. A worker spreads them over three rings. Then one sensor is drained, and at
 * the end elephants overload the other two.
 *
 * With --slow [SEED], the default table takes ten minutes of this. Without, one test has ten minutes at a
 * 32nd of the rate and of the table, and another has a few seconds at the full rate.
 */
#include "harness.h"
#include "unit.h"

enum { SENSORS = 3, DRAINED = 0, LANES = 50, MOST_STEPS = 40, LONGEST_SHORT_CONNECTION = 2000 };

/* In each millisecond. The two sensors can read a fifth more than the connections send without elephants. */
enum { FLOOD_SYNS = 100, ELEPHANTS = 16, ELEPHANT_FRAMES = 400, READ_IN_OVERLOAD = 165 };

enum { SYN = HG_TCP_SYN, ACK = HG_TCP_ACK, FIN = HG_TCP_FIN | ACK, RST = HG_TCP_RST };
enum side { CLIENT, SERVER };

/* Times are in milliseconds. */
static struct scale {
    const char *options;
    uint32_t stride; /* connections and floods start in one millisecond of this many; a power of two */
    uint32_t drain_at, longest_silence, overload_lasts;
    bool fills_table;
} scale;

static uint64_t seed = 1;

/* A lane starts one connection each millisecond, and they all follow its steps. */
static struct lane {
    uint8_t protocol;
    bool is_short;
    unsigned step_count;
    struct step {
        uint32_t delay;
        uint16_t length;
        uint8_t side, flags;
    } steps[MOST_STEPS];
} lanes[LANES];

/* By the millisecond in which a connection starts, times LANES, plus its lane. */
static struct fate {
    uint8_t frames, sensor;
} * fates;

#define NOT_FOLLOWED UINT32_MAX

static struct harness *harness;
static struct hg_tx tx;
static struct hg_shared_ring *rings[SENSORS];
static struct rte_mbuf *burst[HG_BURST];
static unsigned burst_count;
static uint64_t offered, strays, kept_by_drained, new_at_drained;

static void add_step(struct lane *lane, uint32_t pause, enum side side, uint8_t flags, uint16_t length)
{
    uint32_t previous = lane->step_count ? lane->steps[lane->step_count - 1].delay : 0;
    lane->steps[lane->step_count++] = (struct step){previous + pause, length, side, flags};
}

static void plan_tcp(struct lane *lane, uint32_t round_trip, unsigned requests, uint32_t silence, bool resets)
{
    *lane = (struct lane){.protocol = IPPROTO_TCP, .is_short = !silence};
    add_step(lane, 0, CLIENT, SYN, 74);
    add_step(lane, round_trip, SERVER, SYN | ACK, 74);
    add_step(lane, 1, CLIENT, ACK, 66);
    for (unsigned i = 0; i < requests; i++) {
        add_step(lane, silence, CLIENT, ACK, 500);
        add_step(lane, round_trip, SERVER, ACK, 1500);
    }
    add_step(lane, 1, CLIENT, resets ? RST : FIN, 66);
    if (resets)
        return;
    add_step(lane, round_trip, SERVER, FIN, 66);
    add_step(lane, 1, CLIENT, ACK, 66);
}

static void plan_udp(struct lane *lane, uint32_t round_trip, unsigned exchanges, uint16_t length)
{
    *lane = (struct lane){.protocol = IPPROTO_UDP, .is_short = true};
    for (unsigned i = 0; i < exchanges; i++) {
        add_step(lane, i > 0, CLIENT, 0, length);
        add_step(lane, round_trip, SERVER, 0, length);
    }
}

/* Of 50 lanes, 25 are DNS, 10 QUIC, 13 short TCP, one a chatty session and one a mostly silent one. */
static void plan_lanes(void)
{
    uint64_t random = seed;
    for (unsigned i = 0; i < LANES; i++) {
        uint32_t round_trip = 1 + random_below(&random, 1 + random_below(&random, 300));
        if (i < 25)
            plan_udp(&lanes[i], round_trip, i < 20 ? 1 : 2, 90);
        else if (i < 35)
            plan_udp(&lanes[i], round_trip, 3, 1242);
        else if (i < 48)
            plan_tcp(&lanes[i], round_trip, 2, 0, i < 38);
        else if (i == 48)
            plan_tcp(&lanes[i], round_trip, 12, scale.longest_silence / 6, false);
        else
            plan_tcp(&lanes[i], round_trip, 1, scale.longest_silence, false);
    }
}

static void classify_burst(void)
{
    hg_classify(&harness->worker, burst, burst_count, true);
    offered += burst_count;
    burst_count = 0;
}

/* The identity gives the addresses and the ports. The MAC address carries the index of the fate. */
static void offer(uint64_t identity, uint32_t fate, uint8_t protocol, struct step step)
{
    enum { IP = 14, ADDRESSES = IP + 12, TRANSPORT = IP + 20 };
    struct rte_mbuf *frame = hg_need(hg_buffer_take(&tx.pools, step.length));
    uint8_t *bytes = memset(hg_bytes(frame), 0, TRANSPORT + 20);
    uint64_t ends = hg_scramble(identity + (seed << 40));
    uint32_t addresses[2] = {(uint32_t)ends, (uint32_t)(ends >> 32)};
    uint16_t ports[2] = {htobe16(40000), htobe16(443)}, length = htobe16(step.length - IP);
    memcpy(bytes, &fate, sizeof fate);
    bytes[IP - 2] = 0x08;
    bytes[IP] = 0x45;
    memcpy(bytes + IP + 2, &length, sizeof length);
    bytes[IP + 9] = protocol;
    for (size_t end = 0; end < 2; end++) {
        memcpy(bytes + ADDRESSES + 4 * end, &addresses[end ^ step.side], 4);
        memcpy(bytes + TRANSPORT + 2 * end, &ports[end ^ step.side], 2);
    }
    bytes[TRANSPORT + HG_TCP_SIZE_AT] = 5 << 4;
    bytes[TRANSPORT + HG_TCP_FLAGS_AT] = step.flags;
    burst[burst_count++] = frame;
    if (burst_count == HG_BURST)
        classify_burst();
}

static void offer_traffic(uint32_t now, bool with_elephants)
{
    const uint64_t flood = UINT64_C(1) << 32, elephants = UINT64_C(1) << 33;
    for (unsigned i = 0; i < LANES; i++) {
        const struct lane *lane = &lanes[i];
        for (const struct step *step = lane->steps;
             step < lane->steps + lane->step_count && step->delay <= now; step++) {
            uint32_t connection = (now - step->delay) * LANES + i;
            if (!((now - step->delay) & (scale.stride - 1)))
                offer(connection, connection, lane->protocol, *step);
        }
        for (unsigned syn = i; !(now & (scale.stride - 1)) && syn < FLOOD_SYNS; syn += LANES)
            offer(flood + (uint64_t)now * FLOOD_SYNS + syn, NOT_FOLLOWED, IPPROTO_TCP,
                  (struct step){0, 60, CLIENT, SYN});
        for (unsigned frame = i; with_elephants && frame < ELEPHANT_FRAMES; frame += LANES)
            offer(elephants + frame % ELEPHANTS, NOT_FOLLOWED, IPPROTO_TCP,
                  (struct step){0, 1500, SERVER, ACK});
    }
    classify_burst();
}

static void send_to_ring(void *context __rte_unused, unsigned sensor, struct rte_mbuf *frames[],
                         unsigned count)
{
    hg_shared_ring_send(rings[sensor], &tx, frames, count);
}

static void send_to_rings(void *context, struct rte_mbuf *frames[], unsigned count)
{
    static struct hg_batches batches;
    for (unsigned i = 0; i < count; i++)
        hg_batches_add(&batches, hg_tag_sensor(frames[i]), frames[i]);
    hg_batches_flush(&batches, send_to_ring, context);
}

static void read_ring(uint8_t sensor, unsigned most, uint32_t now)
{
    void *frame;
    for (; most && rte_ring_sc_dequeue(rings[sensor]->ring, &frame) == 0; most--) {
        uint32_t index = hg_load32(hg_bytes(frame));
        rte_pktmbuf_free(frame);
        if (index == NOT_FOLLOWED)
            continue;
        if (!fates[index].frames++)
            fates[index].sensor = sensor;
        strays += fates[index].sensor != sensor;
        if (sensor == DRAINED && now >= scale.drain_at)
            ++*(index / LANES < scale.drain_at ? &kept_by_drained : &new_at_drained);
    }
    hg_shared_ring_reclaim(rings[sensor]);
}

static void run(uint32_t from, uint32_t until, bool overloaded)
{
    for (uint32_t now = from; now < until; now++) {
        tx.now = now * HG_MILLISECOND;
        hg_worker_advance(&harness->worker, tx.now);
        hg_worker_sweep(&harness->worker, hg_worker_sweep_pace(&harness->worker));
        hg_parking_expire(&tx);
        offer_traffic(now, overloaded);
        for (unsigned sensor = 0; sensor < SENSORS; sensor++)
            read_ring((uint8_t)sensor, overloaded ? READ_IN_OVERLOAD : UINT_MAX, now);
    }
}

static void start(uint32_t end)
{
    char *options = hg_format("-s ring:r,count=%d%s", SENSORS, scale.options);
    harness = harness_create(options);
    free(options);
    harness->worker.conf.emit = send_to_rings;
    tx = (struct hg_tx){.pools = harness_pools(),
                        .depth = HG_DEEPEST_QUEUE,
                        .parking = hg_parking_create(),
                        .sensor_stats = harness->stats.sensors};
    struct hg_error error;
    for (unsigned sensor = 0; sensor < SENSORS; sensor++)
        rings[sensor] =
            hg_need(hg_shared_ring_create(harness->config->sensors[sensor].name, SOCKET_ID_ANY, &error));
    fates = hg_need(calloc((size_t)end * LANES, sizeof *fates));
    offered = strays = kept_by_drained = new_at_drained = 0;
    plan_lanes();
}

static void stop(void)
{
    for (unsigned sensor = 0; sensor < SENSORS; sensor++) {
        rte_ring_free(rings[sensor]->ring);
        free(rings[sensor]);
    }
    free(fates);
    hg_parking_free(tx.parking);
    harness_destroy(harness);
}

static double share_of_whole_short_connections(uint32_t from, uint32_t until)
{
    unsigned all = 0, whole = 0;
    for (uint32_t connection = from * LANES; connection < until * LANES; connection++) {
        const struct lane *lane = &lanes[connection % LANES];
        all += lane->is_short;
        whole += lane->is_short && fates[connection].frames == lane->step_count;
    }
    return (double)whole / all;
}

static void check_overload(uint32_t from)
{
    const uint32_t until = from + scale.overload_lasts;
    run(from, until, true);
    run(until, until + LONGEST_SHORT_CONNECTION, false);
    double whole = share_of_whole_short_connections(from, until);
    uint64_t lost = offered - harness_delivered(harness);
    print_message("in overload %" PRIu64 " frames were shed, and %.3f%% of short connections arrived whole\n",
                  lost, 100 * whole);
    assert_true(lost > (uint64_t)scale.overload_lasts * ELEPHANT_FRAMES * 3 / 4);
    assert_true(whole >= 0.99);
}

static void a_drain_splits_nothing_and_an_overload_spares_short_connections(void **state)
{
    scale = *(const struct scale *)*state;
    const uint32_t overload_at = scale.drain_at + scale.longest_silence + 1000;
    start(overload_at + scale.overload_lasts + LONGEST_SHORT_CONNECTION);
    const struct hg_flow_stats *table = &harness->stats.flows;
    run(0, scale.drain_at, false);
    print_message("%u of %u entries are in use at the drain\n", table->active, table->capacity);
    assert_int_equal(table->active > 0.9 * table->capacity, scale.fills_table);

    harness->states[DRAINED].draining = true;
    harness_reload(harness);
    run(scale.drain_at, overload_at, false);
    assert_int_equal(harness_delivered(harness), offered);
    if (scale.overload_lasts)
        check_overload(overload_at);
    print_message("of %" PRIu64 " frames, %" PRIu64 " went on to the drained sensor, and %" PRIu64
                  " changed sensors\n",
                  offered, kept_by_drained, strays);
    assert_true(kept_by_drained > scale.longest_silence / scale.stride);
    assert_int_equal(strays, 0);
    assert_int_equal(new_at_drained, 0);
    assert_int_equal(harness_accounted(harness, 0), offered);
    stop();
}

#define CAMPUS(name, ...)                                                                                    \
    {                                                                                                        \
        name, a_drain_splits_nothing_and_an_overload_spares_short_connections,                               \
            .initial_state = &(struct scale)                                                                 \
        {                                                                                                    \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }

int main(int argc, char *argv[])
{
    const struct CMUnitTest quick[] = {
        CAMPUS("ten minutes, thinned", " --flows 250k", 32, 600000, 120000, 0, true),
        CAMPUS("seconds at the full rate", "", 1, 5000, 1000, 3000, false),
    };
    const struct CMUnitTest slow[] = {
        CAMPUS("ten minutes at the full rate", "", 1, 600000, 120000, 20000, true)};
    if (argc < 2 || strcmp(argv[1], "--slow") != 0)
        return cmocka_run_group_tests(quick, NULL, NULL);
    seed = argc > 2 ? strtoull(argv[2], NULL, 10) : seed;
    return cmocka_run_group_tests(slow, NULL, NULL);
}
