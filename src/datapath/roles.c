#include "datapath/roles.h"

#include <sys/param.h>

#define STAGES 3

static int make_pipeline(struct hg_roles *roles, const struct hg_dataplane_conf *conf, unsigned rx_queues,
                         struct hg_error *error)
{
    unsigned quarter = MAX(roles->lcores / 4, 1);
    roles->rx_lcores = conf->rx_lcores ? conf->rx_lcores : MIN(quarter, rx_queues);
    if (conf->is_agent)
        roles->rx_lcores = MIN(roles->rx_lcores, conf->ports.input_count);
    roles->tx_lcores = conf->tx_lcores ? conf->tx_lcores : quarter;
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
    /* Unless told otherwise, one lcore reads all of an agent's inputs, so that it can keep their order. */
    if (conf->is_agent)
        rx_queues = 1;
    bool staged = lcores >= STAGES || conf->rx_lcores || conf->tx_lcores;
    *roles = (struct hg_roles){
        .pipeline = conf->mode == HG_MODE_AUTO ? staged : conf->mode == HG_MODE_PIPELINE,
        .lcores = lcores,
        .rx_lcores = MIN(lcores, rx_queues),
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
