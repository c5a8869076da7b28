/* The sequencer's fast paths must give the results of its plain code. */
#include "base/vectors.h"
#include "datapath/progress_steps.h"
#include "harness.h"
#include "unit.h"

#define SEEDS 100

static const struct hg_parser *parser;

/* Numbers that are often equal, close together, or about half the range apart. */
static uint32_t edgy_number(uint64_t *random)
{
    static const uint32_t edges[] = {0, 0, HG_MOST_SYN_DATA, INT32_MAX};
    return edges[random_below(random, RTE_DIM(edges))] + random_below(random, 4) - 1;
}

static void a_usual_step_does_what_the_rules_do(void **state __rte_unused)
{
    const bool has_vectors = hg_wide_vectors;
    unsigned taken[2] = {0};
    for (uint64_t seed = 0; seed < 2000 * (uint64_t)SEEDS; seed++) {
        uint64_t random = seed;
        struct hg_progress_bucket bucket = {0};
        struct hg_progress *entry = &bucket.ways[random_below(&random, HG_PROGRESS_WAYS)];
        uint32_t states = (uint32_t)random_next(&random) & HG_PROGRESS_STATES;
        states &= (uint32_t)random_next(&random);
        *entry =
            (struct hg_progress){{edgy_number(&random), edgy_number(&random)}, HG_TAG_MARK | states, 7, 9};
        struct hg_segments segments = {
            .all = {{.numbers = {edgy_number(&random), edgy_number(&random)},
                     .tag = random_below(&random, 8) ? HG_TAG_MARK : 3 * HG_TAG_MARK,
                     .kind = random_next(&random) & (HG_TCP_SYN | HG_TCP_ACK | HG_SEGMENT_SIDE)}}};
        struct hg_progress expected = *entry;
        hg_wide_vectors = has_vectors && seed % 2;
        if (!hg_take_usual_steps(&(struct hg_progress_table){.buckets = &bucket}, &segments, 1)) {
            taken[seed % 2]++;
            assert_int_equal(segments.all[0].tag, HG_TAG_MARK);
            assert_false(states & HG_HAS_WAITING);
            assert_int_equal(hg_obstacle_of(&expected, segments.all), HG_NO_OBSTACLE);
            hg_progress_record(&expected, segments.all);
        }
        assert_memory_equal(entry, &expected, sizeof expected);
    }
    hg_wide_vectors = has_vectors;
    assert_true(taken[0] > 1000 && taken[1] > 1000);
}

/* A frame of any kind, often with a byte of its headers changed or its end cut off. */
static struct rte_mbuf *damaged_frame(uint64_t *random)
{
    static const char *const links[] = {"eth", "eth", "eth vlan:5", "eth vlan:5 vlan:6"};
    static const char *const transports[] = {"tcp:1024>80 data:9",
                                             "tcp:53>4789",
                                             "options tcp:80>1024",
                                             "udp:1024>1025 data:20",
                                             "udp:53>1024 hex:1234818000010000000000000000",
                                             "udp:50000>4789 vxlan eth ip:10.0.0.1>10.0.0.2 tcp:1>2"};
    static struct frame frame;
    frame_build(&frame, "%s ip:10.0.0.%u>10.0.0.2 %s", links[random_below(random, RTE_DIM(links))],
                random_below(random, 4), transports[random_below(random, RTE_DIM(transports))]);
    for (unsigned changes = random_below(random, 4); changes; changes--)
        frame.bytes[12 + random_below(random, 40)] =
            (uint8_t)(random_next(random) >> random_below(random, 64));
    return harness_buffer(frame.bytes,
                          frame.length - (random_below(random, 8) ? 0 : random_below(random, 30)));
}

static void vectors_read_the_same_segments(void **state __rte_unused)
{
    if (!hg_wide_vectors)
        skip();
    for (uint64_t seed = 0; seed < 20 * (uint64_t)SEEDS; seed++) {
        uint64_t random = seed;
        const struct hg_secret secret = {{random_next(&random)}};
        struct rte_mbuf *frames[HG_BURST];
        unsigned count = 1 + random_below(&random, HG_BURST);
        for (unsigned i = 0; i < count; i++)
            frames[i] = damaged_frame(&random);
        struct hg_segments narrow, wide;
        hg_wide_vectors = false;
        uint64_t found = hg_read_segments(&secret, parser, frames, count, &narrow);
        hg_wide_vectors = true;
        assert_int_equal(hg_read_segments(&secret, parser, frames, count, &wide), found);
        for (unsigned i = 0; i < count; i++) {
            const uint8_t *header = wide.ipv4_headers[i];
            assert_true(!header ||
                        (hg_plain_is_ipv4(header) &&
                         header + HG_IPV4_SIZE + HG_TCP_SIZE <= hg_bytes(frames[i]) + frames[i]->pkt_len));
        }
        for (; found; found &= found - 1) {
            unsigned i = rte_bsf64(found);
            assert_int_equal(wide.homes[i], narrow.homes[i]);
            assert_memory_equal(&wide.all[i], &narrow.all[i], sizeof(struct hg_segment));
        }
        rte_pktmbuf_free_bulk(frames, count);
    }
}

int main(void)
{
    struct harness *harness = harness_create("-s ring:r");
    parser = &harness->snapshot->parser;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_usual_step_does_what_the_rules_do),
        cmocka_unit_test(vectors_read_the_same_segments),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    harness_destroy(harness);
    return failures;
}
