/* One forwarding lcore. Both modes run the same loop; they differ in which stages an lcore has. */
#pragma once

#include "datapath/dataplane.h"
#include "datapath/lcore_rings.h"
#include "datapath/pacing.h"
#include "datapath/receive.h"
#include "datapath/worker.h"
#include "queue/txq.h"

struct hg_lcore {
    struct hg_dataplane *dataplane;
    unsigned index;
    uint64_t longest_sleep; /* kept here, since an lcore that sleeps may not look at a snapshot */

    struct hg_receiver receiver;
    struct hg_pacing pacing;

    /*
     * The next hop is the destination itself if this lcore transmits to it. Otherwise it is HG_DESTINATIONS
     * plus the index of the lcore that does.
     */
    uint16_t next_hop_of[HG_DESTINATIONS];
    int only_next_hop;     /* -1 if there are several */
    atomic_uint txq_count; /* a reload may add a port */
    struct hg_txq *txqs[HG_MAX_PORTS], *txq_of_port[HG_MAX_PORTS];
    struct rte_ring *urgent[HG_MAX_PORTS]; /* probes for each of txqs; NULL if another lcore sends them */
    struct hg_tx tx;
    struct hg_batches batches;
    struct hg_gathered gathered;

    struct hg_worker worker;
    struct hg_lcore_stats stats;
    struct hg_recorder recorder;

    struct hg_incoming from_inbox, from_outbox;
    unsigned outgoing_limit;   /* it keeps no more frames than this for each kind of ring */
    unsigned frames_sent_away; /* to other lcores, since it last read an input */
    struct hg_outgoing to_outboxes;
    struct hg_handover to_inboxes, to_stray_rings;
};

/* The loop of the struct hg_lcore given. Returns 0 once the phase is HG_STOPPED. */
int hg_lcore_run(void *argument);

/*
 * Takes tagged frames, and queues each for its sensor or for the lcore that serves that sensor. Only the
 * lcore itself may call this function and those below.
 */
hg_emit_fn hg_transmit;

/* Offers each TX queue's probes and backlog to its port. Returns how many backlog buffers were taken. */
unsigned hg_flush_txqs(struct hg_lcore *lcore);
