#include "datapath/roles.h"

#include <sys/param.h>

#define STAGES 3

/*
 * What a packet costs each stage in that stage's worst case, in proportion. docs/performance.md has the
 * figures.
 */
enum { RX_COST = 3, WORKER_COST = 5, TX_COST = 3 };

/* A stage's part of these lcores, to the nearest whole one. */
static unsigned share_of(unsigned lcores, unsigned cost, unsigned other_costs)
{
    unsigned total = cost + other_costs;
    return MAX((2 * lcores * cost + total) / (2 * total), 1);
}

static unsigned lcores_beside(const struct hg_roles *roles, unsigned taken)
{
    return roles->lcores - MIN(taken, roles->lcores);
}

static unsigned count_rx_lcores(const struct hg_roles *roles, const struct hg_dataplane_conf *conf,
                                unsigned rx_queues)
{
    if (conf->is_agent) {
        /* Unless told otherwise, one lcore reads all the inputs, so that it can keep their order. */
        unsigned inputs = MAX(conf->ports.input_count, 1), wanted = MAX(conf->rx_lcores, 1);
        return wanted <= inputs ? wanted : inputs * MIN(wanted / inputs, rx_queues);
    }
    if (conf->rx_lcores)
        return conf->rx_lcores;
    unsigned other_costs = WORKER_COST + (conf->tx_lcores ? 0 : TX_COST);
    return MIN(share_of(lcores_beside(roles, conf->tx_lcores), RX_COST, other_costs), rx_queues);
}

static int make_pipeline(struct hg_roles *roles, const struct hg_dataplane_conf *conf, unsigned rx_queues,
                         struct hg_error *error)
{
    roles->rx_lcores = count_rx_lcores(roles, conf, rx_queues);
    roles->tx_lcores = conf->tx_lcores
                           ? conf->tx_lcores
                           : share_of(lcores_beside(roles, roles->rx_lcores), TX_COST, WORKER_COST);
    if (roles->rx_lcores + roles->tx_lcores >= roles->lcores)
        return hg_refuse(
            error,
            "a pipeline of %u RX, %u TX and a worker needs %u forwarding lcores beside the main one, "
            "and there %s %u; give more with -l, or use --mode parallel",
            roles->rx_lcores, roles->tx_lcores, roles->rx_lcores + roles->tx_lcores + 1,
            roles->lcores == 1 ? "is" : "are", roles->lcores);
    roles->first_worker = roles->rx_lcores;
    roles->first_tx = roles->lcores - roles->tx_lcores;
    roles->workers = roles->first_tx - roles->first_worker;
    return 0;
}

int hg_roles_assign(struct hg_roles *roles, const struct hg_dataplane_conf *conf, unsigned lcores,
                    unsigned rx_queues, struct hg_error *error)
{
    bool staged = lcores >= STAGES || conf->rx_lcores || conf->tx_lcores;
    *roles = (struct hg_roles){
        .pipeline = conf->mode == HG_MODE_AUTO ? staged : conf->mode == HG_MODE_PIPELINE,
        .lcores = lcores,
        .rx_lcores = conf->is_agent ? 1 : MIN(lcores, rx_queues),
        .workers = lcores,
        .tx_lcores = lcores,
    };
    return roles->pipeline ? make_pipeline(roles, conf, rx_queues, error) : 0;
}

const char *hg_roles_name(const struct hg_roles *roles, unsigned index)
{
    if (!roles->pipeline)
        return "parallel";
    return hg_roles_is_worker(roles, index) ? "worker" : hg_roles_is_tx(roles, index) ? "tx" : "rx";
}
