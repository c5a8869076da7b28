/* One forwarding lcore. Both modes run the same loop; they differ in which stages an lcore has. */
#pragma once

#include <rte_rcu_qsbr.h>

#include "engine/clock.h"
#include "engine/plan.h"
#include "engine/receive.h"
#include "engine/worker.h"
#include "sensor/outlet.h"

/*
 * The rings between lcores drop nothing. One that is fuller than the mark makes its producers stop taking
 * input, and the rest of it holds what they had already taken.
 */
#define HG_LINK_SLOTS 16384
#define HG_LINK_MARK 2048

enum hg_phase { HG_RUNNING, HG_DRAINING, HG_STOPPED };

/* What all the lcores share. Only the first two change once they run. */
struct hg_crew {
    _Atomic(const struct hg_snapshot *) snapshot;
    _Atomic enum hg_phase phase;
    struct rte_rcu_qsbr *readers; /* of the snapshot */
    struct hg_clock clock;
    struct hg_plan plan;
    struct hg_steering steering;
    struct hg_lcore *lcores[RTE_MAX_LCORE];
    struct rte_ring *inboxes[RTE_MAX_LCORE];  /* frames to classify */
    struct rte_ring *outboxes[RTE_MAX_LCORE]; /* tagged frames to send */
};

/* Rings that were over the mark when this lcore last added to them. */
struct hg_jams {
    unsigned count;
    const struct rte_ring *rings[RTE_MAX_LCORE];
};

/* For the control thread, which reads it as it changes. */
struct hg_pulse {
    uint64_t polls, packets, busy; /* the last in nanoseconds */
    uint64_t worked_at, drained_at;
};

struct hg_lcore {
    struct hg_crew *crew;
    unsigned index, id;
    bool spins;
    struct rte_ring *inbox, *outbox; /* NULL if nobody sends to it */
    struct hg_pulse pulse;
    struct hg_jams jammed_inboxes, jammed_outboxes;

    struct hg_receiver receiver;

    /* The lane of a destination: itself if this lcore serves it, else HG_DESTINATIONS plus who does. */
    uint16_t lane_of[HG_DESTINATIONS];
    int sole_lane; /* -1 if there are several */
    unsigned outlet_count;
    struct hg_outlet *outlets[HG_MAX_PORTS], *outlet_of[HG_MAX_PORTS];
    struct rte_ring *urgent[HG_MAX_PORTS]; /* beside outlets; NULL where another lcore sends those */
    struct hg_sender sender;
    struct hg_lanes lanes;

    struct hg_worker worker;
};

/* The loop of the struct hg_lcore given. Returns 0 once the phase is HG_STOPPED. */
int hg_lcore_run(void *argument);

/* The transmit stage, and the ways between lcores. */
hg_emit_fn hg_route;
hg_lane_fn hg_hand_over;
unsigned hg_flush_outlets(struct hg_lcore *lcore);
void hg_tend_rings(struct hg_lcore *lcore, bool collect);
bool hg_still_jammed(struct hg_jams *jams);
