/* Which forwarding lcore runs which stages. They are numbered from 0: RX lcores first, TX lcores last. */
#pragma once

#include "datapath/dataplane_conf.h"

/* In parallel mode the three ranges overlap. */
struct hg_roles {
    bool pipeline;
    unsigned lcores;
    unsigned rx_lcores;
    unsigned first_worker, workers;
    unsigned first_tx, tx_lcores;
};

/*
 * Divides the lcores among the stages, at start-up. rx_queues is the most that any input can have, or in an
 * agent that all can. Returns 0, or -1 if there are too few lcores.
 */
int hg_roles_assign(struct hg_roles *roles, const struct hg_dataplane_conf *conf, unsigned lcores,
                    unsigned rx_queues, struct hg_error *error);

static inline bool hg_roles_is_worker(const struct hg_roles *roles, unsigned index)
{
    return index - roles->first_worker < roles->workers;
}

static inline bool hg_roles_is_tx(const struct hg_roles *roles, unsigned index)
{
    return index >= roles->first_tx;
}

/* How many RX lcores share each of an agent's inputs. */
static inline unsigned hg_roles_readers_of_input(const struct hg_roles *roles, unsigned inputs)
{
    return roles->rx_lcores > inputs ? roles->rx_lcores / inputs : 1;
}

/*
 * The RX lcore that reads this queue of an agent's input. It must see every piece of a frame to join them, so
 * an input's queues go to different lcores only if they are divided by sender.
 */
static inline unsigned hg_roles_agent_reader(const struct hg_roles *roles, unsigned inputs, unsigned input,
                                             unsigned queue)
{
    return (input + inputs * (queue % hg_roles_readers_of_input(roles, inputs))) % roles->rx_lcores;
}

/* Whether every lcore writes to every ring and feed. */
static inline bool hg_roles_share_slots(const struct hg_roles *roles)
{
    return !roles->pipeline && roles->lcores > 1;
}

/* "rx", "worker", "tx" or "parallel". */
const char *hg_roles_name(const struct hg_roles *roles, unsigned index);
