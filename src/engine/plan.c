#include "engine/plan.h"

#include <sys/param.h>

#define STAGES 3

static int make_pipeline(struct hg_plan *plan, const struct hg_config *config, unsigned useful_receivers,
                         struct hg_error *error)
{
    unsigned quarter = MAX(plan->lcores / 4, 1);
    plan->receivers = config->rx_lcores ? config->rx_lcores : MIN(quarter, useful_receivers);
    plan->senders = config->tx_lcores ? config->tx_lcores : quarter;
    if (plan->receivers + plan->senders >= plan->lcores)
        return hg_refuse(
            error,
            "a pipeline of %u RX, %u TX and a worker needs %u forwarding lcores beside the main one, "
            "and there %s %u; give more with -l, or use --mode parallel",
            plan->receivers, plan->senders, plan->receivers + plan->senders + 1,
            plan->lcores == 1 ? "is" : "are", plan->lcores);
    plan->first_worker = plan->receivers;
    plan->first_sender = plan->lcores - plan->senders;
    plan->workers = plan->first_sender - plan->first_worker;
    return 0;
}

int hg_plan_make(struct hg_plan *plan, const struct hg_config *config, unsigned lcores,
                 unsigned useful_receivers, struct hg_error *error)
{
    bool staged = lcores >= STAGES || config->rx_lcores || config->tx_lcores;
    *plan = (struct hg_plan){
        .pipeline = config->mode == HG_MODE_AUTO ? staged : config->mode == HG_MODE_PIPELINE,
        .lcores = lcores,
        .receivers = MIN(lcores, useful_receivers),
        .workers = lcores,
        .senders = lcores,
    };
    return plan->pipeline ? make_pipeline(plan, config, useful_receivers, error) : 0;
}

const char *hg_plan_role(const struct hg_plan *plan, unsigned index)
{
    if (!plan->pipeline)
        return "parallel";
    return hg_plan_works(plan, index) ? "worker" : hg_plan_sends(plan, index) ? "tx" : "rx";
}
