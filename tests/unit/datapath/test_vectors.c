/* What runs on wide vectors, or a burst at a time, must give the results of the plain code. */
#include "base/vectors.h"
#include "datapath/passes.h"
#include "flow/digest.h"
#include "harness.h"
#include "unit.h"

static bool cpu_has_vectors;
static uint64_t seed = 1;

static int restore_vectors(void **state)
{
    (void)state;
    hg_wide_vectors = cpu_has_vectors;
    return 0;
}

/* Mostly plain IPv4, with everything that makes a frame just not plain. */
static struct rte_mbuf *random_frame(bool mostly_tunnels)
{
    static const char *const tags[] = {"", "", "vlan:7", "vlan:7 vlan:8"};
    static const unsigned ports[] = {53, 443, 40000, 40000, 4789, 3544, 7777};
    struct frame frame;
    char link[FRAME_TEXT_SIZE];
    snprintf(link, sizeof link, "eth %s", tags[random_below(&seed, RTE_DIM(tags))]);
    if (random_below(&seed, 8) < (mostly_tunnels ? 7 : 1))
        frame_random_wrappers(link, random_below(&seed, 100000), 2, random_below(&seed, 2));
    const char *prefix = random_below(&seed, 3) ? "10.0.0." : "2001:db8::";
    frame_build(&frame, "%s ip:%s%u>%s%u %s:%u>%u data:%u", link, prefix, random_below(&seed, 4), prefix,
                random_below(&seed, 4), random_below(&seed, 2) ? "tcp" : "udp",
                ports[random_below(&seed, RTE_DIM(ports))], ports[random_below(&seed, RTE_DIM(ports))],
                random_below(&seed, 3) * 9);
    if (!random_below(&seed, 2))
        frame.bytes[12 + random_below(&seed, RTE_MIN(frame.length - 12, 64u))] ^=
            (uint8_t)(1u << random_below(&seed, 8));
    if (!random_below(&seed, 8))
        frame.length = RTE_MIN(frame.length, 40 + random_below(&seed, 44));
    return harness_buffer(frame.bytes, frame.length);
}

static struct rte_mbuf *handed[HG_BURST];
static unsigned handed_to[HG_BURST], handed_count;

static void record_handover(void *context __rte_unused, unsigned owner, struct rte_mbuf *frames[],
                            unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        handed[handed_count] = frames[i];
        handed_to[handed_count++] = owner;
    }
}

static void assert_same_tuple(const struct hg_tuple *a, const struct hg_tuple *b)
{
    assert_memory_equal(a, b, sizeof *a);
}

/* Checks a frame against the full parser and the scalar hashes. */
static void check_frame(struct hg_worker *worker, size_t i)
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_steering *steering = worker->conf.steering;
    const struct rte_mbuf *frame = burst->frames[i];
    struct hg_packet packet;
    struct hg_tuple flow;
    hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &packet);
    bool is_plain = hg_parse_plain(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &flow);
    assert_int_equal(burst->plain >> i & 1, is_plain);
    if (burst->untagged & hg_bit(i))
        assert_true(is_plain && !hg_plain_has_tags(hg_bytes(frame)));
    if (burst->with_control & hg_bit(i))
        assert_true(packet.flow.tcp_flags & HG_TCP_CONTROL);
    if (is_plain)
        assert_int_equal(hg_plain_has_payload(&flow), (packet.traits & HG_PAYLOAD) != 0);
    if (is_plain && (burst->measured & hg_bit(i)))
        assert_int_equal(burst->with_payload >> i & 1, hg_plain_has_payload(&flow));

    unsigned owner =
        steering->workers[hg_steering_bucket(steering, packet.flow.addresses, packet.flow.width)];
    assert_int_equal(burst->owned >> i & 1, owner == 0);
    if (owner != 0) {
        unsigned at = 0;
        while (at < handed_count && handed[at] != frame)
            at++;
        assert_true(at < handed_count && handed_to[at] == owner);
        return;
    }
    struct hg_signature signature = hg_sign(&worker->conf.secret, &packet.flow);
    assert_same_tuple(&burst->flows[i], &packet.flow);
    if (!is_plain) {
        assert_same_tuple(&burst->trusted[i], &packet.trusted);
        assert_int_equal(burst->traits[i], packet.traits | HG_NOT_PLAIN);
    }
    assert_int_equal(burst->uncached >> i & 1, (packet.traits & HG_UNCACHED) != 0);
    assert_int_equal(burst->signatures[i], signature.value);
    assert_int_equal(burst->directions[i], signature.direction);
    assert_ptr_equal(burst->entries[i], hg_flow_home(worker->flows.table, signature.value));
    if (is_plain)
        assert_int_equal(hg_fingerprint(&worker->conf.secret, hg_bytes(frame), &packet),
                         hg_fingerprint_plain(&worker->conf.secret, &flow, hg_bytes(frame) + frame->pkt_len));
}

/* Fragments and loops would leave the burst in other ways. */
static bool stays_in_burst(const struct hg_worker *worker, const struct rte_mbuf *frame)
{
    struct hg_packet packet;
    hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &packet);
    return !packet.fragment_count && !(packet.traits & HG_LOOPED);
}

