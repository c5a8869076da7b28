/* The drivers' own counts of overruns, read from a stand-in for the kernel. */
#include <net/if.h>
#include <string.h>

#include <bsd/string.h>
#include <linux/ethtool.h>

#include "port/ethtool.h"
#include "unit.h"

/* The statistic in place n has the value 10 to the power of n, so a sum shows which were taken. */
static const struct nic {
    const char *driver, *statistics[6];
    uint64_t overruns;
} nics[] = {
    {"mlx5_core", {"rx_packets", "rx_out_of_buffer", "rx_prio0_discards", "rx_discards_phy"}, 1010},
    {"i40e", {"rx_dropped", "tx_dropped", "rx_unknown_protocol", "port.rx_dropped"}, 1001},
    {"i40e", {"rx_dropped", "rx_missed_errors", "port.tx_dropped_link_down", "port.rx_discards"}, 1011},
    {"ice", {"rx_unicast", "rx_dropped", "rx_dropped.nic"}, 110},
    {"iavf", {"rx_discards", "tx_discards"}, 1},
    /* Its rx_dropped includes the frames that the kernel had no protocol for, which a socket did get. */
    {"ixgbe", {"rx_dropped", "rx_missed_errors", "rx_no_dma_resources"}, 110},
    {"vmxnet3", {"Rx Queue#", "  pkts rx OOB", "  pkts rx err", "Rx Queue#", "  pkts rx OOB"}, 10010},
    {"novel", {"rx_dropped", "rx_discards"}, 0},
};

static const struct nic *nic;
static bool gains_a_queue;

int __wrap_ioctl(int socket, unsigned long request, struct ifreq *interface);

int __wrap_ioctl(int socket, unsigned long request, struct ifreq *interface)
{
    (void)socket, (void)request;
    assert_string_equal(interface->ifr_name, "eth1");
    void *command = interface->ifr_data;
    struct ethtool_drvinfo *info = command;
    struct ethtool_gstrings *names = command;
    struct ethtool_stats *values = command;
    switch (*(uint32_t *)command) {
    case ETHTOOL_GDRVINFO:
        strlcpy(info->driver, nic->driver, sizeof info->driver);
        return 0;
    case ETHTOOL_GSTRINGS:
        for (size_t i = 0; nic->statistics[i]; names->len = ++i)
            strlcpy((char *)names->data + i * ETH_GSTRING_LEN, nic->statistics[i], ETH_GSTRING_LEN);
        return 0;
    default:
        for (uint64_t i = 0, value = 1; nic->statistics[i]; values->n_stats = ++i, value *= 10)
            values->data[i] = value;
        values->n_stats += gains_a_queue;
        return 0;
    }
}

static void each_driver_has_its_own_names(void **state)
{
    (void)state;
    for (nic = nics; nic < nics + sizeof nics / sizeof *nics; nic++) {
        struct hg_driver_overruns overruns;
        assert_true(hg_read_driver_overruns(-1, "eth1", &overruns));
        assert_int_equal(overruns.count, nic->overruns);
        assert_false(overruns.in_rx_dropped);
    }
}

static void ena_has_them_in_rx_dropped(void **state)
{
    (void)state;
    static const struct nic ena = {.driver = "ena"};
    struct hg_driver_overruns overruns;
    nic = &ena;
    assert_true(hg_read_driver_overruns(-1, "eth1", &overruns));
    assert_true(overruns.in_rx_dropped);
}

static void values_that_no_longer_fit_the_names_are_not_used(void **state)
{
    (void)state;
    struct hg_driver_overruns overruns;
    nic = nics;
    gains_a_queue = true;
    bool used = hg_read_driver_overruns(-1, "eth1", &overruns);
    gains_a_queue = false;
    assert_false(used);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_driver_has_its_own_names),
        cmocka_unit_test(ena_has_them_in_rx_dropped),
        cmocka_unit_test(values_that_no_longer_fit_the_names_are_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
