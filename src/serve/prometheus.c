#include "serve/prometheus.h"

#include <stdbool.h>
#include <string.h>

#define PARKED "parked"

/* A label and the field that holds its value. Without a field, the value is the row's key in its section. */
struct label {
    const char *name, *field;
};

/* A part of the ledger: a list or map of rows with labels, or else one row. */
struct section {
    const char *key; /* NULL for the top level */
    struct label labels[6];
};

static const struct section top = {0}, flows = {.key = "flows"}, fragments = {.key = "fragments"},
                            buffers = {.key = "buffers"}, reloads = {.key = "reloads"};
static const struct section unseen = {.key = "unseen"}, order = {.key = "order"};
static const struct section history = {.key = "history"}, shunts = {.key = "shunts"};
static const struct section rules = {"rule_hits",
                                     {{"group", "group"},
                                      {"position", "position"},
                                      {"origin", "origin"},
                                      {"action", "action"},
                                      {"rule", "text"}}};
static const struct section build = {NULL,
                                     {{"program", "program"}, {"version", "version"}, {"mode", "mode"}}};
static const struct section inputs = {"inputs", {{"input", "name"}}};
static const struct section outputs = {"outputs", {{"output", "name"}}};
static const struct section groups = {"groups", {{"group", NULL}}};
static const struct section sensors = {"sensors", {{"sensor", "name"}, {"group", "group"}, {"kind", "kind"}}};
static const struct section lcores = {"lcores", {{"lcore", "id"}, {"role", "role"}}};

/*
 * A metric whose name ends in _total is a counter, and any other is a gauge. If its field is an object, each
 * member becomes a series, with the member's name as the label "reason".
 */
