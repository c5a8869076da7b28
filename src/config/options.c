#include "config/options.h"

#include <string.h>

#include "base/text.h"
#include "config/values.h"

const char *const hg_program_names[] = {"headgate", "headgate-agent", "headgate-split"};
const char *const hg_placement_names[HG_PLACEMENT_COUNT] = {"hash", "balanced"};

static const char *const tunnel_names[] = {"outer", "inner"};
static const char *const idle_names[] = {"auto", "sleep", "spin"};
static const char *const mode_names[] = {"auto", "pipeline", "parallel"};

enum { AGENT = 1 << HG_AGENT, SPLIT = 1 << HG_SPLITTER, LIVE = 1 << HG_DAEMON | AGENT, ALL = LIVE | SPLIT };
enum { TOP_LEVEL = HG_ON_COMMAND_LINE | HG_IN_FILE, ANYWHERE = TOP_LEVEL | HG_IN_GROUP };

#define MEMBER(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define FIELD(member) MEMBER(struct hg_config, member), .scopes = TOP_LEVEL
#define GROUP_FIELD(member) MEMBER(struct hg_group_config, member), .scopes = ANYWHERE
#define CHOICE(names) .type = &hg_choice_value, .choices = (names), .most = HG_LENGTH(names)
#define COUNT(from, to) .type = &hg_count_value, .least = (from), .most = (to)
#define DURATION(from, to) .type = &hg_duration_value, .least = (from), .most = (to)

