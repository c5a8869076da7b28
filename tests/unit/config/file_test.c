#include <stdlib.h>
#include <string.h>

#include "fixture.h"

#define LEAST "input: 0\nsensor: ring:r\n"
#define YAML(file, expected)                                                                                 \
    {                                                                                                        \
        HG_DAEMON, "", file, expected                                                                        \
    }

// clang-format off
#define SITE                                  \
    "eal: -l 0,2-5 --lcores '(0, 1)@2'\n"     \
    "input: 0000:3b:00.0\n"                   \
    "outputs: [1, 2]\n"                       \
    "rules: [drop.rules, /abs.rules]\n"       \
    "groups:\n"                               \
    "  ids:\n"                                \
    "    shunt-after: 1000\n"                 \
    "    decap: no\n"                         \
    "    rules: ids.rules\n"                  \
    "    sensors:\n"                          \
    "      - agent:02:00:00:00:01:01, name=ids 1\n" \
    "      - pcap:all.pcap\n"                 \
    "  flows:\n"                              \
    "    key: flow\n"                         \
    "    snaplen: off\n"                      \
    "    sensor: ring:probe\n"                \
    "snaplen: 200\n"                          \
    "decap: true\n"

static const struct row accepted[] = {
    YAML(SITE, "eal=[-l|0,2-5|--lcores|(0, 1)@2] in=[0000:3b:00.0] out=[1|2] rules=[etc/drop.rules|/abs.rules]"),
    YAML(SITE, "<ids key=pair hash shunt=1000 snap=200 strip=0 decap=0 rules=[etc/ids.rules] > "
               "<flows key!=flow hash shunt=0 snap=0 strip=0 decap=1 rules=[] > 3 sensors"),
    YAML(SITE, "name=ids 1 family"),
    YAML(SITE, "{pcap:all.pcap target=etc/all.pcap name=all.pcap"),
    YAML(SITE, "name=probe family=probe 0/1 group=1"),
    {HG_DAEMON, "-l 1 -- -i 5 --rules x", SITE, "eal=[-l|1] in=[5] out=[1|2] rules=[x]"},
    {HG_DAEMON, "-- --snaplen 99 --rules x", SITE, "<ids key=pair hash shunt=1000 snap=99 strip=0 decap=0 rules=[etc/ids"},
    {HG_DAEMON, "-s tap:t", SITE, "> 4 sensors {tap:t target=t name=t family=t 0/1 group=0"},
    {HG_DAEMON, "-s pcap:p", LEAST, "> 1 sensors {pcap:p target=p "},
    {HG_AGENT, "-r a", "input: 0\ngroups: {default: {key: mac, rings: [b, c]}}", "> 1 sensors {ring:a "},
    {HG_DAEMON, "-s tap:t,group=flows", SITE, "> 4 sensors {tap:t target=t name=t family=t 0/1 group=1"},
    {HG_DAEMON, "-s tap:t -s ring:r", "input: 0\ngroups: {default: {key: mac, sensor: 'ring:b'}}",
     "> <ring key!=mac hash shunt=0 snap=0 strip=0 decap=0 rules=[] > 2 sensors"},
    YAML("input: 0\nsensors: ['ring:r', 'tap:t']\ngroups: {ring: {key: flow}}", "> <ring key!=flow"),
    {HG_SPLITTER, "c -n 1 -w d", SITE, "eal=[] in=[] out=[] rules=[etc/drop.rules|/abs.rules]"},
    {HG_SPLITTER, "c -n 1 -w d", SITE, "<default key=pair hash shunt=0 snap=200 strip=0 decap=1 rules=[] > 1 sensors"},
    {HG_SPLITTER, "c", "count: 3\nwrite: d\nring: r", "dir=etc/d"},
    {HG_DAEMON, "-i 0 -s ring:r", "# nothing yet\n", "> 1 sensors"},
    YAML(LEAST "control: c.sock", "control=etc/c.sock"),
    YAML(LEAST "eal:\n- -l 0\n- --no-huge\n- --", "eal=[-l|0|--no-huge]"),
    YAML(LEAST "rules:\nhome: ~\ngroups:\n", "rules=[] from=[] to=[] home=10.0.0.0/8"),
    YAML(LEAST "drop-from: &a [10.0.0.1]\ndrop-to: *a", "from=[10.0.0.1] to=[10.0.0.1]"),
    YAML("\xef\xbb\xbf---\r\ninput: '0' # mirror\r\n\r\nsensor:\t\"ring:r\"\r\n---\r\n", "> 1 sensors {ring:r "),
};

