/*
 * One lcore's block of counters. Only that lcore writes it, in aligned words, so a reader needs no lock and
 * may see a count that is a moment old.
 *
 * To add a counter, add a field here, count in the pass that sees the event, and report it in
 * control/ledger.c. A new reason for not delivering a frame needs only a row in headgate/ledger.h.
 */
#pragma once

#include "datapath/sequencer.h"
#include "datapath/unseen_stats.h"
#include "flow/datagrams.h"
#include "flow/table.h"
#include "queue/sensor_stats.h"
#include "wire/unwrap.h"

struct hg_lcore_stats {
    uint64_t polls;       /* turns of the loop */
    uint64_t packets;     /* taken from input queues and from other lcores */
    uint64_t handed_over; /* to their owner in parallel mode, because they arrived on another lcore */
    uint64_t busy_ns;
    uint64_t worked_at;  /* when it last had something to do */
    uint64_t drained_at; /* during a stop, when it last found that it held no frame */

    /* received is by input. A frame that came in pieces counts once, and a probe does not count. */
    uint64_t received[HG_MAX_INPUTS];
    uint64_t dropped[HG_INPUT_DROP_COUNT];
    uint64_t passed, offered;                 /* by the top-level rules; the latter once for each group */
    uint64_t group_rule_drops[HG_MAX_GROUPS]; /* by column */

    struct hg_order_stats order;
    struct hg_flow_stats flows;
    struct hg_fragment_stats fragments;
    struct hg_unseen_stats unseen;
    struct hg_sensor_stats sensors[HG_MAX_SENSORS];
    struct hg_wire_stats wire; /* only in an agent's RX lcore */
    uint64_t moved;            /* times that a live connection changed its sensor in a group */
} __rte_cache_aligned;