/* The options without a field are acted on in arguments.c, or are sensors, which groups.c reads. */
// clang-format off
const struct hg_option hg_options[] = {
    {"config", "FILE", "read options from a YAML file; the command line wins",
     .letter = 'c', .programs = ALL, .scopes = HG_ON_COMMAND_LINE, .type = &hg_path_value},
    {"eal", "FLAGS", "flags for DPDK",
     .programs = LIVE, MEMBER(struct hg_config, eal), .scopes = HG_IN_FILE, .type = &hg_words_value},
    {"count", "COUNT", "how many sensors to split for",
     .letter = 'n', .programs = SPLIT, FIELD(sensor_count), COUNT(1, HG_MAX_SENSORS)},
    {"write", "DIR", "where sensor-0.pcap and the others go",
     .letter = 'w', .programs = SPLIT, FIELD(directory), .type = &hg_path_value},
    {"force", NULL, "overwrite files in DIR",
     .programs = SPLIT, FIELD(force), .type = &hg_switch_value},
    {"input", "PORT", "port to read, by number, PCI address or name; may end in ,mtu=N", .alias = "inputs",
     .letter = 'i', .programs = LIVE, FIELD(inputs), .type = &hg_inputs_value, .most = HG_MAX_INPUTS},
    {"output", "PORT", "port towards agents and VXLAN sensors", .alias = "outputs",
     .letter = 'o', .programs = LIVE, FIELD(outputs), .type = &hg_ports_value, .most = HG_MAX_PORTS,
     .reloads = true},
    {"sensor", "KIND:TARGET", "where traffic goes; see below", .alias = "sensors",
     .letter = 's', .programs = LIVE, .scopes = ANYWHERE, .type = &hg_sensors_value},
    {"ring", "NAME", "short for --sensor ring:NAME", .alias = "rings",
     .letter = 'r', .programs = AGENT, .scopes = ANYWHERE, .type = &hg_sensors_value},
    {"rules", "FILE", "rules; the first match wins", .alias = "rule",
     .programs = ALL, FIELD(rules), .type = &hg_paths_value, .reloads = true},
    {"rules", "FILE", "rules for what the top level passed", .alias = "rule",
     .programs = LIVE, MEMBER(struct hg_group_config, rules), .scopes = HG_IN_GROUP, .type = &hg_paths_value,
     .reloads = true},
    {"drop-from", "ADDR", "drop traffic from an address, prefix or MAC",
     .letter = 'F', .programs = ALL, FIELD(drop_from), .type = &hg_addresses_value, .reloads = true},
    {"drop-to", "ADDR", "drop traffic to an address, prefix or MAC",
     .letter = 'T', .programs = ALL, FIELD(drop_to), .type = &hg_addresses_value, .reloads = true},
    {"key", "KEY", "what stays together: pair, flow, mac, home or remote", .preset = "pair",
     .programs = ALL, GROUP_FIELD(key), CHOICE(hg_key_names), .reloads = true},
    {"home", "PREFIX", "the site's own networks, if not RFC 1918 and fc00::/7", .alias = "homes",
     .programs = ALL, FIELD(home), .type = &hg_home_value, .reloads = true},
    {"tunnels", "inner|outer", "which headers of a tunnel count", .alias = "tunnel", .preset = "inner",
     .programs = ALL, FIELD(inner), CHOICE(tunnel_names), .reloads = true},
    {"tunnel-port", "KIND=PORT", "another UDP port for a kind of tunnel, such as vxlan=4800", .alias = "tunnel-ports",
     .programs = ALL, FIELD(tunnel_ports), .type = &hg_tunnel_ports_value, .reloads = true},
    {"placement", "hash|balanced", "how a new key gets its sensor", .preset = "hash",
     .programs = ALL, GROUP_FIELD(placement), CHOICE(hg_placement_names), .reloads = true},
    {"shunt-after", "N", "stop a connection after N packets with payload", .preset = "off",
     .programs = ALL, GROUP_FIELD(shunt_after), COUNT(1, HG_MAX_SHUNT_AFTER), .may_be_off = true, .reloads = true},
    {"dedup", "DURATION", "drop second copies seen within this time", .preset = "off",
     .programs = ALL, FIELD(dedup), DURATION(HG_MICROSECOND, 10 * HG_SECOND), .may_be_off = true,
     .reloads = true},
    {"snaplen", "N", "trim frames to N bytes", .preset = "off",
     .programs = ALL, GROUP_FIELD(trim.snaplen), COUNT(64, HG_MAX_CAPTURED_FRAME), .may_be_off = true,
     .reloads = true},
    {"strip-vlan", NULL, "remove VLAN tags", .alias = "strip-vlans",
     .programs = ALL, GROUP_FIELD(trim.strip_vlan), .type = &hg_switch_value, .reloads = true},
    {"decap", NULL, "remove the site's own tunnels",
     .programs = ALL, GROUP_FIELD(trim.decap), .type = &hg_switch_value, .reloads = true},
    {"optional", NULL, "an agent is ready even if a group has no reader",
     .programs = LIVE, GROUP_FIELD(optional), .type = &hg_switch_value, .reloads = true},
    {"flow-timeout", "DURATION", "silence that ends an established connection", .preset = "10m",
     .programs = ALL, FIELD(flow_timeout), DURATION(HG_SECOND, HG_SECOND * 86400 * 30), .reloads = true},
    {"flows", "N", "connections tracked; worked out if not given",
     .programs = ALL, FIELD(flows), COUNT(16, HG_MAX_FLOWS)},
    {"buffers", "N", "packet buffers; worked out if not given",
     .programs = LIVE, FIELD(buffers), COUNT(64, 64000000)},
    {"mode", "pipeline|parallel", "lcores in stages, or each doing everything", .preset = "auto",
     .programs = LIVE, FIELD(mode), CHOICE(mode_names)},
    {"rx-lcores", "N", "lcores that receive, in a pipeline",
     .programs = LIVE, FIELD(rx_lcores), COUNT(1, 64)},
    {"tx-lcores", "N", "lcores that send, in a pipeline",
     .programs = LIVE, FIELD(tx_lcores), COUNT(1, 64)},
    {"idle", "sleep|spin", "what an lcore does without traffic", .preset = "auto",
     .programs = LIVE, FIELD(idle), CHOICE(idle_names), .reloads = true},
    {"ethertype", "N", "of wrapped frames; control frames use N+1", .preset = "0xF1F0",
     .programs = LIVE, FIELD(ethertype), .type = &hg_ethertype_value, .reloads = true},
    {"control", "PATH", "control socket, if not in the runtime directory",
     .programs = LIVE, FIELD(control), .type = &hg_path_value, .reloads = true},
    {"state", "DIR", "where drains and shunts are kept over a restart",
     .programs = LIVE, FIELD(state), .type = &hg_path_value, .reloads = true},
    {"history", "FILE", "record what connections lost, and what changed, as JSON lines", .preset = "off",
     .programs = LIVE, FIELD(history), .type = &hg_path_value, .may_be_off = true, .reloads = true},
    {"history-size", "BYTES", "of all the history's files together", .preset = "1G",
     .programs = LIVE, FIELD(history_size), COUNT(1000000, UINT64_C(1000000000000)), .reloads = true},
    {"metrics", "ADDR:PORT", "Prometheus endpoint", .preset = "off",
     .programs = LIVE, FIELD(metrics), .type = &hg_endpoint_value, .may_be_off = true, .reloads = true},
    {"check", NULL, "validate options and rules, touch no device, and exit",
     .programs = LIVE, FIELD(check), .type = &hg_switch_value, .reloads = true},
    {"help", NULL, "print this help",
     .letter = 'h', .programs = ALL, .scopes = HG_ON_COMMAND_LINE, .type = &hg_switch_value},
    {"version", NULL, "print the version",
     .letter = 'V', .programs = ALL, .scopes = HG_ON_COMMAND_LINE, .type = &hg_switch_value},
};
// clang-format on

const size_t hg_option_count = HG_LENGTH(hg_options);

const struct hg_option *hg_option_find(const char *name, enum hg_scope scope)
{
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++)
        if (option->scopes & scope &&
            (strcmp(name, option->name) == 0 || (option->alias && strcmp(name, option->alias) == 0)))
            return option;
    return NULL;
}

bool hg_option_differs(const struct hg_option *option, const void *base, const void *other_base)
{
    const void *a = (const char *)base + option->offset, *b = (const char *)other_base + option->offset;
    return option->size && (option->type->same ? !option->type->same(a, b) : memcmp(a, b, option->size) != 0);
}

const char *hg_option_nearest(const char *word, enum hg_program program, enum hg_scope scope)
{
    const char *names[2 * HG_LENGTH(hg_options) + 1];
    size_t count = 0;
    for (const struct hg_option *option = hg_options; option < hg_options + hg_option_count; option++) {
        if (!(option->scopes & scope) || !hg_option_serves(option, program))
            continue;
        names[count++] = option->name;
        if (option->alias)
            names[count++] = option->alias;
    }
    if (scope == HG_IN_FILE)
        names[count++] = "groups";
    return hg_nearest(word, names, count);
}
