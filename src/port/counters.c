#include "port/counters.h"

#include "port/beneath.h"

void hg_port_find_counters(struct hg_port *port)
{
    struct hg_port_counters *counters = &port->counters;
    const char *const *names = port->driver->loss_xstats;
    /* A virtual function lacks the counters of the physical port. */
    for (unsigned i = 0; i < HG_MOST_LOSS_XSTATS && names[i]; i++)
        if (rte_eth_xstats_get_id_by_name(port->id, names[i], &counters->xstat_ids[counters->xstat_count]) ==
            0)
            counters->xstat_count++;
}

struct hg_port_counts hg_port_read_counts(struct hg_port *port)
{
    if (port->interface)
        return (struct hg_port_counts){hg_interface_bytes(port->interface),
                                       hg_interface_missed(port->interface)};
    const struct hg_driver *driver = port->driver;
    struct hg_port_counters *counters = &port->counters;
    struct rte_eth_stats stats;
    uint64_t xstats[HG_MOST_LOSS_XSTATS];
    if (rte_eth_stats_get(port->id, &stats) ||
        (counters->xstat_count &&
         rte_eth_xstats_get_by_id(port->id, counters->xstat_ids, xstats, counters->xstat_count) !=
             (int)counters->xstat_count))
        return counters->latest;

    uint64_t missed = stats.imissed + (driver->ierrors_include_delivered ? 0 : stats.ierrors);
    for (unsigned i = 0; driver->overflows_in_q_errors && i < RTE_DIM(stats.q_errors); i++)
        missed += stats.q_errors[i];
    for (unsigned i = 0; i < counters->xstat_count; i++)
        missed += xstats[i];
    if (counters->beneath)
        missed += hg_beneath_missed(counters->beneath);
    return counters->latest = (struct hg_port_counts){.bytes = stats.ibytes, .missed = missed};
}
