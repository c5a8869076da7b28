/* What is refused and how, and what is only remarked on. None of it needs an EAL. */
#include <stdio.h>
#include <sys/stat.h>

#include "filter/lines.h"
#include "fixture.h"
#include "unit.h"

static void assert_refused(struct hg_rules *rules, const struct hg_error *error, const char *start)
{
    if (rules)
        fail_msg("accepted, but expected \"%s\"", start);
    if (strncmp(error->text, start, strlen(start)) != 0)
        fail_msg("got \"%s\", expected \"%s\"", error->text, start);
    assert_int_equal(error->status, HG_BAD_USAGE);
}

static const char *const mistakes[][2] = {
    {"dorp host 10.0.0.1",
     "a rule starts with 'pass', 'drop', 'shunt' or '@', not 'dorp'; did you mean 'drop'?"},
    {"allow", "a rule starts with 'pass', 'drop', 'shunt' or '@', not 'allow'; did you mean 'pass'?"},
    {"192.0.2.1", "'192.0.2.1' is an address, not a rule; write 'drop host 192.0.2.1'"},
    {"R0.0.0.0/0 0.0.0.0/0 0 : 65535 0 : 65535 0/0 1", "this is one of l3fwd's routes"},
    {"drop hots 10.0.0.1", "'hots' is not a condition; did you mean 'host'?"},
    {"drop form 10.0.0.1", "'form' is not a condition; did you mean 'from'?"},
    {"drop sni example.org", "'sni' is not a condition; write from, to, host,"},
    {"drop http", "'http' is not a condition; write from, to, host,"},
    {"drop protocol tcp", "'protocol' is not a condition; did you mean 'proto'?"},
    {"alert tcp any", "a rule starts with 'pass', 'drop', 'shunt' or '@', not 'alert'; put one first"},
    {"drop src 10.0.0.1", "'src' is not a condition; did you mean 'from'?"},
    {"drop udp port 53", "'udp' is not a condition; did you mean 'proto udp'?"},
    {"drop list x", "'list' is not a condition; did you mean 'host list'?"},
    {"drop 10.0.0.1", "'10.0.0.1' has no condition"},
    {"drop port 80 or port 81", "'or' is not a condition"},
    {"drop port 80 443", "'443' is not a condition; each takes one value"},
    {"drop ; host 10.0.0.1", "';' is not a condition"},
    {"drop \"\"", "'' is not a condition"},
    {"shnut encrypted",
     "a rule starts with 'pass', 'drop', 'shunt' or '@', not 'shnut'; did you mean 'shunt'?"},
    {"shunt", "'shunt' needs a point at which to stop"},
    {"shunt after", "'shunt' needs a point at which to stop"},
    {"shunt port 443 encrypted", "'shunt' needs a point at which to stop"},
    {"shunt after 0", "shunt after: '0' is not"},
    {"shunt after 2G", "shunt after: '2G' is not"},
    {"shunt after port 873", "shunt after: 'port' is not"},
    {"shunt after 5 from 10.0.0.1",
     "'from' can match one direction alone, and a shunt is for both; write 'host'"},
    {"shunt encrypted to 10.0.0.1", "'to' can match one direction alone"},
    {"shunt encrypted sport 443", "'sport' can match one direction alone"},
    {"shunt encrypted dport 443",
     "'dport' can match one direction alone, and a shunt is for both; write 'port'"},
    {"shunt encrypted bpf \"tcp\"", "'bpf' can match one direction alone"},
    {"shunt encrypted proto esp", "protocol 50 carries no TLS, QUIC or SSH"},
    {"drop host", "'host' has no value; write it like 'host 10.0.0.1'"},
    {"drop host # 10.0.0.1", "'host' has no value"},
    {"drop host 10.0.0.256", "'10.0.0.256' is not an address"},
    {"drop host 10.0.0.8/28", "'10.0.0.8/28' has host bits set; write 10.0.0.0/28"},
    {"drop host 10.0.0.1 host 10.0.0.2", "'host' is given twice; write a rule for each, or 'between"},
    {"drop vlan 1 VLAN 2", "'vlan' is given twice"},
    {"drop between 10.0.0.1 10.0.0.2", "'between' needs two ends"},
    {"drop between 10.0.0.1 and", "'between' needs two ends"},
    {"drop from 10.0.0.1 to ::1", "10.0.0.1 is IPv4 and ::1 is IPv6, so the rule can never match"},
    {"drop port 90-80", "the port range 90 to 80 is reversed"},
    {"drop port 65536", "port: '65536' is not a whole number from 0 to 65535"},
    {"drop port 80-", "port: '' is not a whole number"},
    {"drop port 80,443", "'80,443' has a comma"},
    {"drop proto icmp port 8", "protocol 1 has no ports, so the rule can never match"},
    {"drop proto tpc", "'tpc' is not a protocol"},
    {"drop sport 1 dport 2 port 3", "its addresses or ports exclude each other"},
    {"drop from 10.0.0.1 to 10.0.0.2 host 10.0.0.3", "its addresses or ports exclude each other"},
    {"drop vlan 4096", "vlan: '4096' is not a whole number from 0 to 4095"},
    {"drop ethertype 0806", "'0806' is not an EtherType"},
    {"drop ethertype 0x0806 from 10.0.0.1", "EtherType 0x0806 carries no IP"},
    {"drop bpf udp port 53", "'bpf' needs an expression in quotes"},
    {"drop bpf \" \"", "'bpf' needs an expression in quotes"},
    {"drop bpf \"udp and\"", "bpf \"udp and\": "},
    {"drop bpf \"udp", "a quote is not closed"},
    {"drop bpf \u201cudp\u201d", "a curly quote in column 10"},
    {"drop\u00a0vlan 1", "a non-breaking space in column 5"},
    {"drop\xa0vlan 1", "byte 0xa0 in column 5 is not UTF-8"},
    {"drop port 80\u201390", "a dash in column 13"},
    {"drop \033[2J", "a control character (0x1b) in column 6"},
    {"drop host list", "'list' needs a file"},
    {"drop host list absent", "absent: No such file or directory"},
    {"drop host list .", ".: is a directory"},
    {"@10.0.0.0/8 0.0.0.0/0 0 : 65535 80 : 80", "the '@' line has too few columns"},
    {"@", "the '@' line has too few columns"},
    {"@10.0.0.0/8 0.0.0.0/0 0 : 1 0 : 1 6/0xff 0/0 1", "the '@' line has too many columns"},
    {"@10.0.0.0/8 0.0.0.0/0 0 : 1 0 : 1 6", "the protocol '6' has no mask"},
    {"@10.0.0.0/8 0.0.0.0/0 0 : 1 0 : 1 6/0x100", "the protocol: '0x100' is not a whole number"},
    {"@10.0.0.0/8 0.0.0.0/0 2 : 1 0 : 1 6/0xff", "the port range 2 to 1 is reversed"},
    {"@10.0.0.0/8 ::/0 0 : 1 0 : 1 6/0xff", "10.0.0.0/8 is IPv4 and ::/0 is IPv6"},
    {"@10.0.0.0/8 0.0.0.0/0 0 : 1 0 : 65535 1/0xff", "protocol 1 has no ports"},
    {"@02:00:00:00:00:01 ::/0 0 : 1 0 : 1 6/0xff", "an '@' line takes IP addresses"},
};

