/*
 * What real NICs offer and how they behave, as their drivers' source has it. It is written down apart from
 * src/port/drivers.c, so that the one can be tested against the other.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where a frame is counted that finds its queue full. */
enum overflow_counter { IN_IMISSED, IN_Q_ERRORS_WITH_DROP_EN, NOWHERE_WITH_DROP_EN, NOWHERE };

/* Which rte_flow rules for RSS it takes. */
enum rule_support { NO_RULES, RULES_FOR_PLAIN_TYPES, RULES_FOR_GTP, RULES_FOR_TUNNELS };

/* What headgate should make of it with several RX lcores. */
enum expected_spread { TO_THE_OWNER, TCP_BY_PORTS, BY_PORTS, ONE_QUEUE };

struct nic_model {
    const char *label, *driver, *firmware;

    /* What rte_eth_dev_info_get reports. */
    uint16_t queues, descriptors, mtu, table_size;
    uint8_t key_size;
    uint64_t rss_types;
    bool offers_scatter, offers_stamps;

    uint16_t working_queues; /* if RSS or the counters reach fewer than it reports */
    bool needs_power_of_two, pairs_queues, lacks_promiscuous;
    uint16_t host_ring_size;
    uint8_t rings; /* of buffers, for each queue, if not 1 */
    uint8_t rings_with_scatter;
    uint8_t descriptors_per_scattered_frame;
    bool scatter_is_scalar, always_chains, never_chains;
    uint16_t buffer_limit; /* it fills no more of a buffer than this */

    uint16_t started_table_size; /* if it reports table_size only until it has started */
    bool resizes_table;
    bool ip_type_adds_ports, adds_tcp_ports, ignores_key, ignores_rss_at_configure;
    enum rule_support rules;

    enum overflow_counter overflows;
    bool bad_checksums_in_ierrors, drops_in_q_errors_too;
    const char *crc_xstat, *congestion_xstat;
    bool crc_only_in_xstat;
    bool clock_needs_timesync;

    enum expected_spread spread;
};

extern const struct nic_model nic_models[];
extern const size_t nic_model_count;

/* Ends the program if there is none. */
const struct nic_model *nic_model_labelled(const char *label);
