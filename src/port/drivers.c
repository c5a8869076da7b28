/* The rows for NICs follow the drivers' source in DPDK 22.11 and 24.11. */
#include "port/drivers.h"

#include <string.h>

#include <rte_common.h>
#include <rte_version.h>

static const struct hg_driver drivers[] = {
    /*
     * With scatter, each frame takes eight descriptors and vector RX is off. imissed counts full queues only,
     * and not what the card drops when its own buffer or the bus is full.
     */
    {"mlx5_pci", "mlx5_auxiliary", .long_frames = HG_LONG_FRAMES_IN_JUMBOS,
     .inner_hash = HG_INNER_HASH_BY_LEVEL, .steers_by_source_mac = true, .clock = HG_CLOCK_BY_READ_CLOCK,
     .loss_xstats = {"rx_phy_discard_packets", "rx_phy_crc_errors"}},

    /* Its count of queues includes those of the VMDq pools, which RSS cannot reach. */
    {"net_i40e", .most_rx_queues = 64, .address_hash = HG_ADDRESS_HASH_BY_RULE},

    {"net_ice", .inner_hash = HG_INNER_HASH_OF_GTP, .steers_by_source_mac = true,
     .clock = HG_CLOCK_BY_TIMESYNC},

    /* A function of an E810 hashes as it is asked to. One of an X710 hashes ports too, and takes no rule. */
    {"net_iavf", .most_rx_queues = 16, .address_hash = HG_ADDRESS_HASH_IF_RULES_WORK},

    /*
     * An 82599's RSS reaches 16 queues. All chips but that one add frames with a bad IP, TCP or UDP checksum
     * to ierrors, although they deliver them.
     */
    {"net_ixgbe", .most_rx_queues = 16, .overflows_in_q_errors = true, .ierrors_include_delivered = true,
     .loss_xstats = {"rx_crc_errors", "rx_length_errors", "rx_undersize_errors", "rx_oversize_errors",
                     "rx_fragment_errors", "rx_jabber_errors", "rx_mac_short_packet_dropped"}},

    /* rx_drop_en must stay off: with it, overflows go to a register that the driver never reads. */
    {.name = "net_e1000_igb"},
    {.name = "net_e1000_em"},

    /*
     * With scatter, a second ring takes four more buffers for each descriptor and vector RX is off. Its
     * counters leave out the queues past the sixteenth.
     */
    {"net_bnxt", .long_frames = HG_LONG_FRAMES_IN_JUMBOS, .most_rx_queues = RTE_ETHDEV_QUEUE_STAT_CNTRS},

    /*
     * Each queue has two rings. Device versions before 6 refuse other numbers of queues. QEMU's device, which
     * is version 1, takes the driver's "no limit" on the buffers of a frame for a limit of one.
     */
    {"net_vmxnet3", .extra_buffers = 1, .queues_in_powers_of_two = true, .hides_key_size = true,
     .address_hash = HG_ADDRESS_HASH_UNLESS_UDP_TYPE, .firmware_without_scatter = "v1"},

    {"net_virtio", "net_virtio_user", .paired_queues = true, .host_sizes_rings = true,
     .hides_overflows = true, .promiscuous_is_optional = true},

    /*
     * It always hashes ports, and some instances ignore the key. Mirrored traffic comes in VXLAN, so several
     * queues would part the two directions of a connection. ierrors counts only bad checksums.
     */
    {"net_ena", .address_hash = HG_ADDRESS_HASH_IMPOSSIBLE, .ierrors_include_delivered = true,
     .promiscuous_is_optional = true},

    /* It fills at most 2 KB of a buffer. In DPDK 22.11 it has no chains, no RSS and no counters. */
    {"net_gve", .rss_after_start = true, .promiscuous_is_optional = true,
#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
     .long_frames = HG_LONG_FRAMES_ALWAYS_CHAINED},
#else
     .long_frames = HG_LONG_FRAMES_UNSUPPORTED, .hides_overflows = true},
#endif

    /* It has a queue in software, and the virtual function beneath it has one of its own. */
    {"net_netvsc", .extra_buffers = 1, .long_frames = HG_LONG_FRAMES_IN_JUMBOS},

    {HG_KERNEL_DRIVER,
     .address_hash = HG_ADDRESS_HASH_IMPOSSIBLE}, /* it spreads frames itself, without RSS */
    /* Its imissed leaves out rx_ring_full, but its 2,048 buffers run out before an input's ring is full. */
    {"net_af_xdp", .fixed_queues = true, .beneath = HG_NIC_BENEATH},
    {"net_pcap", .fixed_queues = true},
    {"net_ring", .fixed_queues = true},
    /* Its RSS is a filter in the kernel, which wants as many queues in as out. */
    {"net_tap", .paired_queues = true, .address_hash = HG_ADDRESS_HASH_IMPOSSIBLE, .beneath = HG_TAP_BENEATH},
};

/* It may have a second ring, as several drivers do. */
const struct hg_driver hg_unknown_driver = {"unknown", .extra_buffers = 1};

const struct hg_driver *hg_driver_named(const char *name)
{
    for (const struct hg_driver *driver = drivers; driver < drivers + RTE_DIM(drivers); driver++)
        if (strcmp(driver->name, name) == 0 || (driver->other_name && strcmp(driver->other_name, name) == 0))
            return driver;
    return &hg_unknown_driver;
}
