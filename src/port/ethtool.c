#include "port/ethtool.h"

#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>

#include <bsd/string.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <rte_common.h>

#include "base/memory.h"

/* The kernel writes as many as the driver has by then, whatever room it is told of. None comes near this. */
#define MOST_STATISTICS (1u << 18)

/* No frame is in two counts of one row. A name may be that of an older kernel, or stand once for each queue.
 */
static const struct driver {
    const char *name, *overruns[4];
    bool in_rx_dropped;
} drivers[] = {
    {.name = "mlx5_core", .overruns = {"rx_out_of_buffer", "rx_discards_phy"}},
    {.name = "i40e", .overruns = {"rx_dropped", "rx_missed_errors", "port.rx_dropped", "port.rx_discards"}},
    {.name = "ice", .overruns = {"rx_dropped", "rx_dropped.nic"}},
    {.name = "iavf", .overruns = {"rx_discards"}},
    {.name = "ixgbe", .overruns = {"rx_missed_errors", "rx_no_dma_resources"}},
    {.name = "vmxnet3", .overruns = {"  pkts rx OOB"}},
    {.name = "ena", .in_rx_dropped = true},
};

static bool ask(int socket, const char *name, void *command)
{
    struct ifreq request = {.ifr_data = command};
    strlcpy(request.ifr_name, name, sizeof request.ifr_name);
    return ioctl(socket, SIOCETHTOOL, &request) == 0;
}

static bool counts_overruns(const struct driver *driver, const char *statistic)
{
    for (size_t i = 0; i < RTE_DIM(driver->overruns) && driver->overruns[i]; i++)
        if (strncmp(statistic, driver->overruns[i], ETH_GSTRING_LEN) == 0)
            return true;
    return false;
}

static bool add_up(int socket, const char *name, const struct driver *driver, uint64_t *sum)
{
    const size_t names_size = sizeof(struct ethtool_gstrings) + (size_t)MOST_STATISTICS * ETH_GSTRING_LEN,
                 values_size = sizeof(struct ethtool_stats) + MOST_STATISTICS * sizeof(uint64_t);
    struct ethtool_gstrings *names = hg_zeroed(names_size);
    struct ethtool_stats *values = hg_zeroed(values_size);
    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_STATS;
    values->cmd = ETHTOOL_GSTATS;
    bool matches = ask(socket, name, names) && ask(socket, name, values) && names->len == values->n_stats;
    for (size_t i = 0; matches && i < names->len; i++)
        if (counts_overruns(driver, (const char *)names->data + i * ETH_GSTRING_LEN))
            *sum += values->data[i];
    hg_release_zeroed(names, names_size);
    hg_release_zeroed(values, values_size);
    return matches;
}

bool hg_read_driver_overruns(int socket, const char *name, struct hg_driver_overruns *overruns)
{
    struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
    *overruns = (struct hg_driver_overruns){0};
    if (!ask(socket, name, &info))
        return true;
    for (const struct driver *driver = drivers; driver < drivers + RTE_DIM(drivers); driver++)
        if (strcmp(info.driver, driver->name) == 0) {
            overruns->in_rx_dropped = driver->in_rx_dropped;
            return driver->in_rx_dropped || add_up(socket, name, driver, &overruns->count);
        }
    return true;
}

unsigned hg_read_rx_queue_count(int socket, const char *name)
{
    struct ethtool_channels channels = {.cmd = ETHTOOL_GCHANNELS};
    return ask(socket, name, &channels) ? channels.rx_count + channels.combined_count : 0;
}
