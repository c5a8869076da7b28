#include "datapath/prefault.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "datapath/lcore.h"

#define PAUSE_US 20000

/* The pages belong on the worker's node, and not on this thread's. */
static void prefer_node(unsigned node)
{
    unsigned long nodes = 1ul << node;
    syscall(SYS_set_mempolicy, MPOL_PREFERRED, &nodes, CHAR_BIT * sizeof nodes);
}

static void *prefault_tables(void *argument)
{
    struct hg_dataplane *dataplane = argument;
    const struct hg_roles *roles = &dataplane->roles;
    struct hg_prefault_progress progress[RTE_MAX_LCORE] = {0};
    while (dataplane->phase != HG_STOPPED) {
        bool idle = true;
        for (unsigned i = roles->first_worker; i < roles->first_worker + roles->workers; i++) {
            const struct hg_flows *flows = &dataplane->lcores[i]->worker.flows;
            struct hg_flow_table part = hg_flows_needed_soon(flows, &progress[i]);
            if (!part.lines)
                continue;
            prefer_node(rte_lcore_to_socket_id(dataplane->lcore_info[i].id));
            hg_flows_prefault(flows, part);
            idle = false;
        }
        if (idle)
            usleep(PAUSE_US);
    }
    return NULL;
}

int hg_prefault_start(struct hg_dataplane *dataplane)
{
    int failure = pthread_create(&dataplane->prefault_thread, NULL, prefault_tables, dataplane);
    dataplane->prefaults = !failure;
    if (!failure)
        pthread_setname_np(dataplane->prefault_thread, "hg.prefault");
    return failure;
}
