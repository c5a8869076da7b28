/*
 * What DPDK's drivers do differently from one another and do not report through rte_eth_dev_info. Each field
 * is zero for a driver that behaves as the ethdev API describes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How frames that are longer than a plain buffer are best received. */
enum hg_long_frames {
    HG_LONG_FRAMES_SCATTERED,      /* in a chain of plain buffers; in jumbo buffers if it offers no scatter */
    HG_LONG_FRAMES_IN_JUMBOS,      /* every frame arrives in a jumbo buffer, and short ones are copied out */
    HG_LONG_FRAMES_ALWAYS_CHAINED, /* it chains plain buffers, but does not offer the scatter offload */
    HG_LONG_FRAMES_UNSUPPORTED,
};

/* What it takes to make RSS hash the addresses and not the ports. */
enum hg_address_hash {
    HG_ADDRESS_HASH_BY_TYPE,         /* asking for the IP types alone is enough */
    HG_ADDRESS_HASH_BY_RULE,         /* each packet type needs an rte_flow rule */
    HG_ADDRESS_HASH_IF_RULES_WORK,   /* by type, but only on the devices that would also take such a rule */
    HG_ADDRESS_HASH_UNLESS_UDP_TYPE, /* by type, but devices that offer the UDP type always add TCP's ports */
    HG_ADDRESS_HASH_IMPOSSIBLE,      /* so the port gets one queue */
};

/* Which rte_flow rules make RSS hash the addresses inside a tunnel. */
enum hg_inner_hash {
    HG_INNER_HASH_NO_RULES,
    HG_INNER_HASH_BY_LEVEL, /* a full RSS action of level 2, for any tunnel */
    HG_INNER_HASH_OF_GTP,   /* an RSS action with types alone, for GTP-U only */
};

/* How to read the clock by which it stamps every frame. */
enum hg_clock_access { HG_CLOCK_NONE, HG_CLOCK_BY_READ_CLOCK, HG_CLOCK_BY_TIMESYNC };

/* The kernel interface that a virtual port reads, whose loss the driver leaves out. */
enum hg_interface_beneath {
    HG_NO_INTERFACE,
    HG_TAP_BENEATH, /* the kernel counts what overflows it as tx_dropped */
    HG_NIC_BENEATH, /* it has overruns of its own, and may have more queues than the port */
};

#define HG_MOST_LOSS_XSTATS 8

struct hg_driver {
    const char *name, *other_name; /* rte_eth_dev_info's driver_name */

    /* Its device arguments make the queues, and traffic comes on all of them whether they are read or not. */
    bool fixed_queues;
    /* Each TX queue brings an RX queue with it, so an output must have only one. */
    bool paired_queues;
    bool queues_in_powers_of_two;
    uint16_t most_rx_queues; /* if fewer work than it offers */
    /* The host decides how many descriptors a queue has, whatever is asked for. */
    bool host_sizes_rings;
    /* The buffers that it takes for each RX descriptor, beyond the first. */
    uint8_t extra_buffers;
    enum hg_long_frames long_frames;
    const char *firmware_without_scatter; /* such a device offers scatter, and still loses long frames */

    enum hg_address_hash address_hash;
    enum hg_inner_hash inner_hash;
    bool steers_by_source_mac; /* an rte_flow rule can choose a queue by some bits of that address */
    bool hides_key_size;       /* it reports a size of 0, and reads 40 bytes */
    bool rss_after_start;      /* rte_eth_dev_configure ignores the key and the types */

    /* Loss is imissed plus ierrors, with these corrections. */
    bool ierrors_include_delivered;
    bool overflows_in_q_errors; /* once rx_drop_en is set */
    bool hides_overflows;       /* no counter says that a queue was full */
    const char *loss_xstats[HG_MOST_LOSS_XSTATS];
    enum hg_interface_beneath beneath;

    /* Without a promiscuous mode it still receives all that its host sends to it. */
    bool promiscuous_is_optional;
    enum hg_clock_access clock;
};

/* What stands for the driver of a kernel interface, which is in interface.h. */
#define HG_KERNEL_DRIVER "kernel"

/* The row of every driver that is not in the table. */
extern const struct hg_driver hg_unknown_driver;

/* Never NULL. */
const struct hg_driver *hg_driver_named(const char *name);
