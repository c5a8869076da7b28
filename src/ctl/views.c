#include "ctl/views.h"

#include <stdlib.h>
#include <string.h>

#include "base/plural.h"
#include "base/text.h"
#include "ctl/figure.h"
#include "ctl/reply.h"
#include "ctl/table.h"

static bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void add_rule(struct hg_table *table, const json_t *rule)
{
    char *text = json_is_object(rule)
                     ? hg_format("%s: %s", hg_text_at(rule, "origin"), hg_text_at(rule, "text"))
                     : hg_format("no rule matches");
    hg_table_text(table, text);
    free(text);
}

static const char *verdict_of(const json_t *part)
{
    return flag_at(part, "dropped") ? "dropped" : flag_at(part, "shunted") ? "shunted" : "passed";
}

static void print_candidates(FILE *out, const char *group, const json_t *part)
{
    size_t index;
    json_t *rule;
    json_array_foreach (json_object_get(part, "could_match"), index, rule) {
        if (!index)
            hg_print_line(out, "No ports were given. For %s, these rules could match, in this order:", group);
        hg_print_line(out, "  %s: %s", hg_text_at(rule, "origin"), hg_text_at(rule, "text"));
    }
    if (hg_count_at(part, "could_match_count") > (long long)index)
        fprintf(out, "  and %lld more\n", hg_count_at(part, "could_match_count") - (long long)index);
}

static void print_losses(FILE *out, const json_t *result)
{
    size_t index;
    json_t *loss;
    json_array_foreach (json_object_get(result, "losses"), index, loss)
        hg_print_line(out, "It has lost %s frame%s on the way to %s, the last %s ago.",
                      hg_figure_count(hg_count_at(loss, "frames")).text,
                      hg_plural(hg_count_at(loss, "frames")), hg_text_or(loss, "sensor", "its worker"),
                      hg_figure_seconds(hg_number_at(loss, "seconds_ago")).text);
}

void hg_view_explanation(FILE *out, json_t *result)
{
    struct hg_table table = HG_TABLE("GROUP", "VERDICT", "SENSOR", "RULE");
    hg_table_text(&table, "(all)");
    hg_table_text(&table, verdict_of(result));
    hg_table_text(&table, "-");
    add_rule(&table, json_object_get(result, "rule"));
    bool undecided = false, sticky = false;
    const char *name;
    json_t *group;
    json_object_foreach (flag_at(result, "dropped") ? NULL : json_object_get(result, "groups"), name, group) {
        bool dropped = flag_at(group, "dropped");
        hg_table_text(&table, name);
        hg_table_text(&table, verdict_of(group));
        char *sensor =
            hg_format("%s%s", hg_text_or(group, "sensor", "?"), flag_at(group, "down") ? " (down)" : "");
        hg_table_text(&table, dropped ? "-" : sensor);
        free(sensor);
        add_rule(&table, json_object_get(group, "rule"));
        undecided |= !dropped && !*hg_text_at(group, "sensor");
        sticky |= flag_at(group, "sticky");
    }
    hg_table_finish(&table, out);
    print_losses(out, result);
    print_candidates(out, "all groups", result);
    json_object_foreach (json_object_get(result, "groups"), name, group)
        print_candidates(out, name, group);
    if (*hg_text_at(result, "assumed_protocol"))
        fputs("This is for TCP. For another protocol, add its name, such as udp.\n", out);
    if (hg_count_at(result, "assumed_port"))
        fprintf(out, "The port that was not given was taken for %lld.\n",
                hg_count_at(result, "assumed_port"));
    if (undecided)
        fputs("?: the sensor depends on what was not given, such as ports, MAC addresses or load.\n", out);
    if (sticky || flag_at(result, "tracked"))
        fputs("headgate knows this connection, and keeps it with its sensors while they are healthy.\n", out);
    if (flag_at(result, "frame_rules"))
        fputs("Rules on MAC addresses, VLANs, EtherTypes and bpf were not considered.\n", out);
}