static const struct metric {
    const char *name;
    const struct section *section;
    const char *field, *help;
    const char *word;    /* the text that counts as 1, or the only member of an object to take */
    bool tells_presence; /* its value is how many elements the field has, or whether it is there or true */
} metrics[] = {
#define NUMBER(name, section, field, help)                                                                   \
    {                                                                                                        \
        name, &(section), field, help, NULL, false                                                           \
    }
#define PRESENCE(name, section, field, help)                                                                 \
    {                                                                                                        \
        name, &(section), field, help, NULL, true                                                            \
    }
    {"build_info", &build, "version", "The program, its version and its mode.", HG_VERSION, false},
    NUMBER("uptime_seconds", top, "uptime", "Time since the start."),
    NUMBER("received_packets_total", top, "received", "Frames read from all inputs."),
    NUMBER("missed_packets_total", top, "missed", "Frames that the NICs lost before they could be read."),
    NUMBER("dropped_packets_total", top, "dropped", "Frames dropped before the groups got their copies."),
    NUMBER("input_received_packets_total", inputs, "received", "Frames read from the input."),
    NUMBER("input_received_bytes_total", inputs, "bytes", "Bytes read from the input."),
    NUMBER("input_missed_packets_total", inputs, "missed", "Frames that the input's NIC lost."),
    NUMBER("input_outages_total", inputs, "outages", "Times that it lost its link or promiscuous mode."),
    {"input_up", &inputs, "link", "Whether the input's link is up.", "up", false},
    PRESENCE("input_spread_limited", inputs, "spread_limit",
             "Whether the NIC cannot give frames to their owners."),
    NUMBER("input_nic_queues", inputs, "nic_queues", "The NIC's receive queues."),
    {"output_up", &outputs, "link", "Whether the output's link is up.", "up", false},
    NUMBER("group_dropped_packets_total", groups, "dropped", "Frames dropped from the group's copy."),
    NUMBER("group_shunted_bytes_total", groups, "shunted_bytes", "Bytes that shunts spared the group."),
    {"group_parked_packets", &groups, "dropped", "Opening packets set aside under overload.", PARKED, false},
    {"sensor_up", &sensors, "state", "Whether the sensor takes new connections.", "up", false},
    {"sensor_down", &sensors, "state", "Whether the sensor has failed.", "down", false},
    {"sensor_draining", &sensors, "state", "Whether the sensor is being drained.", "draining", false},
    NUMBER("sensor_weight", sensors, "weight", "The sensor's weight."),
    NUMBER("sensor_delivered_packets_total", sensors, "delivered", "Frames handed to the sensor."),
    NUMBER("sensor_delivered_bytes_total", sensors, "bytes", "Bytes handed to the sensor."),
    NUMBER("sensor_shunted_bytes_total", sensors, "shunted_bytes", "Bytes that shunts spared the sensor."),
    NUMBER("sensor_dropped_packets_total", sensors, "dropped", "The sensor's part of its group's drops."),
    {"sensor_parked_packets", &sensors, "dropped", "Opening packets set aside for the sensor.", PARKED,
     false},
    NUMBER("sensor_connections", sensors, "connections", "Live connections placed on the sensor."),
    NUMBER("sensor_queued_packets", sensors, "queued", "Frames that wait for the sensor to read them."),
    NUMBER("sensor_stranded_packets", sensors, "stranded", "Frames that wait for a reader that is down."),
    NUMBER("sensor_lent_buffers", sensors, "lent", "Buffers that the sensor has not given back yet."),
    NUMBER("sensor_reclaimed_buffers_total", sensors, "reclaimed", "Buffers taken back from dead readers."),
    NUMBER("sensor_mtu_bytes", sensors, "mtu", "The MTU of the path to the agent."),
    NUMBER("sensor_sent_packets_total", sensors, "sent", "Frames sent to the agent."),
    NUMBER("sensor_arrived_packets_total", sensors, "arrived", "Frames that the agent reports having got."),
    NUMBER("sensor_lost_packets_total", sensors, "lost", "Frames delivered, but lost on the wire or unread."),
    NUMBER("sensor_agent_lost_packets_total", sensors, "agent_lost",
           "Frames that arrived at the agent, and were lost there."),
    NUMBER("retired_lost_packets_total", top, "retired_lost",
           "Frames lost by sensors and groups since removed."),
    NUMBER("lcore_busy_ratio", lcores, "busy", "The part of the last half second that was spent on packets."),
    NUMBER("lcore_busy_seconds_total", lcores, "busy_seconds", "Time spent on packets."),
    NUMBER("lcore_packets_total", lcores, "packets", "Frames that the lcore handled."),
    NUMBER("lcore_received_packets_total", lcores, "received", "Frames that the lcore read from inputs."),
    NUMBER("lcore_handed_over_packets_total", lcores, "handed_over", "Frames that it passed to their owner."),
    NUMBER("flows_capacity", flows, "capacity", "Connections that the table can hold."),
    NUMBER("flows_active", flows, "active", "Connections in the table."),
    NUMBER("flows_created_total", flows, "created", "Connections entered into the table."),
    NUMBER("flows_evicted_total", flows, "evicted", "Connections that made room for others."),
    NUMBER("flows_moved_total", flows, "moved", "Times that a live connection changed its sensor."),
    NUMBER("flows_untracked_packets_total", flows, "untracked", "Frames of connections that found no room."),
    NUMBER("fragments_held_total", fragments, "held", "Fragments that waited for their datagram's first."),
    NUMBER("fragments_unmatched_total", fragments, "unmatched", "Fragments placed by their own addresses."),
    NUMBER("not_ip_packets_total", unseen, "not_ip", "Frames in which no IP packet was found."),
    NUMBER("foreign_tunnel_packets_total", unseen, "foreign_tunnels", "Frames in tunnels outside home."),
    NUMBER("left_wrapped_packets_total", unseen, "left_wrapped", "Frames that decap left in a tunnel."),
    NUMBER("order_waited_total", order, "waited", "Frames that waited for one from another input."),
    NUMBER("order_gave_up_total", order, "gave_up", "Frames that waited for it in vain."),
    NUMBER("buffers_capacity", buffers, "total", "Packet buffers."),
    NUMBER("buffers_in_use", buffers, "in_use", "Packet buffers in use."),
    NUMBER("jumbo_buffers_capacity", buffers, "jumbo_total", "Buffers for long frames."),
    NUMBER("jumbo_buffers_in_use", buffers, "jumbo_in_use", "Buffers for long frames in use."),
    NUMBER("shunts_active", shunts, "active", "Shunts on request that are in force."),
    NUMBER("shunts_capacity", shunts, "capacity", "How many there can be."),
    NUMBER("rule_hits_total", rules, "hits", "Frames that matched the rule."),
    NUMBER("history_records_total", history, "records", "Records written to the history."),
    NUMBER("history_skipped_total", history, "skipped", "Records that the history could not keep up with."),
    PRESENCE("history_failing", history, "fault", "Whether the history's file cannot be written."),
    PRESENCE("state_failing", top, "state_fault", "Whether drains and shunts cannot be saved."),
    PRESENCE("stopped_readers", top, "stopped_readers", "Readers of shared rings that are stopped."),
    PRESENCE("dpdk_locked", top, "dpdk_locked", "Whether a reader has kept a shared DPDK lock for over 5 s."),
    NUMBER("reloads_done_total", reloads, "done", "Reloads that took effect."),
    NUMBER("reloads_failed_total", reloads, "failed", "Reloads that were refused."),
#undef PRESENCE
#undef NUMBER
};

