#include <rte_thash.h>
#include <sys/resource.h>

#include "filter/fixture.h"
#include "filter/model.h"
#include "harness.h"
#include "unit.h"

#define FOUR_SENSORS "-s ring:r,count=4"

static struct frame frame;

/* Returns the sensor of the first group, or -1 if nothing was delivered. */
static int feed(struct harness *harness)
{
    uint64_t before = harness_delivered(harness);
    harness_feed(harness, frame.bytes, frame.length);
    return harness_delivered(harness) > before ? harness->last_sensors[0] : -1;
}

static void every_truncation_of_every_stack_is_delivered(void **state)
{
    (void)state;
    struct harness *harness =
        harness_create(FOUR_SENSORS " --key flow --decap --strip-vlan --shunt-after 1000000");
    uint64_t fed = 0;
    for (unsigned seed = 0; seed < 300; seed++) {
        char wrappers[FRAME_TEXT_SIZE];
        frame_random_wrappers(wrappers, seed, 4, seed % 2);
        frame_build(&frame, "%s ip:10.0.0.1>10.0.0.2 %s data:8", wrappers, seed % 3 ? "tcp:1>2" : "frag:8+");
        for (uint32_t length = 0; length <= frame.length; length++, fed++)
            harness_feed(harness, frame.bytes, length);
    }
    hg_worker_release_all(&harness->worker);
    assert_int_equal(harness_delivered(harness), fed);
    harness_destroy(harness);
    assert_int_equal(harness_buffers_in_use(), 0);
}

static void dedup_starts_and_changes_its_window_without_new_address_space(void **state)
{
    (void)state;
    struct harness *harness = harness_create(FOUR_SENSORS);
    frame_build(&frame, "eth ip:10.0.0.1>10.0.0.2 tcp:1>2 data:8");
    harness_feed(harness, frame.bytes, frame.length);
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_AS, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max}), 0);
    const uint64_t windows[] = {1000, 10000000000, 1000000000};
    for (size_t i = 0; i < RTE_DIM(windows); i++) {
        harness->snapshot->dedup_window = windows[i];
        for (unsigned copy = 0; copy < 2; copy++)
            harness_feed(harness, frame.bytes, frame.length);
    }
    assert_int_equal(setrlimit(RLIMIT_AS, &usual), 0);
    assert_int_equal(harness->stats.dropped[HG_DROP_DUPLICATE], RTE_DIM(windows));
    harness_destroy(harness);
}

enum { RULES = 40, AIMED = 150 };

struct rule_set {
    struct model_rule rules[RULES];
};

static void write_rules(struct model *model, unsigned words, struct rule_set *set, const char *path)
{
    FILE *file = fopen(path, "w");
    for (unsigned i = 0; i < RULES; i++)
        model_make_rule(model, words, &set->rules[i], file);
    fclose(file);
}

/* The same connection each time, with other tags, MACs, length and direction. */
static void build_variant(struct model *model, const struct model_packet *base,
                          const struct model_packet *outer)
{
    const struct hg_tuple *tuple = &base->packet.trusted;
    unsigned way = random_below(&model->random, 2), ports = rte_be_to_cpu_32(tuple->ports);
    char ends[2][HG_PREFIX_TEXT_SIZE], tags[32] = "";
    for (unsigned i = 0; i < 2; i++) {
        struct hg_prefix address = hg_prefix_of(tuple->addresses + (size_t)i * tuple->width, tuple->width);
        hg_prefix_format(&address, ends[i ^ way]);
    }
    if (outer->packet.vlan_count)
        snprintf(tags, sizeof tags, "vlan:%u", outer->packet.vlans[0]);
    frame_build(&frame, "eth %s ip:%s>%s %s:%u>%u data:%u", tags, ends[0], ends[1],
                tuple->protocol == IPPROTO_TCP ? "tcp" : "udp", way ? ports & 0xffff : ports >> 16,
                way ? ports >> 16 : ports & 0xffff, 20 + outer->length % 1400);
    memcpy(frame.bytes, outer->macs, sizeof outer->macs);
}

