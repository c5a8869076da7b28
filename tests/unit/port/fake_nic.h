/*
 * NICs that behave as a struct nic_model says. The linker sends headgate's ethdev calls here, and a call that
 * the real driver would refuse is refused.
 */
#pragma once

#include <rte_ethdev.h>

#include "nic_models.h"

/* All but the last are the ports of one card, which is that of the sample configuration. */
#define FAKE_NICS 4
extern const char *const fake_nic_names[FAKE_NICS];

#define FAKE_MOST_QUEUES 128
#define FAKE_LONGEST_TABLE 2048

enum fake_protocol { FAKE_TCP, FAKE_UDP, FAKE_SCTP, FAKE_OTHER, FAKE_PROTOCOLS };

struct fake_nic {
    const struct nic_model *model;
    bool started, promiscuous, drops_per_queue, stats_fail, clock_runs;
    struct rte_eth_rxmode rx_mode;
    uint16_t rx_queues, tx_queues, descriptors;
    struct rte_mempool *pool;
    struct rte_mbuf **buffers; /* that its rings hold */
    unsigned buffer_count;

    uint64_t rss_types;
    uint8_t key[52];
    uint16_t table[FAKE_LONGEST_TABLE], table_size;
    bool has_type_rules, type_rules[2][FAKE_PROTOCOLS]; /* by whether it is IPv6 */
    unsigned tunnel_rules;
    uint16_t queue_by_source[UINT8_MAX + 1]; /* by the last byte of the source MAC address */

    struct rte_eth_stats stats;
    uint64_t crc_errors, congestion_drops;
};

extern struct fake_nic fake_nics[FAKE_NICS];

/* Makes them all new devices of this model. Needs the EAL. */
void fake_nics_plug_in(const struct nic_model *model);

/* The queue for a packet. addresses holds the source and then the destination, each of width bytes. */
unsigned fake_nic_queue_of(const struct fake_nic *nic, const uint8_t *addresses, unsigned width,
                           enum fake_protocol protocol, const uint16_t ports[2]);

/* The longest frame that would arrive whole, without its checksum. */
unsigned fake_nic_longest_frame(const struct fake_nic *nic);

unsigned fake_nic_frames_per_queue(const struct fake_nic *nic);
bool fake_nic_has_vector_rx(const struct fake_nic *nic);

/* Each counts frames as the driver would. Frames with a bad IP checksum are delivered, and the rest lost. */
void fake_nic_overflow(struct fake_nic *nic, unsigned frames);
void fake_nic_congest(struct fake_nic *nic, unsigned frames);
void fake_nic_corrupt(struct fake_nic *nic, unsigned frames);
void fake_nic_receive_bad_checksums(struct fake_nic *nic, unsigned frames);

/* What its clock shows at this time of the monotonic clock. */
uint64_t fake_nic_ticks_at(const struct fake_nic *nic, uint64_t time);