static void test_mistakes_name_line_and_cause(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        char text[256], expected[256];
        struct hg_error error;
        (void)snprintf(text, sizeof text, "# first\r\n\r\n%s\r\n", mistakes[i][0]);
        (void)snprintf(expected, sizeof expected, "rules:3: %s", mistakes[i][1]);
        assert_refused(read_text(text, &error), &error, expected);
    }
}

static void test_bad_lists_name_both_files(void **state)
{
    (void)state;
    static const char *const lists[][2] = {
        {"192.0.2.1\n192.0.2\n", "rules:1: list:2: '192.0.2' is not an address"},
        {"192.0.2.1 192.0.2.9\n", "rules:1: list:1: '192.0.2.9' follows the address"},
        {"<!DOCTYPE html>\n", "rules:1: list:1: this is a web page"},
        {"{\"cidr\":\"192.0.2.0/24\"}\n", "rules:1: list:1: this is JSON"},
        {"02:00:00:00:00:01\n", "rules:1: list:1: a list holds IP addresses"},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        struct hg_error error;
        write_text("list", lists[i][0]);
        assert_refused(read_text("drop host list list", &error), &error, lists[i][1]);
    }
}

static void write_copies(const char *path, const char *line, size_t count)
{
    FILE *file = hg_need(fopen(path, "w"));
    while (count--)
        (void)fputs(line, file);
    assert_int_equal(fclose(file), 0);
}

static void test_files_that_are_no_text(void **state)
{
    (void)state;
    struct hg_error error;
    write_bytes("wide",
                "\xff\xfe"
                "d\0r\0o\0p\0",
                10);
    assert_refused(read_file("wide", &error), &error,
                   "wide:1: a NUL byte, so the file is UTF-16 or not text");
    write_bytes("packed", "\x1f\x8b\x08\0", 4);
    assert_refused(read_file("packed", &error), &error, "packed:1: the file is compressed");
    write_copies("long", "x", HG_MAX_LINE + 1);
    assert_refused(read_file("long", &error), &error, "long:1: the line is longer than 8192 bytes");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_refused(read_file("pipe", &error), &error, "pipe: the pipe is empty");
    assert_refused(read_file(".", &error), &error, ".: is a directory");
}

static void test_limits(void **state)
{
    (void)state;
    struct hg_error error;
    write_copies("many", "drop port 1\n", HG_MAX_RULES + 1);
    assert_refused(read_file("many", &error), &error, "many:100001: there are more than 100000 rules");
    write_copies("half", "::1\n", HG_MAX_LIST_ENTRIES / 2);
    write_text("one", "::1");
    const char *text = "drop to list half\ndrop from list half\npass to list half\ndrop to list one\n";
    assert_refused(read_text(text, &error), &error,
                   "rules:4: one:1: the lists hold more than 2000000 entries");
}