/* Counts the hit that a plain reading gives, and returns whether the frame passes. */
static bool match_with_model(const struct model *model, const struct rule_set *set,
                             const struct harness *harness, uint64_t hits[RULES + 1])
{
    struct model_packet packet = {.length = frame.length};
    hg_parse(&harness->snapshot->parser, frame.bytes, frame.length, &packet.packet);
    unsigned first = 0;
    while (first < RULES && !model_matches(model, &set->rules[first], &packet))
        first++;
    hits[first]++;
    return first == RULES || !set->rules[first].drops;
}

static void check_hits(struct model *model, struct harness *harness, const struct rule_set sets[2],
                       const struct model_packet connections[AIMED])
{
    uint64_t hits[2][RULES + 1] = {0};
    unsigned checked = 0;
    for (unsigned i = 0; i < 8 * AIMED; i++) {
        const struct model_packet *base = &connections[random_below(&model->random, AIMED)];
        if (base->packet.trusted.width != HG_IPV4 && base->packet.trusted.width != HG_IPV6)
            continue;
        build_variant(model, base, i % 2 ? base : &connections[random_below(&model->random, AIMED)]);
        bool passes = match_with_model(model, &sets[0], harness, hits[0]) &&
                      match_with_model(model, &sets[1], harness, hits[1]);
        assert_int_equal(feed(harness) >= 0, passes);
        checked++;
    }
    assert_true(checked >= 4 * AIMED);
    for (unsigned set = 0; set < 2; set++)
        assert_memory_equal(harness->policy->sets[set].hits, hits[set], sizeof hits[set]);
}

static void verdicts_cached_or_not_are_the_first_match_of_the_present_rules(void **state)
{
    (void)state;
    static struct rule_set sets[2];
    static struct model_packet connections[AIMED];
    const unsigned all = (1u << WORD_COUNT) - 1, of_tuples = (1u << VLAN) - 1;
    write_text("yaml", "home: 10.0.0.0/8\nrules: top\ngroups: {g: {rules: own, sensors: ['ring:r']}}\n");

    for (unsigned seed = 0; seed < 8; seed++) {
        struct model model;
        model_start(&model, seed, 2 + seed % 3);
        struct harness *harness = NULL;
        for (unsigned reloads = 0; reloads < 3; reloads++) {
            write_rules(&model, (seed + reloads) % 2 ? all : of_tuples, &sets[0], "top");
            write_rules(&model, seed / 2 % 2 ? all : of_tuples, &sets[1], "own");
            for (unsigned i = reloads; i < AIMED; i += 1 + reloads)
                model_make_packet(&model, &sets[i % 2].rules[i % RULES], &connections[i]);
            if (harness)
                harness_reload(harness);
            else /* a table of 16 caches next to nothing */
                harness = harness_create(seed < 6 ? "-c yaml --flows 1000" : "-c yaml --flows 16");
            check_hits(&model, harness, sets, connections);
        }
        harness_destroy(harness);
    }
}

/* Returns the sensor, and fails the test if the frame is not delivered. */
static int deliver(struct harness *harness)
{
    int sensor = feed(harness);
    assert_true(sensor >= 0);
    return sensor;
}

static int feed_connection(struct harness *harness, unsigned number, unsigned port)
{
    frame_build(&frame, "eth:%u>2 ip:10.0.%u.%u>10.9.9.9 tcp:%u>80 data:9", number % 200 + 3, number >> 8,
                number & 255, port);
    return deliver(harness);
}

