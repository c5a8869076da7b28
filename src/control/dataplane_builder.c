#include "control/dataplane_builder.h"

#include <err.h>

#include "port/device_clock.h"
#include "port/notices.h"
#include "sensor/sensor.h"

struct hg_flow_options hg_flow_options_of(const struct hg_config *config)
{
    return (struct hg_flow_options){
        .capacity = config->flows, .timeout = (uint32_t)((config->flow_timeout + HG_SECOND - 1) / HG_SECOND)};
}

unsigned hg_sensor_rings_of(const struct hg_config *config)
{
    unsigned rings = 0;
    for (unsigned i = 0; i < config->sensor_count; i++)
        rings += hg_sensor_has_ring(config->sensors[i].kind);
    return rings;
}

static int find_ports(struct hg_port_table *ports, const struct hg_config *config, struct hg_error *error)
{
    int result = 0;
    enum hg_port_use input = config->program == HG_AGENT ? HG_PORT_WIRE : HG_PORT_MIRROR;
    for (size_t i = 0; !result && i < config->inputs.count; i++) {
        result = hg_port_table_add(ports, "--input", config->inputs.items[i], input, error);
        ports->all[i].wishes =
            (struct hg_port_wishes){.mtu = config->input_mtus[i], .inner_hash = config->inner};
    }
    HG_FOR_EACH_INPUT (port, ports)
        port->wishes.stamps = input == HG_PORT_MIRROR && hg_inputs_share_a_card(ports);
    for (size_t i = 0; !result && i < config->outputs.count; i++)
        result = hg_port_table_add(ports, "--output", config->outputs.items[i], HG_PORT_OUTPUT, error);
    for (unsigned i = 0; !result && i < config->sensor_count; i++)
        if (config->sensors[i].kind == HG_SENSOR_PORT)
            result =
                hg_port_table_add(ports, "--sensor port", config->sensors[i].target, HG_PORT_SENSOR, error);
    return result;
}

static void print_notices(const struct hg_port_table *ports)
{
    HG_FOR_EACH_PORT (port, ports) {
        struct hg_strings notices = {0};
        hg_port_notices(port, &notices);
        for (size_t i = 0; i < notices.count; i++)
            warnx("port %s %s", port->name, notices.items[i]);
        hg_strings_clear(&notices);
    }
}

struct hg_dataplane *hg_dataplane_from_config(const struct hg_config *config, struct hg_error *error)
{
    struct hg_dataplane_conf conf = {
        .is_agent = config->program == HG_AGENT,
        .ethertype = config->ethertype,
        .mode = config->mode,
        .idle = config->idle,
        .rx_lcores = config->rx_lcores,
        .tx_lcores = config->tx_lcores,
        .buffers = config->buffers,
        .sensor_rings = hg_sensor_rings_of(config),
        .flows = hg_flow_options_of(config),
    };
    struct hg_dataplane *dataplane =
        find_ports(&conf.ports, config, error) ? NULL : hg_dataplane_create(&conf, error);
    if (dataplane)
        print_notices(&dataplane->ports);
    return dataplane;
}

int hg_start_sensor_ports(const struct hg_dataplane *dataplane, struct hg_port_table *ports,
                          const struct hg_config *config, struct hg_error *error)
{
    for (const struct hg_sensor_config *sensor = config->sensors;
         sensor < config->sensors + config->sensor_count; sensor++) {
        const struct hg_port *open =
            sensor->kind == HG_SENSOR_PORT ? hg_port_table_find(ports, sensor->target) : NULL;
        if (sensor->kind != HG_SENSOR_PORT || (open && hg_port_is_output(open)))
            continue;
        if (ports->count == HG_MAX_PORTS)
            return hg_refuse(error,
                             "sensor %s: %d ports are open already; restart to close those no longer used",
                             sensor->identity, HG_MAX_PORTS);
        if (hg_port_table_add(ports, "--sensor port", sensor->target, HG_PORT_SENSOR, error))
            return hg_error_locate(error, "a port that the EAL does not have needs a restart");
        if (hg_dataplane_start_port(dataplane, &ports->all[ports->count - 1], error)) {
            hg_port_close(&ports->all[--ports->count]);
            return hg_error_locate(error, "sensor %s", sensor->identity);
        }
    }
    return 0;
}