static const struct row refused[] = {
    YAML("", "etc/h.yaml: there is no input; add 'input: PORT'"),
    YAML(LEAST "shunt_after: 5", "etc/h.yaml:3: 'shunt_after' is not a key; did you mean 'shunt-after'?"),
    YAML(LEAST "colour: red", "'colour' is not a key; headgate.yaml(5) lists them"),
    YAML(LEAST "grups:", "did you mean 'groups'?"),
    YAML(LEAST "ring: a", "h.yaml:3: 'ring' is not a key of headgate"),
    YAML(LEAST "config: a", "only on the command line"),
    {HG_SPLITTER, "c -n 1 -w d", "inptu: 0", "did you mean 'input'?"},
    YAML(LEAST "inputs: 1", "h.yaml:3: 'inputs' repeats line 1"),
    YAML(LEAST "key: [pair]", "h.yaml:3: key: this is a list"),
    YAML(LEAST "key:", "h.yaml:3: key: the value is empty"),
    YAML(LEAST "home:\n- 10.0.0.0/8\n- nonsense", "h.yaml:5: home: 'nonsense'"),
    YAML(LEAST "rules: [[a]]", "or a flat list"),
    YAML(LEAST "decap: maybe", "h.yaml:3: decap: 'maybe' is unknown"),
    YAML(LEAST "eal: -l '0", "quote is left open"),
    YAML(LEAST "eal: --no-pcie", "h.yaml:3: eal: '--no-pcie' is not an EAL flag"),
    YAML(LEAST "output: 0", "h.yaml:3: output: port 0 is named twice"),
    YAML("input: 0\nsensors:\n- ring: r", "h.yaml:3: sensor: this is a mapping"),
    YAML("input: 0\nsensors: [ring:r,name=a]", "put each sensor in quotes"),
    YAML("input:0", "h.yaml:1: the file is not a mapping"),
    YAML("[a]: b", "where a key should"),
    YAML(LEAST "groups:\n- a", "h.yaml:4: groups: this is not a mapping"),
    YAML(LEAST "groups:\n a: [tap:t]", "h.yaml:4: a group is a mapping"),
    YAML(LEAST "groups:\n a:\n  key: flow", "h.yaml:4: the group 'a' has no sensor"),
    YAML(LEAST "groups:\n a:\n  sensor: tap:t,group=b", "h.yaml:5: sensor: 'tap:t,group=b' stands under the group 'a'"),
    YAML(LEAST "groups:\n a:\n  dedup: 1ms", "h.yaml:5: 'dedup' cannot differ by group"),
    YAML(LEAST "groups:\n a:\n a:", "h.yaml:5: 'a' repeats line 4"),
    YAML(LEAST "groups:\n a,b:", "h.yaml:4: groups: the name 'a,b' holds a comma"),
    YAML(LEAST "groups:\n a: {sensor: 'ring:r'}", "h.yaml:4: sensor: 'ring:r': ring:r is listed twice"),
    YAML(LEAST "placement: balanced\ngroups:\n a: {key: home}", "h.yaml:3: placement: balanced does not go"),
    YAML(LEAST "groups: {a, b, c, d, e, f, g, h}", "counting 'default'"),
    YAML("groups: {a, b, c, d, e, f, g, h, i}", "h.yaml:1: there are too many groups"),
    YAML("groups:\n a: &a {key: flow}\n b: {<<: *a}", "h.yaml:3: merge keys"),
    YAML("groups:\n\ta:", "h.yaml:2: found character that cannot start any token"),
    YAML("input: '0\nkey: pair\n", "quoted scalar from line 1"),
    YAML(LEAST "# caf\xe9\n", "h.yaml:3: incomplete UTF-8 octet sequence; save the file as plain UTF-8"),
    YAML("# \xc2\xa0\nkey:\xc2\xa0pair\n" LEAST, "h.yaml:2: this line holds a no-break space"),
    YAML("```yaml\n" LEAST "```\n", "h.yaml:1: this line is a Markdown fence"),
    YAML(LEAST "---\nkey: flow", "h.yaml:4: this is a second YAML document"),
    YAML(LEAST "rules: !include a", "h.yaml:3: tags such as"),
    YAML(LEAST "rules: \"a\\0b\"", "h.yaml:3: the value holds a NUL"),
    YAML(LEAST "rules: *a", "h.yaml:3: found undefined alias"),
    YAML("rules: &a [*a]", "or a flat list"),
    YAML("home: &a [x, x]\nrules: &b [*a, *a]\ninput: [*b, *b]", "or a flat list"),
};
// clang-format on

static void files_give_their_values(void **state)
{
    (void)state;
    assert_accepted(accepted, HG_LENGTH(accepted));
}

static void mistakes_are_named_with_their_line(void **state)
{
    (void)state;
    assert_refused(refused, HG_LENGTH(refused));
}

static void monstrous_files_are_refused(void **state)
{
    (void)state;
    static const struct {
        const char *head, *piece;
        size_t times;
        const char *message;
    } monsters[] = {
        {"rules: ", "[", 1000000, "nested too deeply"},
        {"rules: [&a x", ", *a", 200000, "anchors and aliases"},
        {"rules: ", "x", 1000000, "longer than 16 KiB"},
        {"", "#\n", 600000, "larger than 1 MiB"},
        {"rules:\n", "- a\n", 200000, "more than 10000 values"},
    };
    for (size_t i = 0; i < HG_LENGTH(monsters); i++) {
        char *text = malloc(2 << 20), *end = stpcpy(text, monsters[i].head);
        for (size_t n = 0; n < monsters[i].times; n++)
            end = stpcpy(end, monsters[i].piece);
        assert_refused(&(struct row)YAML(text, monsters[i].message), 1);
        free(text);
    }
}

static void damaged_files_load_or_name_the_file(void **state)
{
    (void)state;
    static const char marks[] = " \t\n:-,[]{}'\"&*!#=/0a\xff";
    uint64_t seed = 1;
    unsigned loaded = 0, rounds = 1000;
    for (unsigned round = 0; round < rounds; round++) {
        char text[] = SITE;
        for (unsigned n = 0; n <= round % 3; n++)
            text[random_below(&seed, sizeof text - 1)] = marks[random_below(&seed, sizeof marks)];
        struct hg_error error;
        struct hg_config *config = load(&(struct row)YAML(text, ""), &error);
        if (!config)
            assert_holds(error.text, "etc/h.yaml:");
        loaded += config != NULL;
        hg_config_free(config);
    }
    assert_in_range(loaded, 1, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_give_their_values),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(monstrous_files_are_refused),
        cmocka_unit_test(damaged_files_load_or_name_the_file),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
