#include <stdlib.h>

#include "fixture.h"

#define AGENT "agent:02:00:00:00:00:01"
#define VXLAN(mac, src) "vxlan:192.0.2.9,mac=02:00:00:00:00:0" #mac ",src=192.0.2." #src
#define GROUPS(a, b) "groups: {a: {" a "}, b: {" b "}}"
#define PLAIN "sensor: 'ring:r'"

struct change {
    const char *before, *after, *message; /* message is NULL if a reload may do it */
};

// clang-format off
static const struct change changes[] = {
    {PLAIN, PLAIN, NULL},
    {PLAIN, PLAIN "\nrules: a\ndrop-from: 10.0.0.1\ndrop-to: 10.0.0.2\nflow-timeout: 10m", NULL},
    {PLAIN, "sensors: ['tap:t,group=default', 'ring:r,weight=3,name=n']", NULL},
    {"sensor: ring:r,count=2", "sensor: ring:r,count=4", NULL},
    {"sensor: " AGENT, "sensor: " AGENT ",output=1,mtu=9000,health=off", NULL},
    {GROUPS(PLAIN, "ring: s"), GROUPS(PLAIN, "ring: t, rules: x"), NULL},
    {"sensor: " AGENT, "sensor: " AGENT ",output=2", NULL},
    {"sensor: suricata:s", "sensor: suricata:s,threads=2", NULL},
    {"sensor: " VXLAN(1, 1), "sensor: " VXLAN(2, 2) ",vni=2", NULL},
    {PLAIN, GROUPS(PLAIN, "ring: s"), NULL},
};

static const char *const reloads[][2] = {
    {"key", "flow"}, {"home", "10.0.0.0/8"}, {"tunnels", "outer"}, {"tunnel-port", "vxlan=4999"},
    {"placement", "balanced"}, {"shunt-after", "9"}, {"dedup", "1ms"}, {"snaplen", "99"}, {"strip-vlan", "on"},
    {"decap", "on"}, {"optional", "on"}, {"flow-timeout", "1h"}, {"idle", "spin"}, {"ethertype", "0x88b5"},
    {"control", "c"}, {"state", "s"}, {"metrics", "127.0.0.1:1"},
};

static const char *const restarts[][2] = {
    {"eal", "-l 0"}, {"flows", "1k"}, {"buffers", "9k"}, {"mode", "parallel"}, {"rx-lcores", "1"},
    {"tx-lcores", "1"},
};

/* For each group after the change, the place of the one that it continues, or a dash. */
static const struct change regroupings[] = {
    {GROUPS("ring: r", "ring: s"), "groups: {b: {ring: s}, c: {ring: t}, a: {ring: r}}", "1-0"},
    {GROUPS("ring: r", "ring: s"), GROUPS("ring: s", "ring: r"), "10"},
    {GROUPS("ring: r", "ring: s"), GROUPS("ring: t", "ring: u"), "01"},
    {GROUPS("ring: r", "ring: [s, t]"), GROUPS("ring: [r, s]", "ring: t"), "01"},
    {PLAIN, "sensors: ['tap:t', 'ring:r']", "-0"},
    {"ring: [r, s, t]", GROUPS("ring: r", "ring: [s, t]"), "-0"},
};
// clang-format on

static void assert_change(const struct change *change, const char *ports_after)
{
    struct hg_error error;
    struct hg_config *running = load(&(struct row){HG_AGENT, "-i 0 -o 1 -o 2", change->before, ""}, &error);
    struct hg_config *next = load(&(struct row){HG_AGENT, ports_after, change->after, ""}, &error);
    assert_true(running && next);
    assert_int_equal(hg_config_check_reload(running, next, &error), change->message ? -1 : 0);
    if (change->message) {
        assert_holds(error.text, change->message);
        assert_holds(error.text, "needs a restart");
        assert_int_equal(error.status, HG_BAD_USAGE);
    }
    hg_config_free(running);
    hg_config_free(next);
}

static void nearly_everything_may_change(void **state)
{
    (void)state;
    for (size_t i = 0; i < HG_LENGTH(changes); i++)
        assert_change(&changes[i], "-i 0 -o 1 -o 2");
    assert_change(&(struct change){PLAIN, PLAIN, NULL}, "-i 0 -o 2 -o 1");
    assert_change(&(struct change){PLAIN, "sensor: port:2", NULL}, "-i 0 -o 1");
    for (size_t i = 0; i < HG_LENGTH(reloads); i++) {
        char *after = hg_format(PLAIN "\n%s: %s", reloads[i][0], reloads[i][1]);
        assert_change(&(struct change){PLAIN, after, NULL}, "-i 0 -o 1 -o 2");
        free(after);
    }
}

static void a_group_continues_the_one_with_its_sensors_or_else_its_name(void **state)
{
    (void)state;
    for (const struct change *change = regroupings; change < regroupings + HG_LENGTH(regroupings); change++) {
        struct hg_error error;
        struct hg_config *running = load(&(struct row){HG_AGENT, "-i 0", change->before, ""}, &error);
        struct hg_config *next = load(&(struct row){HG_AGENT, "-i 0", change->after, ""}, &error);
        assert_true(running && next);
        assert_int_equal(hg_config_check_reload(running, next, &error), 0);
        char found[HG_MAX_GROUPS + 1] = "";
        for (unsigned i = 0; i < next->group_count; i++)
            found[i] = (char)(next->groups[i].has_predecessor ? '0' + next->groups[i].predecessor : '-');
        assert_string_equal(found, change->message);
        hg_config_free(running);
        hg_config_free(next);
    }
}

static void other_options_need_a_restart(void **state)
{
    (void)state;
    assert_change(&(struct change){PLAIN, PLAIN, "input: changed"}, "-i 3 -o 1 -o 2");
    assert_change(&(struct change){PLAIN, PLAIN, "input: changed"}, "-i 0,mtu=1500 -o 1 -o 2");
    assert_change(&(struct change){PLAIN, PLAIN, "output: changed"}, "-i 0 -o 1 -o 3");
    for (size_t i = 0; i < HG_LENGTH(restarts); i++) {
        char *after = hg_format(PLAIN "\n%s: %s", restarts[i][0], restarts[i][1]);
        char *message = hg_format("%s: changed", restarts[i][0]);
        assert_change(&(struct change){PLAIN, after, message}, "-i 0 -o 1 -o 2");
        free(after);
        free(message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nearly_everything_may_change),
        cmocka_unit_test(a_group_continues_the_one_with_its_sensors_or_else_its_name),
        cmocka_unit_test(other_options_need_a_restart),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
