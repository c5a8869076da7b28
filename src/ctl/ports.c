#include "ctl/figure.h"
#include "ctl/reply.h"
#include "ctl/table.h"
#include "ctl/views.h"

#define FIELD "  %-12s "

static const char *reported(const json_t *object, const char *key)
{
    return hg_text_or(object, key, "not reported");
}

static void print_link(FILE *out, const json_t *port)
{
    const json_t *link = json_object_get(port, "link");
    char speed[40] = "";
    if (hg_count_at(link, "megabits"))
        snprintf(speed, sizeof speed, " at %g Gbit/s", hg_number_at(link, "megabits") / 1000);
    hg_print_line(out, FIELD "%s%s, MTU %lld%s", "link", hg_text_at(link, "state"), speed,
                  hg_count_at(port, "mtu"),
                  json_is_true(json_object_get(port, "promiscuous")) ? ", promiscuous" : "");
}

static void print_queues(FILE *out, const char *label, const json_t *side)
{
    const char *buffers = hg_text_at(side, "buffers");
    hg_print_line(out, FIELD "%lld of %s frames%s%s", label, hg_count_at(side, "queues"),
                  hg_figure_count(hg_count_at(side, "frames")).text, *buffers ? ", in " : "", buffers);
}

static void print_rss(FILE *out, const json_t *rss)
{
    size_t index;
    json_t *tunnel;
    fprintf(out, FIELD "%s", "RSS", hg_text_at(rss, "hash"));
    json_array_foreach (json_object_get(rss, "tunnels"), index, tunnel)
        if (json_is_string(tunnel))
            fprintf(out, "%s%s", index ? ", " : ", also inside ", json_string_value(tunnel));
    fputc('\n', out);
}

static void print_errors_and_notices(FILE *out, const json_t *port)
{
    const char *name, *label = "errors";
    size_t index;
    json_t *value;
    json_object_foreach (json_object_get(port, "errors"), name, value) {
        hg_print_line(out, FIELD "%s %s", label, name, hg_figure_count(json_integer_value(value)).text);
        label = "";
    }
    if (*label)
        hg_print_line(out, FIELD "none", label);
    json_array_foreach (json_object_get(port, "notices"), index, value)
        if (json_is_string(value))
            hg_print_line(out, FIELD "it %s", "notice", json_string_value(value));
}

static void print_port(FILE *out, const json_t *port)
{
    const json_t *rx = json_object_get(port, "rx"), *tx = json_object_get(port, "tx");
    fputc('\n', out);
    hg_print_line(out, "%s: %s, port %lld, node %lld", hg_text_at(port, "name"), hg_text_at(port, "use"),
                  hg_count_at(port, "port"), hg_count_at(port, "node"));
    hg_print_line(out, FIELD "%s", "driver", hg_text_at(port, "driver"));
    hg_print_line(out, FIELD "%s", "firmware", reported(port, "firmware"));
    print_link(out, port);
    print_queues(out, "RX queues", rx);
    hg_print_line(out, FIELD "%s", "RX burst", reported(rx, "burst"));
    print_rss(out, json_object_get(port, "rss"));
    hg_print_line(out, FIELD "%s", "time stamps",
                  json_is_true(json_object_get(rx, "stamps")) ? "the port's own" : "when a frame is read");
    print_queues(out, "TX queues", tx);
    hg_print_line(out, FIELD "%s", "TX burst", reported(tx, "burst"));
    print_errors_and_notices(out, port);
}

void hg_view_ports(FILE *out, json_t *result)
{
    size_t index;
    json_t *port;
    hg_print_line(out, "headgate %s on %s, with %s addresses for DMA", hg_text_at(result, "version"),
                  hg_text_at(result, "dpdk"), hg_text_at(result, "iova"));
    json_array_foreach (json_object_get(result, "ports"), index, port)
        print_port(out, port);
}
