#include "control/port_report.h"

#include <stdlib.h>

#include <rte_version.h>

#include "control/control.h"
#include "port/notices.h"
#include "port/rss_rules.h"

static json_t *firmware_json(const struct hg_port *port)
{
    char version[128];
    return rte_eth_dev_fw_version_get(port->id, version, sizeof version) ? json_null()
                                                                         : hg_json_text(version);
}

static json_t *link_json(const struct hg_port *port)
{
    struct rte_eth_link link = {0};
    bool known = !port->interface && rte_eth_link_get_nowait(port->id, &link) == 0 &&
                 link.link_status == RTE_ETH_LINK_UP && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN;
    return json_pack("{ss si}", "state", hg_port_has_link(port) ? "up" : "down", "megabits",
                     known ? (int)link.link_speed : 0);
}

static const char *long_frames_name(const struct hg_port *port)
{
    if (port->interface)
        return "buffers by length";
    if (port->receives_in_jumbos)
        return "jumbo buffers";
    return port->device_mtu > HG_BUFFER_ROOM ? "chained buffers" : "plain buffers";
}

static json_t *burst_json(const struct hg_port *port,
                          int (*get_mode)(uint16_t, uint16_t, struct rte_eth_burst_mode *), unsigned queues)
{
    struct rte_eth_burst_mode mode;
    return !queues || get_mode(port->id, 0, &mode) ? json_null() : hg_json_text(mode.info);
}

static json_t *rss_json(const struct hg_port *port)
{
    static const char *const results[] = {[HG_RSS_OFF] = "off",
                                          [HG_RSS_ADDRESSES] = "addresses",
                                          [HG_RSS_PORTS_TOO] = "addresses and ports",
                                          [HG_RSS_KEY_IGNORED] = "not symmetric"};
    json_t *tunnels = json_array();
    for (unsigned tunnel = 0; tunnel < HG_RSS_TUNNEL_COUNT; tunnel++)
        if (port->rss.tunnels >> tunnel & 1)
            json_array_append_new(tunnels, json_string(hg_rss_tunnel_names[tunnel]));
    return json_pack("{ss so}", "hash", results[port->rss.result], "tunnels", tunnels);
}

/* Drivers name their counters freely, so those of faults are told by these words. */
static bool counts_faults(const char *name)
{
    static const char *const words[] = {"bad",  "discard", "drop", "err",    "fail",
                                        "full", "miss",    "no_",  "nombuf", "out_of"};
    for (size_t i = 0; i < RTE_DIM(words); i++)
        if (strstr(name, words[i]))
            return true;
    return false;
}

static json_t *errors_json(const struct hg_port *port)
{
    json_t *errors = json_object();
    int count = rte_eth_xstats_get_names(port->id, NULL, 0);
    if (count <= 0)
        return errors;
    struct rte_eth_xstat_name *names = hg_need(calloc((size_t)count, sizeof *names));
    struct rte_eth_xstat *values = hg_need(calloc((size_t)count, sizeof *values));
    if (rte_eth_xstats_get_names(port->id, names, (unsigned)count) == count &&
        rte_eth_xstats_get(port->id, values, (unsigned)count) == count)
        for (int i = 0; i < count; i++)
            if (values[i].value && counts_faults(names[i].name))
                json_object_set_new(errors, names[i].name, json_integer((json_int_t)values[i].value));
    free(names);
    free(values);
    return errors;
}

static json_t *notices_json(const struct hg_port *port)
{
    struct hg_strings notices = {0};
    json_t *array = json_array();
    hg_port_notices(port, &notices);
    for (size_t i = 0; i < notices.count; i++)
        json_array_append_new(array, hg_json_text(notices.items[i]));
    hg_strings_clear(&notices);
    return array;
}

static json_t *port_json(const struct hg_port *port)
{
    static const char *const uses[] = {[HG_PORT_MIRROR] = "input",
                                       [HG_PORT_WIRE] = "input",
                                       [HG_PORT_OUTPUT] = "output",
                                       [HG_PORT_SENSOR] = "sensor"};
    json_t *rx = json_pack("{si si ss so sb}", "queues", port->rx_queues, "frames", port->rx_descriptors,
                           "buffers", long_frames_name(port), "burst",
                           burst_json(port, rte_eth_rx_burst_mode_get, port->rx_queues), "stamps",
                           port->clock != NULL);
    json_t *tx = json_pack("{si si so}", "queues", port->tx_queues, "frames", port->tx_descriptors, "burst",
                           burst_json(port, rte_eth_tx_burst_mode_get, port->tx_queues));
    return json_pack("{so si ss so so si so si sb so so so so so}", "name", hg_json_text(port->name), "port",
                     port->id, "use", uses[port->use], "driver", hg_json_text(port->info.driver_name),
                     "firmware", firmware_json(port), "node", port->socket, "link", link_json(port), "mtu",
                     port->device_mtu, "promiscuous", rte_eth_promiscuous_get(port->id) == 1, "rx", rx, "tx",
                     tx, "rss", rss_json(port), "errors", errors_json(port), "notices", notices_json(port));
}

void hg_command_ports(void *context, struct hg_call *call, const json_t *request __rte_unused)
{
    struct hg_control *control = context;
    json_t *ports = json_array();
    /* The telemetry thread reads the drivers' counters too. */
    pthread_mutex_lock(&control->lock);
    HG_FOR_EACH_PORT (port, &control->dataplane->ports)
        json_array_append_new(ports, port_json(port));
    pthread_mutex_unlock(&control->lock);
    hg_call_answer(call,
                   json_pack("{ss ss ss so}", "version", HG_VERSION, "dpdk", rte_version(), "iova",
                             rte_eal_iova_mode() == RTE_IOVA_PA ? "physical" : "virtual", "ports", ports));
}
