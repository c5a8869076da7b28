#include "port/drivers.h"

#include <string.h>

#include <rte_common.h>

static const struct hg_driver drivers[] = {
    {"net_af_packet", .fixed_queues = true, .packet_socket = true},
    {"net_af_xdp", .fixed_queues = true},
    {"net_pcap", .fixed_queues = true},
    {"net_ring", .fixed_queues = true},
    /* Its RSS is a filter in the kernel, which wants as many queues in as out. */
    {"net_tap", .avoid_rss = true},
};

const struct hg_driver *hg_driver_named(const char *name)
{
    static const struct hg_driver unknown = {.name = "unknown"};
    for (size_t i = 0; i < RTE_DIM(drivers); i++)
        if (strcmp(drivers[i].name, name) == 0)
            return &drivers[i];
    return &unknown;
}
