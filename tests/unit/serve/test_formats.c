/* The text of replies, metrics, shell words and CPU lists, and what a reader's command line tells. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "agents/programs.h"
#include "secondary/quoting.h"
#include "secondary/reader_environment.h"
#include "secondary/secondary.h"
#include "serve/prometheus.h"
#include "serve/request.h"

static json_t *random_value(uint64_t *seed, unsigned depth)
{
    static const char *const texts[] = {"", "a", "\"\\\n", "\xc3\xa9", "result"};
    unsigned kind = random_below(seed, depth ? 5 : 2), count = random_below(seed, 4);
    if (kind < 2)
        return kind ? json_string(texts[count]) : json_integer((json_int_t)(random_next(seed) >> 1));
    json_t *value = kind == 2 ? json_array() : json_object();
    while (count--) {
        if (kind == 2)
            json_array_append_new(value, random_value(seed, depth - 1));
        else
            json_object_set_new(value, texts[random_below(seed, 5)], random_value(seed, depth - 1));
    }
    return value;
}

static void a_reply_in_pieces_is_the_result(void **state __attribute__((unused)))
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        json_t *result = random_value(&seed, 3), *copy = json_deep_copy(result);
        bool shared = round % 2;
        struct evbuffer *output = evbuffer_new();
        void *reply = hg_reply_of_result(shared ? json_incref(result) : result);
        while (hg_reply_produce(reply, output))
            continue;
        hg_reply_release(reply);
        size_t length = evbuffer_get_length(output);
        const char *bytes = (char *)evbuffer_pullup(output, -1);
        assert_ptr_equal(memchr(bytes, '\n', length), bytes + length - 1);
        json_t *read = json_loadb(bytes, length, 0, NULL);
        assert_true(json_equal(json_object_get(read, "result"), copy));
        if (shared) {
            assert_true(json_equal(result, copy));
            json_decref(result);
        }
        json_decref(read);
        json_decref(copy);
        evbuffer_free(output);
    }
}

static void any_bytes_make_a_json_string(void **state __attribute__((unused)))
{
    static const char *const rows[][2] = {{"caf\xc3\xa9\n", "caf\xc3\xa9\n"}, {"caf\xe9 x", "caf\\351 x"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        json_t *string = hg_json_text(rows[i][0]);
        assert_string_equal(json_string_value(string), rows[i][1]);
        json_decref(string);
    }
}

static void metrics_keep_names_and_large_counts(void **state __attribute__((unused)))
{
    json_t *ledger =
        json_loads("{\"received\": 9007199254740993, \"lcores\": [{\"id\": 3, \"role\": \"rx\", "
                   "\"busy\": 0.25}], \"inputs\": [{\"name\": \"0\", \"link\": \"down\"}], "
                   "\"groups\": {\"a\\\"b\\\\c\\nd\": {\"dropped\": {\"shed\": 7, \"parked\": 2}}}}",
                   0, NULL);
    struct evbuffer *output = evbuffer_new();
    hg_prometheus_write(ledger, output);
    evbuffer_add(output, "", 1);
    const char *page = (char *)evbuffer_pullup(output, -1);
    static const char *const lines[] = {
        "# TYPE headgate_received_packets_total counter\nheadgate_received_packets_total 9007199254740993\n",
        "\nheadgate_lcore_busy_ratio{lcore=\"3\",role=\"rx\"} 0.25\n",
        "\nheadgate_input_up{input=\"0\"} 0\n",
        "\nheadgate_group_dropped_packets_total{group=\"a\\\"b\\\\c\\nd\",reason=\"shed\"} 7\n",
        " gauge\nheadgate_group_parked_packets{group=\"a\\\"b\\\\c\\nd\"} 2\n#",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        assert_non_null(strstr(page, lines[i]));
    assert_null(strstr(page, "reason=\"parked\""));
    evbuffer_free(output);
    json_decref(ledger);
}

static void shell_words_are_quoted(void **state __attribute__((unused)))
{
    static const char *const rows[][2] = {
        {"/run/a-1.sock", "/run/a-1.sock"}, {"", "''"}, {"a b;$c", "'a b;$c'"}, {"''", "''\\'''\\'''"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char *word = hg_shell_word(rows[i][0]);
        assert_string_equal(word, rows[i][1]);
        free(word);
    }
}

static void cpus_are_listed_in_ranges(void **state __attribute__((unused)))
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (unsigned cpu = 0; cpu < 16; cpu++)
        if (0x8d07 >> cpu & 1)
            CPU_SET(cpu, &cpus);
    char *list = hg_cpu_list(&cpus);
    assert_string_equal(list, "0-2,8,10-11,15");
    free(list);
}

static void cpus_past_the_last_lcore_id_are_spare(void **state __attribute__((unused)))
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (unsigned cpu = 120; cpu < 384; cpu++)
        CPU_SET(cpu, &cpus);
    cpus = hg_spare_cpus(cpus);
    char *list = hg_cpu_list(&cpus);
    assert_string_equal(list, "120-383");
    free(list);
}

/* Counts down to 0. If it started below 0, it fails at -3. */
static int count_down(void *state, json_t **element, struct hg_error *error)
{
    int *left = state;
    if (*left == -3)
        return hg_fail(error, "gone");
    *element = *left ? json_integer((*left)--) : NULL;
    return 0;
}

