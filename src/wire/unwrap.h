/*
 * The agent's side of the wire: it removes wrappers, joins pieces, and passes probes to the control thread.
 * An unwrapper belongs to one RX lcore, which alone may call it.
 */
#pragma once

#include <rte_ring.h>

#include <headgate/ledger.h>
#include <headgate/wire.h>

#include "buffer/pools.h"

#define HG_MAX_DAEMONS 64
#define HG_JOINS 256

/*
 * A daemon that sends to one input. To the daemon each input is an agent of its own, with its own session and
 * counts. The control thread reads the addresses and arrived as they change.
 */
struct hg_daemon_stats {
    uint64_t mac, input_mac; /* their six bytes */
    uint64_t arrived, heard_at;
    uint32_t session;
};

/* Part of the RX lcore's block of counters. */
struct hg_wire_stats {
    unsigned daemon_count;
    struct hg_daemon_stats daemons[HG_MAX_DAEMONS];
};

/* The reassembly of the current frame of one stream of pieces. */
struct hg_join {
    struct rte_mbuf *whole; /* NULL once it is complete or given up */
    uint64_t deadline;
    uint32_t stream; /* the daemon's number and the stream's; 0 if unused */
    uint16_t frame, total;
};

struct hg_unwrapper {
    struct hg_pools pools;
    struct rte_ring *probes; /* to the control thread */
    uint16_t ethertype;
    struct hg_wire_stats *stats;
    uint64_t *dropped; /* by enum hg_input_drop */
    uint64_t now, took_jumbo_at;
    unsigned dropped_in_call; /* what the running call is to return */
    unsigned joining;
    struct hg_join joins[HG_JOINS];
};

struct hg_unwrapped {
    unsigned kept;    /* original frames, which are left at the start of the array */
    unsigned dropped; /* frames that were counted under a reason. Probes and joined pieces are neither. */
};

/* Unwraps a burst in place, and takes over the frames that it does not keep. mac is the receiving port's. */
struct hg_unwrapped hg_unwrap(struct hg_unwrapper *unwrapper, const uint8_t mac[6], struct rte_mbuf *frames[],
                              unsigned count);

/* Gives up on frames whose next piece is overdue at this time. Returns their number. */
unsigned hg_unwrapper_expire(struct hg_unwrapper *unwrapper, uint64_t time);

/* Returns how many frames have come from this daemon to this input. Any thread may call it. */
uint64_t hg_wire_arrived(const struct hg_wire_stats *stats, const uint8_t mac[6], const uint8_t input_mac[6]);
