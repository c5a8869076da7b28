#include "port/beneath.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <linux/if_link.h>

#include "base/list.h"
#include "port/ethtool.h"
#include "port/interface_overruns.h"

struct hg_beneath {
    char name[IF_NAMESIZE];
    int socket;
    struct hg_overruns *overruns; /* NULL for a tap */
    uint64_t tap_drops;
};

/* sysfs has this count too, but may show another network namespace. */
static void update_tap_drops(struct hg_beneath *tap)
{
    struct ifaddrs *all;
    if (getifaddrs(&all))
        return;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        const struct rtnl_link_stats *counts = entry->ifa_data;
        if (counts && strcmp(entry->ifa_name, tap->name) == 0)
            tap->tap_drops += counts->tx_dropped - (uint32_t)tap->tap_drops; /* the kernel's wraps round */
    }
    freeifaddrs(all);
}

int hg_beneath_start(struct hg_port *port, struct hg_error *error)
{
    struct hg_beneath *beneath = port->counters.beneath = hg_need(calloc(1, sizeof *beneath));
    beneath->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (beneath->socket < 0 || !if_indextoname(port->info.if_index, beneath->name))
        return hg_fail(error, "port %s: cannot find its interface: %s", port->name, strerror(errno));
    if (port->driver->beneath == HG_TAP_BENEATH)
        return 0;
    unsigned queues = hg_read_rx_queue_count(beneath->socket, beneath->name);
    if (queues > port->rx_queues)
        return hg_refuse(
            error,
            "port %s reads %u of the %u queues of %s; raise its queue_count, or lower theirs with ethtool -L",
            port->name, port->rx_queues, queues, beneath->name);
    beneath->overruns = hg_overruns_start(beneath->name, beneath->socket);
    return 0;
}

uint64_t hg_beneath_missed(struct hg_beneath *beneath)
{
    if (beneath->overruns)
        return hg_overruns_total(beneath->overruns);
    update_tap_drops(beneath);
    return beneath->tap_drops;
}

void hg_beneath_stop(struct hg_beneath *beneath)
{
    if (!beneath)
        return;
    hg_overruns_stop(beneath->overruns);
    close(beneath->socket);
    free(beneath);
}
