#include <stdlib.h>
#include <string.h>

#include "base/plural.h"
#include "ctl/figure.h"
#include "ctl/reply.h"
#include "ctl/sample.h"
#include "ctl/spread.h"
#include "ctl/table.h"
#include "ctl/unseen.h"
#include "ctl/views.h"

static double rate_at(const json_t *row, const char *key)
{
    return hg_number_at(json_object_get(row, "per_second"), key);
}

static void add_rate(struct hg_table *table, double rate)
{
    hg_table_text(table, hg_figure_rate(rate).text);
}

static void finish(struct hg_table *table, FILE *out)
{
    if (table->cells.count)
        fputc('\n', out);
    hg_table_finish(table, out);
}

static void warn_of_down(FILE *out, const json_t *ledger, const char *list, const char *field)
{
    size_t index, down = 0;
    const char *first = "";
    json_t *rows = json_object_get(ledger, list), *row;
    json_array_foreach (rows, index, row)
        if (strcmp(hg_text_at(row, field), "down") == 0 && down++ == 0)
            first = hg_text_at(row, "name");
    if (down)
        hg_print_line(out, HG_ALARM "%zu of %zu %s down: %s%s", down, json_array_size(rows), list, first,
                      down > 1 ? ", ..." : "");
}

static void warn_of_stopped_readers(FILE *out, const json_t *ledger)
{
    size_t index;
    json_t *stopped = json_object_get(ledger, "stopped_readers"), *row;
    json_array_foreach (stopped, index, row)
        hg_print_line(out, HG_ALARM "Process %lld (%s) is stopped: continue it or end it",
                      hg_count_at(row, "pid"), hg_text_at(row, "program"));
    if (json_is_true(json_object_get(ledger, "dpdk_locked")))
        hg_print_line(out, HG_ALARM "A reader has left DPDK's memory locked, so none can start%s",
                      json_array_size(stopped) ? "" : ": restart this process");
}

static void print_hidden_loss(FILE *out, const json_t *ledger)
{
    static const char *const lists[] = {"inputs", "sensors"};
    size_t index, named = 0;
    json_t *row;
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
        json_array_foreach (json_object_get(ledger, lists[list]), index, row) {
            if (!json_is_true(json_object_get(row, "hides_loss")))
                continue;
            char *name = hg_printable(hg_text_at(row, "name"));
            fprintf(out, "%s%s", named++ ? ", " : "Not counted here: what is dropped inside ", name);
            free(name);
        }
    }
    if (named)
        fputc('\n', out);
}

static bool inputs_may_have_lost_more(const json_t *ledger)
{
    size_t index;
    json_t *input;
    json_array_foreach (json_object_get(ledger, "inputs"), index, input)
        if (hg_count_at(input, "outages") || json_is_true(json_object_get(input, "hides_loss")))
            return true;
    return false;
}

static void print_outages(FILE *out, const json_t *ledger)
{
    size_t index;
    json_t *input;
    json_array_foreach (json_object_get(ledger, "inputs"), index, input) {
        long long outages = hg_count_at(input, "outages");
        if (outages)
            hg_print_line(out, "Frames may be missing: %s has lost its link or promiscuous mode %lld time%s",
                          hg_text_at(input, "name"), outages, hg_plural(outages));
    }
}

