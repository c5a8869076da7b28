#include "control/switchover.h"

#include <err.h>

#include "control/commands.h"
#include "control/feed_server.h"
#include "control/inspect.h"
#include "control/shunt_list.h"
#include "control/state.h"
#include "wire/answerer.h"

static bool differ(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) != 0 : a != b;
}

/* The old address is given up first, since the new one may have the same port. */
static int serve_metrics(struct hg_control *control, const char *address, struct hg_error *error)
{
    hg_metrics_close(control->metrics);
    control->metrics =
        address ? hg_metrics_open(control->events, address, hg_ledger_with_rule_hits, control, error) : NULL;
    return address && !control->metrics ? -1 : 0;
}

static int apply_metrics_and_sensors(struct hg_control *control, const struct hg_config *next,
                                     struct hg_error *error)
{
    bool moves = differ(control->config->metrics, next->metrics);
    if ((!moves || serve_metrics(control, next->metrics, error) == 0) &&
        hg_apply_sensors(control, next, error) == 0)
        return 0;
    struct hg_error second;
    if (moves && serve_metrics(control, control->config->metrics, &second))
        warnx("%s", second.text);
    return -1;
}

/* An output and a port: sensor may have changed places. */
static void update_port_uses(struct hg_port_table *ports, const struct hg_config *next)
{
    HG_FOR_EACH_OUTPUT (port, ports) {
        port->use = HG_PORT_SENSOR;
        for (size_t i = 0; i < next->outputs.count; i++)
            if (hg_port_table_find(ports, next->outputs.items[i]) == port)
                port->use = HG_PORT_OUTPUT;
    }
}

int hg_switch_over(struct hg_control *control, const struct hg_config *next, struct hg_error *error)
{
    const struct hg_config *running = control->config;
    struct hg_server *server = NULL;
    struct hg_state *state = NULL;
    if ((differ(running->control, next->control) &&
         !(server = hg_server_open(control->events, next->control, hg_commands, control, error))) ||
        (differ(running->state_file, next->state_file) && !(state = hg_state_claim(next, error))) ||
        apply_metrics_and_sensors(control, next, error)) {
        hg_server_close(server);
        hg_state_close(state);
        return -1;
    }

    if (server) {
        hg_server_close(control->server);
        control->server = server;
        hg_feed_server_move(control->feed_server, next->control);
    }
    if (state)
        hg_state_move(control, state);
    hg_shunt_list_regroup(control, next);
    update_port_uses(&control->dataplane->ports, next);
    hg_dataplane_set_idle(control->dataplane, next->idle);
    if (control->answerer)
        hg_answerer_set_ethertype(control->answerer, next->ethertype);
    return 0;
}
