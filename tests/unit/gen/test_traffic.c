/* The shape of each mix. That the frames are valid is checked by tshark, in the system tests. */
#include <endian.h>
#include <stdlib.h>

#include "gen/traffic.h"
#include "unit.h"

#define PACKETS 200000

struct census {
    unsigned connections, largest[4];
    unsigned syns, fins;
};

static unsigned next_frame(struct hg_traffic *traffic, uint8_t *frame)
{
    uint16_t length;
    hg_traffic_make(traffic, &frame, &length, 1);
    return length;
}

static int compare(const void *a, const void *b)
{
    return (hg_load64(a) > hg_load64(b)) - (hg_load64(a) < hg_load64(b));
}

/* Of a plain IPv4 frame; the same in both directions. */
static uint64_t connection_of(const uint8_t *frame)
{
    unsigned client = frame[26] == 10 ? 0 : 1, server = 1 - client;
    assert_int_equal(be32toh(hg_load32(frame + 26 + 4 * client)) >> 22, 0x0a000000 >> 22);
    assert_int_equal(be32toh(hg_load32(frame + 26 + 4 * server)) >> 20, 0xac100000 >> 20);
    uint64_t ends[2];
    for (unsigned side = 0; side < 2; side++)
        ends[side] = (uint64_t)hg_load32(frame + 26 + 4 * side) << 16 | hg_load16(frame + 34 + 2 * side);
    return hg_scramble(ends[client]) + hg_scramble(ends[server] << 8 | frame[23]);
}

static void note_connection(struct census *census, unsigned packets)
{
    census->connections++;
    for (unsigned i = 0; i < 4; i++) {
        unsigned other = census->largest[i];
        if (packets > other) {
            census->largest[i] = packets;
            packets = other;
        }
    }
}

static struct census take_census(enum hg_mix mix, uint32_t flows)
{
    static uint64_t keys[PACKETS];
    struct census census = {0};
    struct hg_traffic traffic;
    uint8_t frame[HG_TRAFFIC_HEAD];
    hg_traffic_init(&traffic, &(struct hg_traffic_options){.mix = mix, .flows = flows, .seed = 7});
    for (unsigned i = 0; i < PACKETS; i++) {
        next_frame(&traffic, frame);
        keys[i] = connection_of(frame);
        census.syns += frame[23] == 6 && frame[47] == 2;
        census.fins += frame[23] == 6 && frame[47] & 1;
    }
    qsort(keys, PACKETS, sizeof *keys, compare);
    for (unsigned i = 1, start = 0; i <= PACKETS; i++) {
        if (i == PACKETS || keys[i] != keys[start]) {
            note_connection(&census, i - start);
            start = i;
        }
    }
    return census;
}

static void uniform_connections_are_equal_and_never_end(void **state)
{
    (void)state;
    struct census census = take_census(HG_MIX_UNIFORM, 1000);
    assert_int_equal(census.connections, 1000);
    assert_int_equal(census.largest[0], PACKETS / 1000);
    assert_int_equal(census.fins, 0);
    assert_int_equal(take_census(HG_MIX_UNIFORM, 10000000).connections, PACKETS);
}

static void three_elephants_carry_62_percent(void **state)
{
    (void)state;
    struct census census = take_census(HG_MIX_ELEPHANTS, 100);
    assert_int_equal(census.largest[0] + census.largest[1] + census.largest[2], PACKETS * 62 / 100);
    assert_in_range(census.largest[3], 8, 112);
}

static void realistic_connections_end_and_differ_in_length(void **state)
{
    (void)state;
    struct census census = take_census(HG_MIX_REALISTIC, 100);
    assert_in_range(census.syns - census.fins / 2, 1, 100);
    assert_true(census.connections > 1000);
    assert_true(census.largest[0] > 20 * PACKETS / census.connections);
    assert_true(take_census(HG_MIX_REALISTIC, 1).connections > 1);
}

static void floods_never_repeat_a_connection(void **state)
{
    (void)state;
    struct census flood = take_census(HG_MIX_SYN_FLOOD, 1);
    assert_int_equal(flood.connections, PACKETS);
    assert_int_equal(flood.syns, PACKETS);
    assert_int_equal(take_census(HG_MIX_CHURN, 1).connections, PACKETS);
}

static void a_reused_buffer_gives_the_same_frames_as_a_fresh_one(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (unsigned round = 0; round < 200; round++) {
        struct hg_traffic_options options = {
            .mix = random_below(&random, HG_MIX_COUNT),
            .wrap = random_below(&random, HG_WRAP_COUNT),
            .ipv6 = random_below(&random, 2),
            .size = round % 2 ? HG_TRAFFIC_IMIX : HG_TRAFFIC_MIN_SIZE + random_below(&random, 1455),
            .flows = 1 + random_below(&random, 9),
            .seed = random_next(&random),
        };
        struct hg_traffic one, other;
        uint8_t reused[HG_TRAFFIC_HEAD] = {0};
        hg_traffic_init(&one, &options);
        hg_traffic_init(&other, &options);
        for (unsigned i = 0; i < 200; i++) {
            uint8_t fresh[HG_TRAFFIC_HEAD] = {0};
            unsigned length = next_frame(&one, reused);
            assert_in_range(length, 60, 1514);
            assert_int_equal(length, next_frame(&other, fresh));
            assert_memory_equal(reused, fresh, sizeof fresh);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_connections_are_equal_and_never_end),
        cmocka_unit_test(three_elephants_carry_62_percent),
        cmocka_unit_test(realistic_connections_end_and_differ_in_length),
        cmocka_unit_test(floods_never_repeat_a_connection),
        cmocka_unit_test(a_reused_buffer_gives_the_same_frames_as_a_fresh_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
