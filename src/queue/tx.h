/* What one lcore needs to hand tagged frames to sensors, and its counts of what became of them. */
#pragma once

#include "base/prefix.h"
#include "buffer/pools.h"
#include "buffer/tag.h"
#include "queue/sensor_stats.h"
#include "record/capture.h"
#include "wire/wrap.h"

/* The most frames that a sensor's ring, or the backlog of an output queue, holds. */
#define HG_DEEPEST_QUEUE 8000u

struct hg_tx;
struct hg_encap;

/* Fills pieces with the buffers to send for the frame. Returns their number, or 0 if buffers ran out. */
typedef unsigned hg_encap_fn(struct hg_tx *tx, const struct hg_encap *encap, struct rte_mbuf *frame,
                             struct rte_mbuf *pieces[HG_MOST_PIECES]);

/* How frames for one sensor leave a port. Part of a snapshot. */
struct hg_encap {
    struct hg_wrapper wrapper; /* the Ethernet header towards the sensor */
    int32_t longest_wrapped;   /* a frame up to this length needs the wrapper and nothing else */
    uint16_t mtu;
    hg_encap_fn *encapsulate; /* for a longer frame */
    struct hg_tunnel_ends {
        struct hg_prefix local, remote;
        uint32_t vni;
    } vxlan;
};

struct hg_parking;

struct hg_tx {
    struct hg_pools pools;
    const struct hg_encap *encaps; /* by sensor */
    unsigned depth;                /* of every queue */
    uint64_t now;
    bool more_waiting;  /* more frames are waiting already */
    bool shares_queues; /* other lcores write to the same rings and feeds */
    uint16_t stream;    /* the lcore's index, which tells its pieces apart */
    uint16_t id_step;   /* the number of lcores, rounded up so that IP ids stay apart when they wrap */
    struct hg_parking *parking;
    struct hg_recorder *recorder;         /* may be NULL */
    struct hg_sensor_stats *sensor_stats; /* by sensor, in the lcore's block of counters */
    uint16_t frames_cut[HG_MAX_SENSORS];
};

/* Counts and records a frame that the caller is about to free. */
static inline void hg_tx_count_drop(struct hg_tx *tx, const struct rte_mbuf *frame, enum hg_group_drop reason)
{
    tx->sensor_stats[hg_tag_sensor(frame)].dropped[reason]++;
    if (tx->recorder && reason != HG_GROUP_DROP_PARKED)
        hg_record_group_drop(tx->recorder, frame, reason, tx->now);
}

static inline void hg_tx_drop(struct hg_tx *tx, struct rte_mbuf *frame, enum hg_group_drop reason)
{
    hg_tx_count_drop(tx, frame, reason);
    rte_pktmbuf_free(frame);
}

/* Shows the captures the frames that have entered their queue. Call it before they are wrapped. */
static inline void hg_tx_capture(struct hg_tx *tx, struct rte_mbuf *const frames[], unsigned count)
{
    if (hg_is_capturing(tx->recorder))
        hg_capture_delivered(tx->recorder, frames, count);
}