static void test_options_come_first(void **state)
{
    (void)state;
    char *from[] = {"02:00:00:00:00:07"}, *to[] = {"10.0.0.0/8", "10.0.0.1/8"}, *files[] = {"rules"};
    struct hg_rule_sources sources = {from, to, files, 1, 1, 1, &(struct hg_home){0}, HG_LINK_ETHERNET};
    struct hg_error error;
    write_text("rules", "\xef\xbb\xbf# caf\xe9\r\r\tPASS\tPort 53  # why");
    struct hg_rules *rules = hg_rules_read(&sources, &error);
    static const char *const expected[][2] = {
        {"-F", "drop from 02:00:00:00:00:07"}, {"-T", "drop to 10.0.0.0/8"}, {"rules:3", "PASS Port 53"}};
    assert_int_equal(hg_rules_count(rules), 3);
    for (uint32_t i = 0; i < 3; i++) {
        assert_string_equal(hg_rule_origin(rules, i), expected[i][0]);
        assert_string_equal(hg_rule_text(rules, i), expected[i][1]);
        assert_string_equal(hg_rule_action(rules, i), i < 2 ? "drop" : "pass");
    }
    assert_true(hg_rules_need_frames(rules));
    hg_rules_free(rules);
    sources.to_count = 2;
    assert_refused(hg_rules_read(&sources, &error), &error, "-T: '10.0.0.1/8' has host bits set");
}

static void test_notices(void **state)
{
    (void)state;
    assert_int_equal(mkdir("etc", 0700), 0);
    write_text("etc/bogons", "10.1.0.0/16\n8.0.0.0/6 ; SBL1\n");
    write_text("etc/no one", "# nothing today\n");
    write_text("etc/rules", "pass host list bogons\n"
                            "drop host list bogons\n"
                            "drop host list \"no one\"\n"
                            "@::/0 ::/0 0 : 1 0 : 1 6/0xff 0x1000/0x1000\n"
                            "@::/0 ::/0 0 : 2 0 : 2 6/0xff 0x1000/0x1000\n"
                            "drop\n"
                            "pass vlan 1\n");
    struct hg_error error;
    struct hg_rules *rules = read_file("etc/rules", &error);
    assert_non_null(rules);
    static const char *const expected[] = {
        "etc/bogons:2: skipped 8.0.0.0/6, which covers the home network 10.0.0.0/8",
        "etc/no one: the list is empty, so its rules match nothing",
        "etc/rules:4: the flags column is ignored, here and on later lines",
        "etc/rules:6: 'drop' matches everything, so no rule from etc/rules:7 on is reached",
    };
    for (size_t i = 0; i < 4; i++)
        assert_string_equal(hg_rules_notice(rules, i), expected[i]);
    assert_null(hg_rules_notice(rules, 4));
    assert_false(hg_rules_need_frames(rules));
    hg_rules_free(rules);

    write_copies("everything", "::/0\n", 1000);
    rules = read_text("drop host list everything", &error);
    assert_string_equal(hg_rules_notice(rules, 20), "and 980 more notices about rules");
    assert_null(hg_rules_notice(rules, 21));
    hg_rules_free(rules);
}

static void test_lists_that_look_cut_off(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"drop", "192.0.2.0/24\n100.64.185.0/2", "list:2: skipped 100.64.185.0/2, which looks cut off"},
        {"drop", "100.65.0.0/15\n", "list:1: skipped 100.65.0.0/15, which looks cut off"},
        {"drop", "2001:db9::/31\n", "list:1: skipped 2001:db9::/31, which looks cut off"},
        {"drop", "192.0.0.0/2", "list:1: skipped 192.0.0.0/2, which looks cut off"},
        {"drop", "2000::/4", "list:1: skipped 2000::/4, which looks cut off"},
        {"pass", "100.64.185.0/2", "list:1: kept 100.64.185.0/2, which looks cut off"},
        {"drop", "::1\n100.64.1.0/16\n2001:db8::1/32\n",
         "list:2: host bits are set, so the whole network counts; entries like this: 2"},
        {"drop", "100.64.0.0/10\n224.0.0.0/3\n", NULL},
        {"drop", "224.0.0.0/3 ; multicast", NULL},
        {"drop", "224.0.0.0/4", NULL},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct hg_error error;
        char rule[32];
        (void)snprintf(rule, sizeof rule, "%s host list list", rows[i][0]);
        write_text("list", rows[i][1]);
        struct hg_rules *rules = hg_need(read_text(rule, &error));
        const char *notice = hg_rules_notice(rules, 0), *expected = rows[i][2];
        if (expected ? !notice || !strstr(notice, expected) : notice != NULL)
            fail_msg("\"%s\" gave: %s", rows[i][1], notice ? notice : "no notice");
        hg_rules_free(rules);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mistakes_name_line_and_cause), cmocka_unit_test(test_bad_lists_name_both_files),
        cmocka_unit_test(test_files_that_are_no_text),       cmocka_unit_test(test_limits),
        cmocka_unit_test(test_options_come_first),           cmocka_unit_test(test_notices),
        cmocka_unit_test(test_lists_that_look_cut_off),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
