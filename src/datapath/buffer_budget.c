#include "datapath/buffer_budget.h"

#include "datapath/lcore.h"

#define MIN_QUEUE_DEPTH 256u
#define DEFAULT_QUEUE_DEPTH 512u
/* The pools cannot grow, so by default they have this much for each sensor that a reload could add. */
#define LEAST_ADDED_DEPTH 128u
#define MIN_QUEUE_BUFFERS ((HG_MAX_SENSORS + 16) * LEAST_ADDED_DEPTH)
#define DEFAULT_QUEUE_BUFFERS (8 * HG_DEEPEST_QUEUE)
#define JUMBOS_IN_TRANSIT 1024

static unsigned transmit_queues(const struct hg_dataplane *dataplane)
{
    unsigned queues = 0;
    HG_FOR_EACH_OUTPUT (port, &dataplane->ports)
        queues += port->tx_queues;
    return queues;
}

static unsigned buffers_in_rx_descriptors(const struct hg_dataplane *dataplane, bool jumbo)
{
    unsigned buffers = 0;
    HG_FOR_EACH_PORT (port, &dataplane->ports)
        if (port->receives_in_jumbos == jumbo)
            buffers += hg_port_rx_buffers(port);
    return buffers;
}

/* A NIC frees what it has sent only when it needs the descriptor again. */
static unsigned tx_buffers_of(const struct hg_port *port)
{
    return port->is_hardware ? port->tx_queues * port->tx_descriptors : 0u;
}

static unsigned buffers_in_tx_descriptors(const struct hg_dataplane *dataplane)
{
    unsigned buffers = 0;
    HG_FOR_EACH_PORT (port, &dataplane->ports)
        buffers += tx_buffers_of(port);
    return buffers;
}

/* Those that wait to be joined count even without decap, since a reload can turn it on. */
static unsigned held_fragments(const struct hg_dataplane *dataplane)
{
    return dataplane->roles.rx_lcores * HG_HELD_FRAGMENTS + dataplane->roles.workers * HG_JOINER_BUFFERS;
}

/* Frames that wait for their turn, and the bursts that are being merged. */
static unsigned buffers_held_for_order(const struct hg_dataplane *dataplane, bool jumbo)
{
    unsigned inputs = dataplane->ports.input_count, waiting = HG_MOST_WAITING / (jumbo ? HG_JUMBO_COST : 1);
    return inputs > 1 ? dataplane->reading_lcores * (waiting + inputs * HG_BURST) : 0;
}

/* The most buffers that TX descriptors, pool caches, bursts, lcore rings and held frames can take. */
static unsigned buffers_in_transit(const struct hg_dataplane *dataplane)
{
    const struct hg_roles *roles = &dataplane->roles;
    unsigned links = roles->lcores == 1 ? 0 : roles->workers + roles->tx_lcores;
    links += hg_dataplane_has_strays(dataplane) ? dataplane->reading_lcores : 0;
    unsigned gathered = hg_roles_share_slots(roles) ? roles->lcores * HG_MOST_GATHERED : 0;
    return gathered + buffers_in_tx_descriptors(dataplane) +
           roles->lcores * (3 * HG_POOL_CACHE / 2 + 2 * HG_BURST) +
           links * (HG_LCORE_RING_WATERMARK + HG_BURST + 2 * HG_LCORE_RING_BATCH) +
           held_fragments(dataplane) + buffers_held_for_order(dataplane, false);
}

static int refuse_too_few_buffers(unsigned has, unsigned lacks, struct hg_error *error)
{
    return hg_refuse(error, "--buffers: %u are too few for these lcores, ports and sensors; give at least %u",
                     has, has + lacks);
}

int hg_budget_create_pools(struct hg_dataplane *dataplane, const struct hg_dataplane_conf *conf,
                           struct hg_error *error)
{
    unsigned queues = transmit_queues(dataplane) + conf->sensor_rings;
    unsigned fixed = buffers_in_rx_descriptors(dataplane, false) + buffers_in_transit(dataplane),
             least = fixed + queues * MIN_QUEUE_DEPTH;
    if (conf->buffers && conf->buffers < least)
        return refuse_too_few_buffers(conf->buffers, least - conf->buffers, error);