static void only_a_failure_moves_a_live_connection(void **state)
{
    enum { CONNECTIONS = 400 };
    struct harness *harness = harness_create(*state);
    int first[CONNECTIONS], second[CONNECTIONS];
    harness->states[3].removed = true;
    harness_reload(harness);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        first[i] = feed_connection(harness, i, 1000);

    harness->states[3].removed = false;
    harness->states[0].draining = harness->states[1].down = true;
    harness_reload(harness);
    unsigned new_connections[4] = {0};
    for (unsigned i = 0; i < CONNECTIONS; i++) {
        second[i] = feed_connection(harness, i, 1000);
        assert_true(first[i] == 1 ? second[i] >= 2 : second[i] == first[i]);
        new_connections[feed_connection(harness, i, 2000)]++;
    }
    assert_int_equal(new_connections[0] + new_connections[1], 0);
    assert_true(new_connections[2] > CONNECTIONS / 8 && new_connections[3] > CONNECTIONS / 8);

    harness->states[0].draining = harness->states[1].down = false;
    harness_reload(harness);
    for (unsigned i = 0; i < CONNECTIONS; i++)
        assert_int_equal(feed_connection(harness, i, 1000), second[i]);
    harness_destroy(harness);
}

static void a_crowded_table_never_splits_a_balanced_connection(void **state)
{
    (void)state;
    struct harness *harness = harness_create(FOUR_SENSORS " --placement balanced --key flow --flows 50");
    int first[300];
    for (unsigned i = 0; i < 300; i++) {
        first[i] = feed_connection(harness, i, 1000);
        assert_int_equal(feed_connection(harness, i, 1000), first[i]);
    }
    for (unsigned i = 0; i < 300; i++)
        assert_int_equal(feed_connection(harness, i, 1000), first[i]);
    harness_destroy(harness);
}

static int feed_text(struct harness *harness, const char *text)
{
    frame_build(&frame, "eth %s", text);
    return feed(harness);
}

static int deliver_text(struct harness *harness, const char *text)
{
    frame_build(&frame, "eth %s", text);
    return deliver(harness);
}

#define HOSTS "ip:10.0.0.1>198.51.100.1 "
#define HOSTS6 "ip:2001:db8::1>2001:db8::2 "
#define BACK "ip:198.51.100.1>10.0.0.1 "
#define OUTSIDER "ip:203.0.113.1>10.0.0.9 gre "

static void a_fragment_whose_first_is_late_is_dropped_only_for_what_it_shows(void **state)
{
    (void)state;
    static const struct {
        const char *rules, *earlier[2], *fragment;
        bool passes;
    } rows[] = {
        {"drop host 10.0.0.1", {0}, HOSTS "frag:16 proto:6 data:8", false},
        {"drop proto udp", {0}, HOSTS "frag:16 proto:17 data:8", false},
        {"drop proto udp", {0}, HOSTS6 "frag:16 proto:17 data:8", true},
        {"pass port 80\ndrop", {0}, HOSTS "frag:16 proto:6 data:8", true},
        {"drop host 10.0.0.1\npass port 80\ndrop", {0}, HOSTS "frag:16 proto:6 data:8", false},
        {"drop port 9",
         {HOSTS "frag:0+ udp:1>9 data:8", HOSTS "frag:16 proto:17 data:8"},
         HOSTS "frag:16 proto:17 data:8",
         true},
    };
    for (size_t i = 0; i < RTE_DIM(rows); i++) {
        write_text("rules", rows[i].rules);
        struct harness *harness = harness_create(FOUR_SENSORS " --flows 100 --rules rules");
        for (size_t j = 0; j < 2 && rows[i].earlier[j]; j++)
            assert_int_equal(feed_text(harness, rows[i].earlier[j]), -1);
        assert_int_equal(feed_text(harness, rows[i].fragment), -1);
        hg_worker_advance(&harness->worker, HG_FRAGMENT_WAIT + 1);
        assert_int_equal(harness_delivered(harness), rows[i].passes);
        harness_destroy(harness);
    }
}

