/* Compiled rules against a plain first-match reading. */
#include <stdlib.h>

#include <rte_log.h>
#include <rte_malloc.h>

#include "base/vectors.h"
#include "eal/eal.h"
#include "filter/heap.h"
#include "filter/set.h"
#include "fixture.h"
#include "model.h"
#include "packet/parse.h"
#include "unit.h"

#define ALL_WORDS ((1u << WORD_COUNT) - 1)
#define MOSTLY_LISTS (1u << WORD_COUNT)

struct trial {
    struct model model;
    struct model_rule *written;
    unsigned count;
    struct hg_rules *rules;
    unsigned matched; /* packets that some rule matched */
};

static struct hg_rules *compiled(struct hg_rules *rules, struct hg_error *error)
{
    if (!rules || hg_rules_compile(rules, SOCKET_ID_ANY, error))
        fail_msg("%s", error->text);
    return rules;
}

/* Broad rules would hide all that follow them, so most are thrown away. */
static bool is_broad(struct model *model, const struct model_rule *rule, unsigned tries)
{
    struct model_packet packet;
    while (tries--) {
        model_make_packet(model, &(struct model_rule){0}, &packet);
        if (model_matches(model, rule, &packet))
            return true;
    }
    return false;
}

static struct trial start_trial(uint64_t seed, unsigned count, unsigned spread, unsigned words)
{
    struct trial trial = {.written = calloc(count, sizeof *trial.written), .count = count};
    model_start(&trial.model, seed, spread);
    trial.model.prefers_lists = words & MOSTLY_LISTS;
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    for (unsigned i = 0; i < count;) {
        long start = ftell(file);
        model_make_rule(&trial.model, words, &trial.written[i], file);
        if (is_broad(&trial.model, &trial.written[i], RTE_MIN((count - i) / 8, 16u)))
            assert_int_equal(fseek(file, start, SEEK_SET), 0);
        else
            i++;
    }
    assert_int_equal(fclose(file), 0);
    write_bytes("rules", text, size);
    free(text);
    struct hg_error error;
    trial.rules = compiled(read_file("rules", &error), &error);
    return trial;
}

static uint32_t first_match(const struct trial *trial, const struct model_packet *packet, bool with_frames)
{
    for (unsigned i = 0; i < trial->count; i++) {
        const struct model_rule *rule = &trial->written[i];
        if (model_matches(&trial->model, rule, packet) && (with_frames || !model_needs_frame(rule)))
            return 2 * i + rule->drops;
    }
    return 2 * trial->count;
}

static void check_burst(struct trial *trial, unsigned count)
{
    static struct model_packet packets[HG_RULES_BURST];
    const struct hg_tuple *tuples[HG_RULES_BURST] = {0};
    struct hg_frame frames[HG_RULES_BURST];
    uint32_t verdicts[HG_RULES_BURST];
    for (unsigned i = 0; i < count; i++) {
        model_make_packet(&trial->model, &trial->written[random_below(&trial->model.random, trial->count)],
                          &packets[i]);
        tuples[i] = &packets[i].packet.trusted;
        frames[i] =
            (struct hg_frame){packets[i].macs, sizeof packets[i].macs, packets[i].length, &packets[i].packet};
    }
    hg_rules_match_tuples(trial->rules, tuples, verdicts, count);
    for (unsigned i = 0; i < count; i++)
        assert_int_equal(verdicts[i], first_match(trial, &packets[i], false));
    if (hg_rules_need_frames(trial->rules))
        hg_rules_match_frames(trial->rules, frames, verdicts, count);
    for (unsigned i = 0; i < count; i++) {
        assert_int_equal(verdicts[i], first_match(trial, &packets[i], true));
        trial->matched += hg_verdict_rule(verdicts[i]) < trial->count;
    }
}

static void finish_trial(struct trial *trial, unsigned bursts)
{
    check_burst(trial, HG_RULES_BURST);
    while (bursts--)
        check_burst(trial, 1 + random_below(&trial->model.random, HG_RULES_BURST));
    /* Agreeing with the model would prove little if no packet matched any rule. */
    assert_true(trial->matched > 0);
    hg_rules_free(trial->rules);
    free(trial->written);
}

