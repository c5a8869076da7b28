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
    {"sensor: " AGENT, "sensor: " AGENT ",output=2", "its output changed"},
    {"sensor: suricata:s", "sensor: suricata:s,threads=2", NULL},
    {"sensor: " VXLAN(1, 1), "sensor: " VXLAN(2, 1), "its mac changed"},
    {"sensor: " VXLAN(1, 1), "sensor: " VXLAN(1, 2), "its src changed"},
    {"sensor: " VXLAN(1, 1), "sensor: " VXLAN(1, 1) ",vni=2", "its vni changed"},
    {GROUPS("ring: r", "ring: s"), GROUPS("ring: s", "ring: r"), "sensor r: its group changed"},
    {GROUPS(PLAIN, "ring: s"), GROUPS(PLAIN, "ring: s, decap: on"), "decap: changed for the group 'b'"},
    {PLAIN, GROUPS(PLAIN, "ring: s"), "groups: a group was added"},
};

static const char *const restarts[][2] = {
    {"eal", "-l 0"}, {"key", "flow"}, {"key", "pair"}, {"home", "10.0.0.0/8"}, {"tunnels", "outer"},
    {"tunnels", "inner"}, {"placement", "balanced"}, {"shunt-after", "9"}, {"dedup", "1ms"}, {"snaplen", "99"},
    {"strip-vlan", "on"}, {"decap", "on"}, {"flow-timeout", "1h"}, {"flows", "1k"}, {"buffers", "9k"},
    {"mode", "parallel"}, {"rx-lcores", "1"}, {"tx-lcores", "1"}, {"idle", "spin"}, {"ethertype", "0x88b5"},
    {"control", "c"}, {"metrics", "127.0.0.1:1"},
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

static void sensors_and_rules_may_change(void **state)
{
    (void)state;
    for (size_t i = 0; i < HG_LENGTH(changes); i++)
        assert_change(&changes[i], "-i 0 -o 1 -o 2");
}

static void other_options_need_a_restart(void **state)
{
    (void)state;
    assert_change(&(struct change){PLAIN, PLAIN, "input: changed"}, "-i 3 -o 1 -o 2");
    assert_change(&(struct change){PLAIN, PLAIN, "input: changed"}, "-i 0,mtu=1500 -o 1 -o 2");
    assert_change(&(struct change){PLAIN, PLAIN, "output: changed"}, "-i 0 -o 2 -o 1");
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
        cmocka_unit_test(sensors_and_rules_may_change),
        cmocka_unit_test(other_options_need_a_restart),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
