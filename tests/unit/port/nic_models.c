#include "nic_models.h"

#include <err.h>

#include <rte_ethdev.h>
#include <rte_version.h>

#define IP (RTE_ETH_RSS_IPV4 | RTE_ETH_RSS_IPV6)
#define TCP (RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV6_TCP)
#define UDP (RTE_ETH_RSS_NONFRAG_IPV4_UDP | RTE_ETH_RSS_NONFRAG_IPV6_UDP)
#define REST                                                                                                 \
    (RTE_ETH_RSS_SCTP | RTE_ETH_RSS_FRAG_IPV4 | RTE_ETH_RSS_FRAG_IPV6 | RTE_ETH_RSS_NONFRAG_IPV4_OTHER |     \
     RTE_ETH_RSS_NONFRAG_IPV6_OTHER)
#define EX (RTE_ETH_RSS_IPV6_EX | RTE_ETH_RSS_IPV6_TCP_EX | RTE_ETH_RSS_IPV6_UDP_EX)

#define OFFERS(queues_, descriptors_, mtu_, key_size_, table_size_, rss_types_)                              \
    .queues = (queues_), .descriptors = (descriptors_), .mtu = (mtu_), .key_size = (key_size_),              \
    .table_size = (table_size_), .rss_types = (rss_types_)

// clang-format off
#define MLX5 "mlx5_pci", OFFERS(1024, 32768, 9978, 40, 512, RTE_ETH_RSS_IP | TCP | UDP | EX),                 \
    .offers_scatter = true, .offers_stamps = true, .descriptors_per_scattered_frame = 8,                     \
    .scatter_is_scalar = true, .started_table_size = 4, .resizes_table = true, .rules = RULES_FOR_TUNNELS,   \
    .drops_in_q_errors_too = true
#define I40E "net_i40e", OFFERS(320, 4096, 9702, 52, 512, TCP | UDP | REST), .offers_scatter = true,         \
    .working_queues = 64
#define IAVF "net_iavf", OFFERS(256, 4096, 9702, 52, 64, IP | TCP | UDP | REST), .offers_scatter = true,     \
    .working_queues = 16
#define IXGBE "net_ixgbe", OFFERS(128, 4096, 15854, 40, 128, IP | TCP | UDP | EX), .offers_scatter = true,   \
    .overflows = IN_Q_ERRORS_WITH_DROP_EN, .crc_xstat = "rx_crc_errors"
#define BNXT(table_size) "net_bnxt",                                                                         \
    OFFERS(117, 8192, 9574, 40, table_size, IP | TCP | UDP | RTE_ETH_RSS_LEVEL_MASK), .offers_scatter = true, \
    .rings_with_scatter = 5, .scatter_is_scalar = true, .working_queues = 16, .drops_in_q_errors_too = true
#define VMXNET3(types) "net_vmxnet3", OFFERS(16, 4096, 9000, 0, 0, types), .offers_scatter = true, .rings = 2, \
    .needs_power_of_two = true, .started_table_size = 64
#define VIRTIO(key_size, table_size, types) "net_virtio", OFFERS(8, 32768, 9698, key_size, table_size, types), \
    .pairs_queues = true, .host_ring_size = 1024, .overflows = NOWHERE

const struct nic_model nic_models[] = {
    {"mlx5", MLX5, .crc_xstat = "rx_phy_crc_errors", .crc_only_in_xstat = true,
     .congestion_xstat = "rx_phy_discard_packets"},
    {"mlx5 virtual function", MLX5},
    {"i40e", I40E, .rules = RULES_FOR_PLAIN_TYPES},
    {"i40e with support-multi-driver", I40E, .spread = BY_PORTS},
    {"ice", "net_ice", OFFERS(64, 4096, 9702, 52, 2048, IP | TCP | UDP | REST), .offers_scatter = true,
     .offers_stamps = true, .clock_needs_timesync = true, .rules = RULES_FOR_GTP},
    {"iavf of an E810", IAVF, .rules = RULES_FOR_GTP},
    {"iavf of an X710", IAVF, .ip_type_adds_ports = true, .spread = BY_PORTS},
    {"ixgbe 82599", IXGBE, .working_queues = 16},
    {"ixgbe X550", IXGBE, .bad_checksums_in_ierrors = true},
    {"igb I210", "net_e1000_igb", OFFERS(4, 4096, 16361, 40, 128, IP | TCP | UDP | EX), .offers_scatter = true,
     .overflows = NOWHERE_WITH_DROP_EN},
    {"e1000", "net_e1000_em", OFFERS(2, 4096, 9216, 0, 0, 0), .offers_scatter = true, .spread = ONE_QUEUE},
    {"bnxt", BNXT(128)},
    {"bnxt P5", BNXT(0), .started_table_size = 64},
    {"vmxnet3 of QEMU", VMXNET3(IP | TCP), .firmware = "v1", .never_chains = true},
    {"vmxnet3 version 3", VMXNET3(IP | TCP), .firmware = "v3"},
    {"vmxnet3 version 4", VMXNET3(IP | TCP | UDP), .adds_tcp_ports = true, .spread = TCP_BY_PORTS},
    {"virtio with RSS", VIRTIO(40, 128, RTE_ETH_RSS_IP | TCP | UDP | EX), .offers_scatter = true},
    {"virtio without RSS or mergeable buffers", VIRTIO(0, 0, 0), .lacks_promiscuous = true, .spread = ONE_QUEUE},
    {"ena", "net_ena", OFFERS(32, 8192, 9216, 40, 128, TCP | UDP), .offers_scatter = true, .ignores_key = true,
     .lacks_promiscuous = true, .bad_checksums_in_ierrors = true, .spread = ONE_QUEUE},
#if RTE_VERSION >= RTE_VERSION_NUM(24, 11, 0, 0)
    {"gve", "net_gve", OFFERS(16, 2048, 8896, 40, 128, IP | TCP | UDP | EX), .always_chains = true,
     .buffer_limit = 2048, .lacks_promiscuous = true, .ignores_rss_at_configure = true},
#else
    {"gve", "net_gve", OFFERS(16, 1024, 8896, 0, 0, 0), .buffer_limit = 2048, .lacks_promiscuous = true,
     .overflows = NOWHERE, .spread = ONE_QUEUE},
#endif
    {"netvsc", "net_netvsc", OFFERS(64, 32768, 9978, 40, 128, IP | TCP | EX), .rings = 2},

    {"an unknown driver", "net_novel", OFFERS(8, 4096, 9600, 40, 128, IP | TCP | UDP), .rings = 2,
     .overflows = NOWHERE_WITH_DROP_EN},
    {"an unknown driver without a key", "net_novel", OFFERS(8, 4096, 9600, 0, 128, IP), .offers_scatter = true,
     .spread = ONE_QUEUE},
    {"an unknown driver that keeps its key", "net_novel", OFFERS(8, 4096, 9600, 40, 128, IP),
     .offers_scatter = true, .ignores_key = true, .spread = ONE_QUEUE},
};
// clang-format on

const size_t nic_model_count = RTE_DIM(nic_models);

const struct nic_model *nic_model_labelled(const char *label)
{
    for (size_t i = 0; i < nic_model_count; i++)
        if (strcmp(nic_models[i].label, label) == 0)
            return &nic_models[i];
    errx(1, "there is no model '%s'", label);
}