static void the_first_pass_agrees_with_the_full_parser(void **state)
{
    hg_wide_vectors = *(const bool *)*state;
    if (hg_wide_vectors && !cpu_has_vectors)
        skip();
    struct harness *harness =
        harness_create("-s ring:r --flows 3000 --tunnel-port vxlan=7777 --shunt-after 9");
    struct hg_worker *worker = &harness->worker;
    struct hg_steering steering;
    hg_steering_init(&steering, (struct hg_rss_spread){1, HG_STEERING_BUCKETS}, 1, 0, 3);
    worker->conf.steering = &steering;
    worker->conf.hand_over = record_handover;
    for (unsigned round = 0; round < 600; round++) {
        struct rte_mbuf *frames[HG_BURST];
        unsigned count = round % 2 ? HG_BURST : 1 + random_below(&seed, HG_BURST);
        for (unsigned i = 0; i < count; i++)
            while (!stays_in_burst(worker, frames[i] = random_frame(round % 4 == 1)))
                rte_pktmbuf_free(frames[i]);
        handed_count = 0;
        worker->expects_tunnels = round % 3 == 0;
        hg_parse_and_steer(worker, frames, count, true);
        for (size_t i = 0; i < count; i++)
            check_frame(worker, i);
        assert_int_equal(handed_count + hg_count_frames(worker->burst.owned), count);
        rte_pktmbuf_free_bulk(frames, count);
    }
    harness_destroy(harness);
}

static void a_burst_is_placed_as_its_connections_are_one_by_one(void **state)
{
    hg_wide_vectors = *(const bool *)*state;
    if (hg_wide_vectors && !cpu_has_vectors)
        skip();
    static const uint8_t widths[] = {HG_IPV4, HG_IPV4, HG_IPV4, HG_IPV6, HG_MAC};
    const struct hg_home home = {0};
    for (unsigned round = 0; round < 500; round++) {
        struct hg_rendezvous rendezvous = {0};
        for (unsigned sensor = 0; sensor <= round % 20; sensor++)
            hg_rendezvous_add(&rendezvous, (uint8_t)sensor, (char[]){(char)('a' + sensor), 0},
                              round % 3 ? 1 : 1 + sensor % 2, 0);
        uint64_t addresses[HG_BURST][4], hashes[HG_BURST];
        struct hg_tuple tuples[HG_BURST];
        const struct hg_tuple *flows[HG_BURST];
        uint8_t sensors[HG_BURST];
        for (size_t i = 0; i < HG_BURST; i++) {
            for (size_t word = 0; word < 4; word++)
                addresses[i][word] = random_next(&seed);
            tuples[i] = (struct hg_tuple){(const uint8_t *)addresses[i],
                                          (uint32_t)random_next(&seed),
                                          (uint8_t)random_next(&seed),
                                          widths[random_below(&seed, round % 2 ? RTE_DIM(widths) : 1)],
                                          0,
                                          true};
            flows[i] = &tuples[i];
        }
        size_t count = 1 + random_below(&seed, HG_BURST);
        enum hg_key key = round % HG_KEY_COUNT;
        hg_key_hash_burst(key, flows, &home, hashes, count);
        hg_rendezvous_pick_burst(&rendezvous, hashes, sensors, count);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(hashes[i], hg_key_hash(key, flows[i], NULL, &home));
            assert_int_equal(sensors[i], hg_rendezvous_pick(&rendezvous, hashes[i]));
        }
    }
}

static void a_digest_depends_on_every_byte_and_on_no_other(void **state)
{
    hg_wide_vectors = *(const bool *)*state;
    if (hg_wide_vectors && !cpu_has_vectors)
        skip();
    static const size_t sizes[] = {1, 63, 64, 65, 1480, 2048, 2049, 4200};
    static uint8_t bytes[4300];
    for (const size_t *size = sizes; size < sizes + RTE_DIM(sizes); size++) {
        uint64_t digest = hg_digest(bytes, *size, HG_GOLDEN);
        assert_int_not_equal(hg_digest(bytes, *size - 1, HG_GOLDEN), digest);
        assert_int_not_equal(hg_digest(bytes, *size, HG_GOLDEN + 1), digest);
        for (size_t at = 0; at < *size + 64; at++) {
            bytes[at] = (uint8_t)(1u << at % 7);
            assert_int_equal(hg_digest(bytes, *size, HG_GOLDEN) != digest, at < *size);
            bytes[at] = 0;
        }
    }
}

#define BOTH_WAYS(name)                                                                                      \
    {#name " on wide vectors", name, .teardown_func = restore_vectors, .initial_state = &(bool){true}},      \
    {                                                                                                        \
#name " without them", name, .teardown_func = restore_vectors, .initial_state = &(bool)              \
        {                                                                                                    \
            false                                                                                            \
        }                                                                                                    \
    }

int main(void)
{
    cpu_has_vectors = hg_wide_vectors;
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(the_first_pass_agrees_with_the_full_parser),
        BOTH_WAYS(a_burst_is_placed_as_its_connections_are_one_by_one),
        BOTH_WAYS(a_digest_depends_on_every_byte_and_on_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