static void a_decoy_first_fragment_gets_no_other_shunted(void **state)
{
    (void)state;
    struct harness *harness = harness_create(FOUR_SENSORS " --flows 100 --shunt-after 1");
    feed_text(harness, HOSTS "udp:1>9 data:8");
    feed_text(harness, HOSTS "udp:1>9 data:8");
    assert_int_not_equal(feed_text(harness, HOSTS "frag:0+ udp:2>53 data:8"), -1);
    assert_int_equal(feed_text(harness, HOSTS "frag:0+ udp:1>9 data:8"), -1);
    assert_int_not_equal(feed_text(harness, HOSTS "frag:16 proto:17 data:8"), -1);
    harness_destroy(harness);
}

static void a_forged_close_and_syn_move_no_connection(void **state)
{
    (void)state;
    struct harness *harness = harness_create(FOUR_SENSORS " --flows 100 --key flow --placement balanced");
    int sensor = deliver_text(harness, HOSTS "tcp:1>80");
    deliver_text(harness, HOSTS "tcp:1>80,1");
    deliver_text(harness, BACK "tcp:80>1,1");
    assert_int_equal(deliver_text(harness, HOSTS "tcp:1>80,2"), sensor);

    harness->states[sensor].draining = true;
    harness_reload(harness);
    deliver_text(harness, OUTSIDER HOSTS "tcp:1>80,1");
    deliver_text(harness, OUTSIDER BACK "tcp:80>1,1");
    assert_int_equal(deliver_text(harness, OUTSIDER HOSTS "tcp:1>80,2"), sensor);

    deliver_text(harness, HOSTS "tcp:1>80,1");
    deliver_text(harness, BACK "tcp:80>1,1");
    assert_int_not_equal(deliver_text(harness, HOSTS "tcp:1>80,2"), sensor);
    harness_destroy(harness);
}

static void the_owner_is_the_queue_that_symmetric_rss_picks(void **state)
{
    (void)state;
    struct hg_steering steering;
    _Alignas(uint32_t) uint8_t key[HG_LONGEST_RSS_KEY];
    hg_steering_init(&steering, (struct hg_rss_spread){1, HG_STEERING_BUCKETS}, 1, 0, 1);
    hg_symmetric_rss_key(key);
    bool used[HG_STEERING_BUCKETS] = {0};
    for (uint64_t i = 0, seed = 1; i < 4000; i++) {
        uint32_t words[8], wire[8];
        unsigned width = i % 2 ? HG_IPV4 : HG_IPV6;
        for (unsigned word = 0; word < 8; word++)
            wire[word] = rte_cpu_to_be_32(words[word] = (uint32_t)random_next(&seed));
        unsigned bucket = hg_steering_bucket(&steering, (const uint8_t *)wire, width);
        assert_int_equal(bucket, rte_softrss(words, width / 2, key) % HG_STEERING_BUCKETS);
        used[bucket] = true;
    }
    assert_null(memchr(used, false, sizeof used));
}

#define STICKY(options)                                                                                      \
    {                                                                                                        \
        "only a failure moves a live connection: " options, only_a_failure_moves_a_live_connection,          \
            .initial_state = FOUR_SENSORS " --flows 5000 " options                                           \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_of_every_stack_is_delivered),
        cmocka_unit_test(verdicts_cached_or_not_are_the_first_match_of_the_present_rules),
        STICKY("--key pair"),
        STICKY("--key mac"),
        STICKY("--key pair --placement balanced"),
        STICKY("--key flow --placement balanced"),
        cmocka_unit_test(a_crowded_table_never_splits_a_balanced_connection),
        cmocka_unit_test(a_fragment_whose_first_is_late_is_dropped_only_for_what_it_shows),
        cmocka_unit_test(dedup_starts_and_changes_its_window_without_new_address_space),
        cmocka_unit_test(a_decoy_first_fragment_gets_no_other_shunted),
        cmocka_unit_test(a_forged_close_and_syn_move_no_connection),
        cmocka_unit_test(the_owner_is_the_queue_that_symmetric_rss_picks),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
