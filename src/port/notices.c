#include "port/notices.h"

#include "base/plural.h"
#include "eal/interfaces.h"
#include "port/interface_overruns.h"
#include "port/rss_setup.h"

/* What a site with jumbo frames commonly has. */
#define JUMBO_MTU 9000

char *hg_port_spread_limit(const struct hg_port *port)
{
    if (!port->is_hardware || port->use != HG_PORT_MIRROR || port->spread.owners < 2)
        return NULL;
    if (!hg_rss_is_usable(port))
        return hg_format("has one queue, since it cannot hash addresses alone with a symmetric key");
    if (port->rss.result == HG_RSS_KEY_IGNORED)
        return hg_format("ignored the symmetric key, %s",
                         port->rss.table_refused
                             ? "and may reorder connections; use a pipeline with one RX lcore"
                             : "and so uses one queue");
    if (port->rx_queues < port->spread.owners)
        return hg_format("has %u queue%s for %u lcores", port->rx_queues, hg_plural(port->rx_queues),
                         port->spread.owners);
    if (port->rss.result == HG_RSS_PORTS_TOO)
        return hg_format("hashes ports as well as addresses");
    return port->rss.table_refused ? hg_format("refused the redirection table") : NULL;
}

bool hg_port_hides_loss(const struct hg_port *port)
{
    return port->driver->hides_overflows || (port->is_hardware && port->driver == &hg_unknown_driver);
}

static void add_interface_notices(const struct hg_port *port, struct hg_strings *notices)
{
    const char *name = hg_eal_interface_of(port->id)->name;
    unsigned mtu = port->use == HG_PORT_MIRROR ? hg_nic_mtu(name) : 0;
    unsigned wanted = port->wishes.mtu ? port->wishes.mtu : JUMBO_MTU;
    if (mtu && mtu < wanted)
        hg_strings_take(notices,
                        hg_format("cannot receive jumbo frames: its MTU is %u; if the mirror has any, "
                                  "run 'ip link set %s mtu %u'",
                                  mtu, name, wanted));
}

void hg_port_notices(const struct hg_port *port, struct hg_strings *notices)
{
    if (port->interface)
        add_interface_notices(port, notices);
    if (!port->is_hardware)
        return;
    if (port->driver == &hg_unknown_driver)
        hg_strings_take(notices, hg_format("has the driver %s, which headgate does not know; it has cautious "
                                           "settings, and its count of missed frames may be incomplete",
                                           port->info.driver_name));
    if (hg_port_is_output(port))
        return;
    char *limit = hg_port_spread_limit(port);
    if (limit)
        hg_strings_take(notices, limit);
    if (port->rss.sender_rules_refused)
        hg_strings_add(notices,
                       "refused the rules that divide it by sender, so one RX lcore reads most of it");
    if (port->rx_descriptors < HG_INPUT_QUEUE_FRAMES)
        hg_strings_take(notices, hg_format("holds only %u frames a queue, so short bursts may overflow it",
                                           port->rx_descriptors));
    if (port->use == HG_PORT_MIRROR && !port->wishes.mtu && port->device_mtu < JUMBO_MTU)
        hg_strings_take(notices, hg_format("cannot receive jumbo frames: its MTU is %u", port->device_mtu));
    if (port->driver->hides_overflows)
        hg_strings_add(notices, "does not count frames that find a queue full; only its host sees that loss");
    if (port->rx_offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP && !port->clock)
        hg_strings_add(notices, "has a clock that does not run, so its time stamps are not used");
}
