/*
 * When a frame arrived, and how long it was before it was trimmed. The receive stage stamps frames only while
 * the snapshot's needs_arrival is set, or if it merges inputs by time. Whoever holds a frame may call the
 * inline functions.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <rte_mbuf.h>

#include "base/clock.h"
#include "base/error.h"

/* The mbuf flag of a frame that has a stamp. */
#define HG_STAMPED RTE_MBUF_F_LAST_FREE

/* It lies at the start of the headroom, and begins with the time as ipfixprobe expects to find it there. */
struct hg_stamp {
    uint32_t nanoseconds, seconds; /* of the wall clock */
    uint32_t cut;                  /* how many bytes a snap length has taken off the frame's end */
};

/* Registers the flag with DPDK, under the names that ipfixprobe looks up. Needs the EAL. Returns 0 or -1. */
int hg_stamps_register(struct hg_error *error);

static inline bool hg_is_stamped(const struct rte_mbuf *frame)
{
    return frame->ol_flags & HG_STAMPED;
}

static inline struct hg_stamp *hg_stamp_of(const struct rte_mbuf *frame)
{
    return frame->buf_addr;
}

/* The stamp for a time of the wall clock, in nanoseconds. */
static inline struct hg_stamp hg_stamp_at(uint64_t time)
{
    return (struct hg_stamp){(uint32_t)(time % HG_SECOND), (uint32_t)(time / HG_SECOND), 0};
}

static inline void hg_stamp(struct rte_mbuf *frame, struct hg_stamp stamp)
{
    /* Assigned whole, a new stamp goes through the stack, where reading it back stalls. */
    struct hg_stamp *own = hg_stamp_of(frame);
    own->nanoseconds = stamp.nanoseconds;
    own->seconds = stamp.seconds;
    own->cut = stamp.cut;
    frame->ol_flags |= HG_STAMPED;
}

/* Gives a copy of a frame the stamp of its model, if that has one. */
static inline void hg_stamp_like(struct rte_mbuf *copy, const struct rte_mbuf *model)
{
    if (hg_is_stamped(model))
        hg_stamp(copy, *hg_stamp_of(model));
}

/* When the frame arrived, in nanoseconds of the wall clock. A frame without a stamp gets the present time. */
static inline uint64_t hg_arrived_at(const struct rte_mbuf *frame)
{
    const struct hg_stamp *stamp = hg_stamp_of(frame);
    return hg_is_stamped(frame) ? stamp->seconds * HG_SECOND + stamp->nanoseconds : hg_wall_clock_now();
}

/* The frame's length without a snap length. Tags and tunnels that were removed are not part of it. */
static inline uint32_t hg_original_length(const struct rte_mbuf *frame)
{
    return frame->pkt_len + (hg_is_stamped(frame) ? hg_stamp_of(frame)->cut : 0);
}

/* Records that this many bytes were taken off the frame's end. */
static inline void hg_record_cut(struct rte_mbuf *frame, uint32_t bytes)
{
    if (hg_is_stamped(frame))
        hg_stamp_of(frame)->cut += bytes;
}

/*
 * A clock by which a port stamps its frames. Ports whose stamps can be compared point to the same one, and
 * their frames are merged by time.
 */
struct hg_port_clock {
    /*
     * Where the driver puts the ticks: DPDK's RX time stamp. A port that calls hg_stamp itself has no flag.
     */
    int field;
    uint64_t flag;

    /* The lcores read one of these while the control thread writes the other. */
    struct hg_clock_reading {
        uint64_t ticks, time; /* the device's clock and the wall clock at one moment */
        uint64_t scale;       /* nanoseconds a tick, times 2^32 */
    } readings[2];
    atomic_uint current;
};

/*
 * Tells the lcores how ticks map to the wall clock. One thread may call it, at most every few milliseconds.
 */
static inline void hg_port_clock_set(struct hg_port_clock *clock, struct hg_clock_reading reading)
{
    unsigned next = !atomic_load_explicit(&clock->current, memory_order_relaxed);
    clock->readings[next] = reading;
    atomic_store_explicit(&clock->current, next, memory_order_release);
}

/*
 * Stamps a burst that a port has just given: by the port's clock where a frame has its ticks, and otherwise
 * with the present time or just before. clock is NULL for a port that has none. The frames of a port that
 * calls hg_stamp itself are left alone.
 */
void hg_stamp_burst(const struct hg_port_clock *clock, struct rte_mbuf *const frames[], unsigned count);