static void a_stream_is_one_list_in_the_result(void **state __attribute__((unused)))
{
    static const struct {
        int start;
        const char *result, *reply;
    } rows[] = {
        {0, "{}", "{\"result\":{\"n\":[]}}\n"},
        {2, "{\"a\":[7],\"b\":1}", "{\"result\":{\"n\":[2,1],\"a\":[7],\"b\":1}}\n"},
        {-2, "{\"a\":1}", "{\"result\":{\"n\":[-2]},\"error\":\"gone\",\"status\":1}\n"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        int *left = hg_need(malloc(sizeof *left));
        *left = rows[i].start;
        struct evbuffer *output = evbuffer_new();
        struct hg_reply *reply = hg_reply_of_stream(json_loads(rows[i].result, 0, NULL),
                                                    (struct hg_reply_stream){"n", count_down, free, left});
        while (hg_reply_produce(reply, output))
            continue;
        hg_reply_release(reply);
        evbuffer_add(output, "", 1);
        assert_string_equal((const char *)evbuffer_pullup(output, -1), rows[i].reply);
        evbuffer_free(output);
    }
}

static void a_command_line_tells_what_is_read(void **state __attribute__((unused)))
{
    static const struct {
        const char *words[8];
        enum hg_reads reads;
        const char *rings[5];
    } rows[] = {
        {{NULL}, HG_READS_ANYTHING, {NULL}},
        {{"dpdk-testpmd", "-r", "4"}, HG_READS_ANYTHING, {NULL}},
        {{"/usr/bin/dpdk-dumpcap"}, HG_READS_NOTHING, {NULL}},
        {{"suricata", "--dpdk"}, HG_READS_PORTS, {NULL}},
        {{"headgate-count", "-r", "a", "-rb", "--ring=c", "--ri", "d"},
         HG_READS_NAMED_RINGS,
         {"a", "b", "c", "d"}},
        {{"headgate-count", "--", "-r"}, HG_READS_ANYTHING, {NULL}},
        {{"./ipfixprobe", "-i", "dpdk-ring;b=8;r=a;e=-r 2", "--input=dpdk-ring;ring=b", "-i",
          "dpdk-ring;r;c"},
         HG_READS_NAMED_RINGS,
         {"a", "b", "c"}},
        {{"ipfixprobe", "-i", "dpdk;p=0"}, HG_READS_ANYTHING, {NULL}},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct hg_strings command = {0}, expected = {0}, rings = {0};
        for (const char *const *word = rows[i].words; *word; word++)
            hg_strings_add(&command, *word);
        for (const char *const *ring = rows[i].rings; *ring; ring++)
            hg_strings_add(&expected, *ring);
        assert_int_equal(hg_reads_of(&command, hg_reader_programs, &rings), rows[i].reads);
        assert_true(hg_strings_equal(&rings, &expected));
        hg_strings_clear(&command);
        hg_strings_clear(&expected);
        hg_strings_clear(&rings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_in_pieces_is_the_result),
        cmocka_unit_test(any_bytes_make_a_json_string),
        cmocka_unit_test(metrics_keep_names_and_large_counts),
        cmocka_unit_test(shell_words_are_quoted),
        cmocka_unit_test(cpus_are_listed_in_ranges),
        cmocka_unit_test(cpus_past_the_last_lcore_id_are_spare),
        cmocka_unit_test(a_stream_is_one_list_in_the_result),
        cmocka_unit_test(a_command_line_tells_what_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
