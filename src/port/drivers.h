/* What DPDK's drivers do differently from one another and do not report through rte_eth_dev_info. */
#pragma once

#include <stdbool.h>

struct hg_driver {
    const char *name; /* rte_eth_dev_info's driver_name */

    /* Its device arguments make the queues, and traffic comes on all of them whether they are read or not. */
    bool fixed_queues;
    /* It offers RSS that headgate cannot use. */
    bool avoid_rss;
    /* It reads a kernel packet socket, whose quirks are in af_packet.h. */
    bool packet_socket;
};

/* Never NULL: a driver that is not in the table has no quirks. */
const struct hg_driver *hg_driver_named(const char *name);