void hg_view_rules(FILE *out, json_t *result)
{
    struct hg_table table = HG_TABLE(">HITS", "GROUP", "ORIGIN", "RULE");
    size_t index;
    json_t *rule;
    json_array_foreach (json_object_get(result, "rules"), index, rule) {
        hg_table_count(&table, hg_count_at(rule, "hits"));
        hg_table_text(&table, hg_text_or(rule, "group", "(all)"));
        hg_table_text(&table, hg_text_at(rule, "origin"));
        hg_table_text(&table, hg_text_at(rule, "text"));
    }
    hg_table_count(&table, hg_count_at(result, "unmatched"));
    hg_table_text(&table, "(all)");
    hg_table_text(&table, "-");
    hg_table_text(&table, "(no rule matched: passed)");
    hg_table_finish(&table, out);
}

void hg_table_connection(struct hg_table *table, const json_t *row)
{
    hg_table_text(table, hg_endpoint_at(row, "source", "source_port").text);
    hg_table_text(table, hg_endpoint_at(row, "destination", "destination_port").text);
    const json_t *protocol = json_object_get(row, "protocol");
    const char *name = json_is_integer(protocol) ? hg_protocol_name(json_integer_value(protocol)) : "any";
    if (name)
        hg_table_text(table, name);
    else
        hg_table_count(table, json_integer_value(protocol));
}

static bool lists(const json_t *flow, const char *key, const char *group)
{
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(flow, key), index, name)
        if (json_is_string(name) && strcmp(json_string_value(name), group) == 0)
            return true;
    return false;
}

static void add_sensors(struct hg_table *table, const json_t *flow)
{
    char *text, *separator = "";
    size_t size;
    FILE *cell = hg_need(open_memstream(&text, &size));
    const char *group;
    json_t *sensor;
    json_object_foreach (json_object_get(flow, "sensors"), group, sensor) {
        fprintf(cell, "%s%s", separator, json_is_string(sensor) ? json_string_value(sensor) : "-");
        if (lists(flow, "shunted_in", group))
            fputs(" (shunted)", cell);
        else if (lists(flow, "down_in", group))
            fputs(" (down)", cell);
        separator = ", ";
    }
    if (flag_at(flow, "dropped"))
        fputs("(dropped)", cell);
    fclose(cell);
    hg_table_text(table, text);
    free(text);
}

void hg_view_flows(FILE *out, json_t *result)
{
    struct hg_table table =
        HG_TABLE("SOURCE", "DESTINATION", "PROTO", ">PACKETS", ">LOST", ">IDLE", "SENSORS");
    size_t index;
    json_t *flow;
    json_array_foreach (json_object_get(result, "flows"), index, flow) {
        hg_table_connection(&table, flow);
        hg_table_count(&table, hg_count_at(flow, "packets"));
        hg_table_count(&table, hg_count_at(flow, "lost"));
        hg_table_text(&table, hg_figure_seconds(hg_number_at(flow, "idle")).text);
        add_sensors(&table, flow);
    }
    fputs(index ? "" : "No connections. For what an earlier one lost, try history or explain.\n", out);
    hg_table_finish(&table, out);
    uint64_t unlisted = hg_count_at(result, "unlisted");
    if (unlisted)
        fprintf(out,
                "Not searched: %s small connection%s, whose addresses are not kept. explain finds one by its "
                "ports.\n",
                hg_figure_count(unlisted).text, hg_plural(unlisted));
}

void hg_view_reload(FILE *out, json_t *result)
{
    size_t index;
    json_t *notice;
    json_array_foreach (json_object_get(result, "notices"), index, notice)
        if (json_is_string(notice))
            hg_print_line(out, "%s", json_string_value(notice));
    long long rules = hg_count_at(result, "rules"), sensors = hg_count_at(result, "sensors");
    fprintf(out, "Reloaded: %s rule%s, %lld sensor%s\n", hg_figure_count(rules).text, hg_plural(rules),
            sensors, hg_plural(sensors));
}

void hg_view_text(FILE *out, json_t *result)
{
    fputs(hg_text_at(result, "text"), out);
}

void hg_view_json(FILE *out, json_t *result)
{
    json_dumpf(result, out, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', out);
}