static void test_small_sets_of_every_kind(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 60; seed++) {
        struct trial trial = start_trial(seed, 1 + seed, 2 + seed % 5, ALL_WORDS);
        finish_trial(&trial, 8);
    }
}

static void test_a_set_of_several_contexts_beside_an_older_one(void **state)
{
    (void)state;
    struct trial old = start_trial(100, 1000, 100, ALL_WORDS);
    struct trial trial = start_trial(101, 16000, 200, (1u << VLAN) - 1);
    assert_true(trial.rules->tables[false][HG_FAMILY_IPV6].context_count > 1);
    finish_trial(&old, 8);
    finish_trial(&trial, 30);
}

static void test_slots_that_overflow(void **state)
{
    (void)state;
    struct trial trial = start_trial(200, 3000, 3, 1u << SPORT | 1u << DPORT | 1u << VLAN);
    const struct hg_rule_table *table = &trial.rules->tables[false][HG_FAMILY_IPV4];
    assert_true(table->overflow_count > 0 &&
                table->overflow[table->overflow_count - 1].slot < HG_FIRST_SHAPE_SLOT);
    finish_trial(&trial, 30);
}

static void test_many_rules_of_one_list_share_a_table(void **state)
{
    (void)state;
    for (unsigned seed = 400; seed < 403; seed++) {
        struct trial trial = start_trial(seed, 1500, 100, ((1u << BPF) - 1) | MOSTLY_LISTS);
        unsigned with_tables[2] = {0};
        for (size_t i = 0; i < trial.rules->list_group_count; i++) {
            const struct hg_list_group *group = &trial.rules->list_groups[i];
            assert_true(group->tables || group->rule_count <= 8);
            with_tables[group->for_frames] += group->tables != NULL;
        }
        assert_true(with_tables[false] && with_tables[true]);
        finish_trial(&trial, 30);
    }
}

/* 02:00:00:00:00:07 to 02:00:00:00:00:01 on VLANs 30 and 0, UDP from 10.1.2.3:5353 to 192.0.2.9:53. */
static const uint8_t query[] = "\2\0\0\0\0\1\2\0\0\0\0\7\x88\xa8\0\36\x81\0\0\0\x08\0"
                               "\x45\0\0\34\0\0\0\0\100\21\0\0\12\1\2\3\xc0\0\2\11\x14\xe9\0\65\0\10\0";

static uint32_t verdict_for(const char *text, const uint8_t frame[sizeof query])
{
    struct hg_error error;
    struct hg_rules *rules = compiled(read_text(text, &error), &error);
    struct hg_packet packet;
    hg_parse(&(struct hg_parser){.ethertype = 0xf1f0}, frame, sizeof query, &packet);
    uint32_t verdict;
    hg_rules_match_tuples(rules, (const struct hg_tuple *[]){&packet.trusted}, &verdict, 1);
    if (hg_rules_need_frames(rules))
        hg_rules_match_frames(rules, &(struct hg_frame){frame, sizeof query, sizeof query, &packet}, &verdict,
                              1);
    hg_rules_free(rules);
    return verdict;
}

