/* What headgatectl reads from its command line, and what it makes of a ledger. */
#include "unit.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/figure.h"
#include "ctl/sample.h"
#include "ctl/table.h"
#include "ctl/views.h"
#include "serve/connection.h"

static void connections_are_read(void **state __attribute__((unused)))
{
    static const struct {
        char *words[4];
        const char *request; /* NULL if refused */
    } rows[] = {
        {{"10.0.0.1:1", "10.0.0.2", "UDP"},
         "{\"source\":\"10.0.0.1\",\"source_port\":1,\"destination\":\"10.0.0.2\",\"protocol\":17}"},
        {{"2001:DB8::1:80", "[::2]:80"},
         "{\"source\":\"2001:db8::1:80\",\"destination\":\"::2\",\"destination_port\":80}"},
        {{"[::1]", "::"}, "{\"source\":\"::1\",\"destination\":\"::\"}"},
        {{"10.0.0.1", "::1"}, NULL},
        {{"10.0.0.0/8", "10.0.0.2"}, NULL},
        {{"10.0.0.1:65536", "10.0.0.2"}, NULL},
        {{"10.0.0.1:", "10.0.0.2"}, NULL},
        {{"[::1]80", "::2"}, NULL},
        {{"[::1", "::2"}, NULL},
        {{"", ""}, NULL},
        {{"02:00:00:00:00:01", "02:00:00:00:00:02"}, NULL},
        {{"10.0.0.1", "10.0.0.2", "tpc"}, NULL},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct hg_error error = {HG_DONE, ""};
        json_t *request = hg_connection_parse(rows[i].words, &error);
        char *text = json_dumps(request, JSON_COMPACT);
        assert_string_equal(text ? text : "", rows[i].request ? rows[i].request : "");
        assert_int_equal(error.status, rows[i].request ? HG_DONE : HG_BAD_USAGE);
        free(text);
        json_decref(request);
    }
}

static json_t *ledger_with(int shed, int lost, const char *state)
{
    return json_pack("{si si s{si} s{s{s{sisi}}} s[{ss ss ss si s{sisi}}]}", "received", 5000, "missed", 0,
                     "dropped", "rule", 1000, "groups", "g", "dropped", "shunted", 9, "shed", shed, "sensors",
                     "name", "a\033[2J", "identity", "ring:a", "state", state, "lost", lost, "dropped",
                     "shunted", 9, "shed", shed);
}

static void assert_status(json_t *earlier, json_t *later, const char *expected)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    hg_sample_extend(earlier, NULL, 0);
    hg_sample_extend(later, earlier, 0.5);
    hg_view_status(out, later);
    fclose(out);
    if (!strstr(text, expected) || strchr(text, '\033'))
        fail_msg("no '%s' in:\n%s", expected, text);
    free(text);
    json_decref(earlier);
    json_decref(later);
}

/* Two lcores, of which the first has received these frames. */
static json_t *spread_ledger(int received, int on_first, int handed_over, const char *input)
{
    return json_pack("{si si s[o] s[{si}{si}]}", "received", received, "handed_over", handed_over, "inputs",
                     json_loads(input, 0, NULL), "lcores", "received", on_first, "received",
                     received - on_first);
}

static void status_tells_of_a_poor_spread(void **state __attribute__((unused)))
{
    static const char nic[] = "{\"nic_queues\": 2}", one_queue[] = "{\"nic_queues\": 1}",
                      limited[] = "{\"name\": \"n\", \"nic_queues\": 2, \"spread_limit\": \"hashes ports\"}";
    static const struct {
        int received, on_first, handed_over;
        const char *input, *expected;
    } rows[] = {
        {2000, 1000, 400, nic, "received\n\n"},
        {999, 999, 999, nic, "received\n\n"},
        {2000, 2000, 1000, "{}", "received\n\n"},
        {2000, 2000, 0, one_queue, "received\n\n"},
        {2000, 1000, 1000, nic, "50% of the frames change lcores\nLikely cause: the NIC hashes the outer"},
        {2000, 1000, 1000, limited, "50% of the frames change lcores\nLikely cause: n hashes ports\n"},
        {2000, 1900, 0, nic, "gives 95% of the frames to one lcore\nLikely cause: one tunnel"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        json_t *idle = spread_ledger(rows[i].received, rows[i].on_first, rows[i].handed_over, rows[i].input);
        assert_status(json_deep_copy(idle), idle, rows[i].expected);
    }
    /* A long good past does not hide what happens now. */
    assert_status(spread_ledger(1000000, 500000, 0, nic), spread_ledger(1002000, 501000, 1200, nic),
                  "60% of the frames change lcores");
}

static void status_tells_loss_from_intent(void **state __attribute__((unused)))
{
    json_t *hiding = json_pack("{s[{ss sb}{ss}] s[{ss sb}]}", "inputs", "name", "nic", "hides_loss", true,
                               "name", "good", "sensors", "name", "a\033", "hides_loss", true);
    assert_status(json_deep_copy(hiding), hiding,
                  "\nNo loss counted, 0 received\nNot counted here: what is dropped inside nic, a\\033\n\n");
    assert_status(ledger_with(0, 0, "up"), ledger_with(0, 0, "up"), "\nNothing lost, 5,000 received\n\n");
    assert_status(ledger_with(4, 3, "up"), ledger_with(4, 3, "up"), "\nNo loss now, but 7 lost earlier");
    assert_status(ledger_with(4, 0, "up"), ledger_with(604, 400, "up"),
                  "\n!! Losing 2k frames a second: 1,004 lost");
    assert_status(ledger_with(9, 0, "up"), ledger_with(0, 0, "down"),
                  "received\n!! 1 of 1 sensors down: a\\033[2J\n");
}

static void columns_line_up_by_their_width_on_screen(void **state __attribute__((unused)))
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct hg_table table = HG_TABLE("NAME", ">N");
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    hg_table_text(&table, "\xe6\x9d\xb1\xc3\xa9");
    hg_table_count(&table, 1234);
    hg_table_text(&table, "a\nb");
    hg_table_count(&table, 0);
    hg_table_finish(&table, out);
    fclose(out);
    assert_string_equal(text, "NAME      N\n\xe6\x9d\xb1\xc3\xa9   1,234\na\\nb      0\n");
    free(text);
}

static void figures_are_short(void **state __attribute__((unused)))
{
    assert_string_equal(hg_figure_count(INT64_MAX).text, "9,223,372,036,854,775,807");
    assert_string_equal(hg_figure_rate(999.4).text, "999");
    assert_string_equal(hg_figure_rate(999.5).text, "1k");
    assert_string_equal(hg_figure_rate(14880952).text, "14.9M");
    assert_string_equal(hg_figure_seconds(3599).text, "59m59s");
    assert_string_equal(hg_figure_seconds(90000).text, "1d01h");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(connections_are_read),
        cmocka_unit_test(status_tells_loss_from_intent),
        cmocka_unit_test(status_tells_of_a_poor_spread),
        cmocka_unit_test(columns_line_up_by_their_width_on_screen),
        cmocka_unit_test(figures_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
