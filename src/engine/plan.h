/* Which forwarding lcore does what. They are numbered from 0: receivers first, senders last. */
#pragma once

#include "config/config.h"

struct hg_plan {
    bool pipeline;
    unsigned lcores;
    unsigned receivers;
    unsigned first_worker, workers;
    unsigned first_sender, senders;
};

/* useful_receivers is how many the inputs have queues for. Returns 0 or -1. */
int hg_plan_make(struct hg_plan *plan, const struct hg_config *config, unsigned lcores,
                 unsigned useful_receivers, struct hg_error *error);

static inline bool hg_plan_works(const struct hg_plan *plan, unsigned index)
{
    return index - plan->first_worker < plan->workers;
}

static inline bool hg_plan_sends(const struct hg_plan *plan, unsigned index)
{
    return index >= plan->first_sender;
}

const char *hg_plan_role(const struct hg_plan *plan, unsigned index);