static void test_rules_on_a_parsed_frame(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint32_t verdict;
    } rows[] = {
        {"", 0},
        {"drop", 1},
        {"pass port 80\npass port 53\ndrop", 2},
        {"pass port 80\ndrop from any to any\npass port 53", 3},
        {"DROP VLAN 30 PROTO UDP", 1},
        {"drop vlan 0 ethertype 0x0800", 1},
        {"drop vlan 31", 2},
        {"drop from 02-00-00-00-00-07 to 192.0.2.0/24", 1},
        {"drop to 02:00:00:00:00:07", 2},
        {"drop from 10.0.0.0/8 host 10.1.0.0/16 between 192.0.2.9 and 10.1.2.0/24 dport 50:60 port 53", 1},
        {"drop from 10.2.0.0/16 host 10.0.0.0/8", 2},
        {"drop BPF 'VLAN and VLAN and UDP' # it's", 1},
        {"drop bpf \"udp\"", 1},
        {"drop bpf \"udp and not vlan\"", 2},
        {"@ 10.1.2.200/24 0.0.0.0/0 0:65535 53 :53 17/0xff", 1},
        {"@0000:0000:0000:0000:0000:0000:0000:0000/0 ::/0 0 : 65535 0 : 65535 0/0", 2},
        {"drop from list wide", 2},
        {"pass port 1\npass from list wide", 2},
        {"drop to list wide port 53", 1},
        {"drop to list cut", 2},
        {"pass to list cut", 0},
        {"drop to list quarter", 1},
    };
    write_text("cut", "198.51.100.0/2");
    write_text("quarter", "192.0.0.0/2\n");
    write_text("wide", "\xef\xbb\xbf; Spamhaus\r\n10.0.0.0/8\r\n# FireHOL\r\n192.0.2.77/24;masked");
    for (size_t i = 0; i < RTE_DIM(rows); i++)
        if (verdict_for(rows[i].text, query) != rows[i].verdict)
            fail_msg("\"%s\" gave %u", rows[i].text, verdict_for(rows[i].text, query));
}

static void test_a_frame_that_is_not_ip_has_no_protocol(void **state)
{
    (void)state;
    uint8_t arp[sizeof query];
    memcpy(arp, query, sizeof query);
    arp[21] = 0x06;
    assert_int_equal(verdict_for("drop proto 0\ndrop vlan 30 proto 0\ndrop ethertype 0x0806", arp), 5);
}

static size_t heap_free(void)
{
    struct rte_malloc_socket_stats stats;
    assert_int_equal(rte_malloc_get_socket_stats(0, &stats), 0);
    return stats.heap_freesz_bytes;
}

static void test_a_full_heap_is_refused_without_a_leak(void **state)
{
    (void)state;
    struct trial trial = start_trial(300, 300, 50, ALL_WORDS);
    hg_rules_free_tables(trial.rules);
    size_t before = heap_free();
    FILE *log = tmpfile();
    rte_log_set_global_level(RTE_LOG_ERR);
    rte_openlog_stream(log);
    /* rte_acl keeps a list of its contexts in DPDK's own heap. This leaves room for the first two. */
    struct hg_error error;
    void *rest = rte_malloc(NULL, before - 640, 0);
    assert_non_null(rest);
    assert_int_equal(hg_rules_compile(trial.rules, SOCKET_ID_ANY, &error), -1);
    assert_non_null(strstr(error.text, "do not fit in the memory at hand"));
    rte_free(rest);
    assert_int_equal(heap_free(), before);
    assert_int_equal(hg_rule_heap_used(), 0);
    rte_openlog_stream(NULL);
    assert_int_equal(ftell(log), 0); /* the refusal is the only message */
    assert_int_equal(fclose(log), 0);

    compiled(trial.rules, &error);
    assert_true(before - heap_free() < 4096 && hg_rule_heap_used() > 100000);
    finish_trial(&trial, 1);
    assert_int_equal(heap_free(), before);
    assert_int_equal(hg_rule_heap_used(), 0);
}

static void test_small_sets_without_wide_vectors(void **state)
{
    bool cpu_has_vectors = hg_wide_vectors;
    hg_wide_vectors = false;
    test_small_sets_of_every_kind(state);
    hg_wide_vectors = cpu_has_vectors;
}

int main(void)
{
    struct hg_error error;
    if (hg_eal_start_private(64 << 20, &error))
        return hg_error_report(&error);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_full_heap_is_refused_without_a_leak),
        cmocka_unit_test(test_rules_on_a_parsed_frame),
        cmocka_unit_test(test_a_frame_that_is_not_ip_has_no_protocol),
        cmocka_unit_test(test_small_sets_of_every_kind),
        cmocka_unit_test(test_a_set_of_several_contexts_beside_an_older_one),
        cmocka_unit_test(test_small_sets_without_wide_vectors),
        cmocka_unit_test(test_slots_that_overflow),
        cmocka_unit_test(test_many_rules_of_one_list_share_a_table),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