    unsigned full = RTE_MAX(queues * HG_DEEPEST_QUEUE, MIN_QUEUE_BUFFERS);
    unsigned usual = RTE_MIN(full, RTE_MAX(queues * DEFAULT_QUEUE_DEPTH, DEFAULT_QUEUE_BUFFERS));
    struct hg_pool_sizes sizes = {.plain = conf->buffers ? conf->buffers : fixed + usual,
                                  .priv_size = sizeof(struct hg_mbuf_priv)};
    /* Buffers beyond this limit stay unused, because using them would need more jumbo buffers too. */
    dataplane->buffers_for_queues = RTE_MIN(sizes.plain - fixed, RTE_MAX(full, DEFAULT_QUEUE_BUFFERS));
    sizes.jumbo = JUMBOS_IN_TRANSIT + buffers_held_for_order(dataplane, true) +
                  dataplane->roles.rx_lcores * HG_BURST + buffers_in_rx_descriptors(dataplane, true) +
                  buffers_in_tx_descriptors(dataplane) +
                  (dataplane->buffers_for_queues + held_fragments(dataplane)) / HG_JUMBO_COST;

    HG_FOR_EACH_INPUT (input, &dataplane->ports) {
        unsigned at = 0;
        while (at < dataplane->pool_count && dataplane->pool_sockets[at] != input->socket)
            at++;
        if (at < dataplane->pool_count)
            continue;
        if (hg_pools_create(&dataplane->pools[at], sizes, input->socket, error))
            return -1;
        dataplane->pool_sockets[dataplane->pool_count++] = input->socket;
    }
    return 0;
}

void hg_budget_subtract_port_buffers(struct hg_dataplane *dataplane)
{
    /* A virtual port may also keep buffers permanently, so count what is really left. */
    for (unsigned i = 0; i < dataplane->pool_count; i++) {
        unsigned left = rte_mempool_avail_count(dataplane->pools[i].plain);
        left -= RTE_MIN(left, buffers_in_transit(dataplane));
        dataplane->buffers_for_queues = RTE_MIN(dataplane->buffers_for_queues, left);
    }
}

static unsigned buffers_in_output(const struct hg_port *port)
{
    return hg_port_rx_buffers(port) + tx_buffers_of(port);
}

int hg_budget_check_port(const struct hg_dataplane *dataplane, const struct hg_port *port,
                         struct hg_error *error)
{
    unsigned needs = 2 * buffers_in_output(port), has = dataplane->buffers_for_queues;
    return needs > has ? refuse_too_few_buffers(dataplane->pools[0].plain->size, needs - has, error) : 0;
}

void hg_budget_add_port(struct hg_dataplane *dataplane, const struct hg_port *port)
{
    dataplane->buffers_for_queues -= RTE_MIN(buffers_in_output(port), dataplane->buffers_for_queues / 2);
}

struct hg_pools hg_budget_pools_near(const struct hg_dataplane *dataplane, int socket)
{
    for (unsigned i = 0; i < dataplane->pool_count; i++)
        if (dataplane->pool_sockets[i] == socket)
            return dataplane->pools[i];
    return dataplane->pools[0];
}

unsigned hg_budget_queue_depth(const struct hg_dataplane *dataplane, unsigned sensor_rings,
                               struct hg_error *error)
{
    unsigned queues = RTE_MAX(transmit_queues(dataplane) + sensor_rings, 1u);
    unsigned depth = dataplane->buffers_for_queues / queues;
    unsigned least = dataplane->running ? LEAST_ADDED_DEPTH : MIN_QUEUE_DEPTH;
    if (depth >= least)
        return RTE_MIN(depth, HG_DEEPEST_QUEUE);
    refuse_too_few_buffers(dataplane->pools[0].plain->size,
                           queues * MIN_QUEUE_DEPTH - dataplane->buffers_for_queues, error);
    return 0;
}
