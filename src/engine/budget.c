#include "engine/budget.h"

#define SHALLOWEST_QUEUE 256u
#define USUAL_QUEUE 512u
#define FEWEST_FOR_QUEUES (2 * HG_DEEPEST_QUEUE)
#define USUAL_FOR_QUEUES (8 * HG_DEEPEST_QUEUE)
#define JUMBOS_IN_TRANSIT 1024

static unsigned transmit_queues(const struct hg_engine *engine)
{
    unsigned queues = 0;
    for (unsigned i = engine->input_count; i < engine->port_count; i++)
        queues += engine->ports[i].tx_queues;
    return queues;
}

/* A NIC keeps a buffer in every descriptor, and frees what it has sent only when it needs the place. */
static unsigned in_descriptors(const struct hg_engine *engine, bool receiving)
{
    unsigned buffers = 0;
    for (const struct hg_port *port = engine->ports; port < engine->ports + engine->port_count; port++)
        if (port->is_hardware)
            buffers +=
                receiving ? port->rx_queues * port->rx_descriptors : port->tx_queues * port->tx_descriptors;
    return buffers;
}

static unsigned in_transit(const struct hg_engine *engine)
{
    const struct hg_plan *plan = &engine->crew.plan;
    unsigned links = plan->lcores == 1 ? 0 : plan->workers + plan->senders;
    return in_descriptors(engine, false) + plan->lcores * (3 * HG_POOL_CACHE / 2 + 2 * HG_BURST) +
           links * (HG_LINK_MARK + HG_BURST) + plan->receivers * HG_HELD_FRAGMENTS;
}

static unsigned ring_sensors(const struct hg_config *config)
{
    unsigned rings = 0;
    for (unsigned i = 0; i < config->sensor_count; i++)
        rings += hg_sensor_ops(config->sensors[i].kind)->open != NULL;
    return rings;
}

static int too_few(unsigned has, unsigned lacks, struct hg_error *error)
{
    return hg_refuse(error, "--buffers: %u are too few for these lcores, ports and sensors; give at least %u",
                     has, has + lacks);
}

int hg_budget_create_pools(struct hg_engine *engine, const struct hg_config *config, struct hg_error *error)
{
    unsigned queues = transmit_queues(engine) + ring_sensors(config);
    unsigned fixed = in_descriptors(engine, true) + in_transit(engine),
             least = fixed + queues * SHALLOWEST_QUEUE;
    if (config->buffers && config->buffers < least)
        return too_few(config->buffers, least - config->buffers, error);

    unsigned full = RTE_MAX(queues * HG_DEEPEST_QUEUE, FEWEST_FOR_QUEUES);
    unsigned usual = RTE_MIN(full, RTE_MAX(queues * USUAL_QUEUE, USUAL_FOR_QUEUES));
    struct hg_pool_sizes sizes = {.plain = config->buffers ? config->buffers : fixed + usual,
                                  .note = sizeof(struct hg_note)};
    /* Buffers beyond this stay unused, rather than call for jumbos to match. */
    engine->buffers_for_queues = RTE_MIN(sizes.plain - fixed, RTE_MAX(full, USUAL_FOR_QUEUES));
    sizes.jumbo =
        JUMBOS_IN_TRANSIT + in_descriptors(engine, false) +
        (engine->buffers_for_queues + engine->crew.plan.receivers * HG_HELD_FRAGMENTS) / HG_JUMBO_COST;

    for (const struct hg_port *input = engine->ports; input < engine->ports + engine->input_count; input++) {
        unsigned at = 0;
        while (at < engine->pool_count && engine->pool_sockets[at] != input->socket)
            at++;
        if (at < engine->pool_count)
            continue;
        if (hg_pools_create(&engine->pools[at], sizes, input->socket, error))
            return -1;
        engine->pool_sockets[engine->pool_count++] = input->socket;
    }
    return 0;
}

void hg_budget_settle(struct hg_engine *engine)
{
    /* Virtual ports too may keep buffers for good. */
    for (unsigned i = 0; i < engine->pool_count; i++) {
        unsigned left = rte_mempool_avail_count(engine->pools[i].plain);
        left -= RTE_MIN(left, in_transit(engine));
        engine->buffers_for_queues = RTE_MIN(engine->buffers_for_queues, left);
    }
}

struct hg_pools hg_budget_pools_near(const struct hg_engine *engine, int socket)
{
    for (unsigned i = 0; i < engine->pool_count; i++)
        if (engine->pool_sockets[i] == socket)
            return engine->pools[i];
    return engine->pools[0];
}

unsigned hg_engine_depth(const struct hg_engine *engine, const struct hg_config *config,
                         struct hg_error *error)
{
    unsigned queues = RTE_MAX(transmit_queues(engine) + ring_sensors(config), 1u);
    unsigned depth = engine->buffers_for_queues / queues;
    if (depth >= SHALLOWEST_QUEUE)
        return RTE_MIN(depth, HG_DEEPEST_QUEUE);
    too_few(engine->pools[0].plain->size, queues * SHALLOWEST_QUEUE - engine->buffers_for_queues, error);
    return 0;
}