static void print_summary(FILE *out, const json_t *ledger)
{
    hg_print_line(out, "%s %s, %s mode, up %s", hg_text_at(ledger, "program"), hg_text_at(ledger, "version"),
                  hg_text_at(ledger, "mode"), hg_figure_seconds(hg_number_at(ledger, "uptime")).text);
    struct hg_figure loss = hg_figure_count(hg_count_at(ledger, "loss")),
                     received = hg_figure_count(hg_count_at(ledger, "received"));
    if (rate_at(ledger, "loss") > 0)
        fprintf(out, HG_ALARM "Losing %s frames a second: %s lost so far, %s received\n",
                hg_figure_rate(rate_at(ledger, "loss")).text, loss.text, received.text);
    else if (hg_count_at(ledger, "loss"))
        fprintf(out, "No loss now, but %s lost earlier, %s received\n", loss.text, received.text);
    else
        fprintf(out, "%s, %s received\n",
                inputs_may_have_lost_more(ledger) ? "No loss counted" : "Nothing lost", received.text);
    print_outages(out, ledger);
    print_hidden_loss(out, ledger);
    warn_of_down(out, ledger, "inputs", "link");
    warn_of_down(out, ledger, "outputs", "link");
    warn_of_down(out, ledger, "sensors", "state");
    long long stranded = hg_count_at(ledger, "stranded");
    if (stranded == 1)
        fputs(HG_ALARM "1 frame waits for a reader that is down, and counts as lost until it returns\n", out);
    else if (stranded)
        fprintf(out,
                HG_ALARM "%s frames wait for a reader that is down, and count as lost until it returns\n",
                hg_figure_count(stranded).text);
    warn_of_stopped_readers(out, ledger);
    hg_print_poor_spread(out, ledger);
    const char *history_fault = hg_text_at(json_object_get(ledger, "history"), "fault");
    if (*history_fault)
        hg_print_line(out, HG_ALARM "The history is skipping records: %s", history_fault);
    if (*hg_text_at(ledger, "state_fault"))
        hg_print_line(out, HG_ALARM "Drains and shunts are not being saved: %s",
                      hg_text_at(ledger, "state_fault"));
}

static void print_inputs(FILE *out, const json_t *ledger)
{
    struct hg_table table = HG_TABLE("INPUT", "LINK", ">PKT/S", ">BIT/S", ">RECEIVED", ">MISSED");
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(ledger, "inputs"), index, row) {
        hg_table_text(&table, hg_text_at(row, "name"));
        hg_table_text(&table, hg_text_at(row, "link"));
        add_rate(&table, rate_at(row, "received"));
        add_rate(&table, rate_at(row, "bytes") * 8);
        hg_table_count(&table, hg_count_at(row, "received"));
        hg_table_count(&table, hg_count_at(row, "missed"));
    }
    finish(&table, out);
}

static void print_sensors(FILE *out, const json_t *ledger)
{
    struct hg_table table =
        HG_TABLE("SENSOR", "GROUP", "STATE", ">PKT/S", ">BIT/S", ">CONNS", ">DELIVERED", ">LOST/S", ">LOST");
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(ledger, "sensors"), index, row) {
        hg_table_text(&table, hg_text_at(row, "name"));
        hg_table_text(&table, hg_text_at(row, "group"));
        hg_table_text(&table, hg_text_at(row, "state"));
        add_rate(&table, rate_at(row, "delivered"));
        add_rate(&table, rate_at(row, "bytes") * 8);
        hg_table_count(&table, hg_count_at(row, "connections"));
        hg_table_count(&table, hg_count_at(row, "delivered"));
        add_rate(&table, rate_at(row, "loss"));
        hg_table_count(&table, hg_count_at(row, "loss"));
    }
    finish(&table, out);
}

static void add_drop(struct hg_table *table, const char *where, const char *reason, long long count,
                     double rate)
{
    if (!count)
        return;
    hg_table_text(table, reason);
    hg_table_text(table, where);
    add_rate(table, rate);
    hg_table_count(table, count);
    hg_table_text(table, hg_is_loss(reason) ? "yes" : "no");
}

static void add_drops(struct hg_table *table, const char *where, const json_t *row)
{
    const json_t *rates = json_object_get(json_object_get(row, "per_second"), "dropped");
    const char *reason;
    json_t *count;
    json_object_foreach (json_object_get(row, "dropped"), reason, count)
        add_drop(table, where, reason, json_integer_value(count), hg_number_at(rates, reason));
}