struct row {
    const char *key;
    json_t *fields;
};

static void write_label(struct evbuffer *output, char *separator, const char *name, const char *value)
{
    evbuffer_add_printf(output, "%c%s=\"", *separator, name);
    while (*value) {
        size_t plain = strcspn(value, "\\\"\n");
        evbuffer_add(output, value, plain);
        value += plain;
        if (*value) {
            evbuffer_add_printf(output, "\\%c", *value == '\n' ? 'n' : *value);
            value++;
        }
    }
    evbuffer_add(output, "\"", 1);
    *separator = ',';
}

static void write_series(struct evbuffer *output, const struct metric *metric, struct row row,
                         const char *reason, const json_t *value)
{
    char separator = '{';
    evbuffer_add_printf(output, "headgate_%s", metric->name);
    for (const struct label *label = metric->section->labels; label->name; label++) {
        const json_t *field = json_object_get(row.fields, label->field);
        const char *text = label->field ? json_string_value(field) : row.key;
        char number[24] = "";
        if (json_is_integer(field))
            snprintf(number, sizeof number, "%lld", json_integer_value(field));
        write_label(output, &separator, label->name, text ? text : number);
    }
    if (reason)
        write_label(output, &separator, "reason", reason);
    const char *close = separator == ',' ? "}" : "";
    if (metric->word && json_is_string(value))
        evbuffer_add_printf(output, "%s %d\n", close, strcmp(json_string_value(value), metric->word) == 0);
    else if (json_is_integer(value))
        evbuffer_add_printf(output, "%s %lld\n", close, json_integer_value(value));
    else
        evbuffer_add_printf(output, "%s %.12g\n", close, json_number_value(value));
}

static void write_row(struct evbuffer *output, const struct metric *metric, struct row row)
{
    json_t *value = json_object_get(row.fields, metric->field), *count;
    const char *reason;
    if (metric->tells_presence) {
        count = json_integer(json_is_array(value) ? (json_int_t)json_array_size(value)
                                                  : value && !json_is_false(value));
        write_series(output, metric, row, NULL, count);
        json_decref(count);
        return;
    }
    /* The ledger lists parked packets among the drops. Their number can fall, so they get a separate gauge.
     */
    json_object_foreach (value, reason, count) {
        if (metric->word && strcmp(reason, metric->word) == 0)
            write_series(output, metric, row, NULL, count);
        else if (!metric->word && strcmp(reason, PARKED) != 0)
            write_series(output, metric, row, reason, count);
    }
    if (json_is_number(value) || json_is_string(value))
        write_series(output, metric, row, NULL, value);
}

static void write_metric(struct evbuffer *output, const struct metric *metric, json_t *ledger)
{
    const struct section *section = metric->section;
    evbuffer_add_printf(output, "# HELP headgate_%s %s\n# TYPE headgate_%s %s\n", metric->name, metric->help,
                        metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
    json_t *part = section->key ? json_object_get(ledger, section->key) : ledger;
    struct row row = {NULL, part};
    size_t index;
    if (!section->key || !section->labels[0].name)
        write_row(output, metric, row);
    else if (json_is_array(part))
        json_array_foreach (part, index, row.fields)
            write_row(output, metric, row);
    else
        json_object_foreach (part, row.key, row.fields)
            write_row(output, metric, row);
}

void hg_prometheus_write(json_t *ledger, struct evbuffer *output)
{
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        write_metric(output, &metrics[i], ledger);
}