static void print_drops(FILE *out, const json_t *ledger)
{
    struct hg_table table = HG_TABLE("DROPPED", "WHERE", ">PKT/S", ">TOTAL", "LOSS");
    char where[160];
    const char *name;
    size_t index;
    json_t *row;
    add_drop(&table, "NIC", "missed", hg_count_at(ledger, "missed"), rate_at(ledger, "missed"));
    add_drops(&table, "input", ledger);
    json_object_foreach (json_object_get(ledger, "groups"), name, row) {
        snprintf(where, sizeof where, "group %s", name);
        add_drops(&table, where, row);
    }
    json_array_foreach (json_object_get(ledger, "sensors"), index, row) {
        bool is_local = json_object_get(row, "queued") != NULL;
        snprintf(where, sizeof where, "%s %s", is_local ? "unread in" : "wire to", hg_text_at(row, "name"));
        add_drop(&table, where, "lost", hg_count_at(row, "lost"), rate_at(row, "lost"));
        snprintf(where, sizeof where, "agent %s", hg_text_at(row, "name"));
        add_drop(&table, where, "agent_lost", hg_count_at(row, "agent_lost"), rate_at(row, "agent_lost"));
    }
    add_drop(&table, "sensors' queues", "stranded", hg_count_at(ledger, "stranded"), 0);
    add_drop(&table, "removed sensors", "lost", hg_count_at(ledger, "retired_lost"), 0);
    finish(&table, out);
}

/* The share leaves out removed sensors, whose delivered bytes are no longer known. */
static void print_shunted_bytes(FILE *out, const json_t *ledger)
{
    const char *name, *before = "\n";
    json_t *group, *sensor;
    json_object_foreach (json_object_get(ledger, "groups"), name, group) {
        double shunted = 0, delivered = 0;
        size_t index;
        json_array_foreach (json_object_get(ledger, "sensors"), index, sensor) {
            if (strcmp(hg_text_at(sensor, "group"), name) == 0) {
                shunted += hg_number_at(sensor, "shunted_bytes");
                delivered += hg_number_at(sensor, "bytes");
            }
        }
        if (!hg_count_at(group, "shunted_bytes"))
            continue;
        fputs(before, out);
        before = "";
        hg_print_line(out, "Shunts spared group %s %s bytes, %.1f%% of its sensors' traffic", name,
                      hg_figure_count(hg_count_at(group, "shunted_bytes")).text,
                      shunted > 0 ? 100 * shunted / (shunted + delivered) : 0);
    }
}

static void print_lcores(FILE *out, const json_t *ledger)
{
    struct hg_table table = HG_TABLE("LCORE", "ROLE", ">BUSY", ">PKT/S");
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(ledger, "lcores"), index, row) {
        hg_table_count(&table, hg_count_at(row, "id"));
        hg_table_text(&table, hg_text_at(row, "role"));
        hg_strings_take(&table.cells, hg_format("%.0f%%", hg_number_at(row, "busy") * 100));
        add_rate(&table, rate_at(row, "packets"));
    }
    finish(&table, out);
}

static void print_tables_in_use(FILE *out, const json_t *ledger)
{
    const json_t *flows = json_object_get(ledger, "flows"), *buffers = json_object_get(ledger, "buffers");
    fprintf(out, "\nConnections: %s of %s", hg_figure_count(hg_count_at(flows, "active")).text,
            hg_figure_count(hg_count_at(flows, "capacity")).text);
    long long moved = hg_count_at(flows, "moved"), untracked = hg_count_at(flows, "untracked");
    if (moved)
        fprintf(out, ", %s moved to another sensor so far", hg_figure_count(moved).text);
    if (untracked)
        fprintf(out, ", and %s frame%s untracked", hg_figure_count(untracked).text, hg_plural(untracked));
    fprintf(out, "\nBuffers: %s of %s\n", hg_figure_count(hg_count_at(buffers, "in_use")).text,
            hg_figure_count(hg_count_at(buffers, "total")).text);
}

void hg_view_status(FILE *out, json_t *ledger)
{
    print_summary(out, ledger);
    print_inputs(out, ledger);
    print_sensors(out, ledger);
    print_drops(out, ledger);
    print_shunted_bytes(out, ledger);
    hg_print_unseen(out, json_object_get(ledger, "unseen"));
    print_lcores(out, ledger);
    print_tables_in_use(out, ledger);
}
