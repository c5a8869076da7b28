#include "buffer/arrival.h"

#include <rte_bitops.h>
#include <rte_errno.h>
#include <rte_mbuf_dyn.h>

int hg_stamps_register(struct hg_error *error)
{
    /* The field says where in the buffer the stamp lies. It keeps the 0 that a new pool gives it. */
    static const struct rte_mbuf_dynfield offset = {
        .name = "rte_net_nfb_dynfield_header_offset", .size = sizeof(uint16_t), .align = sizeof(uint16_t)};
    static const struct rte_mbuf_dynflag stamped = {.name = "rte_net_nfb_dynflag_header_vld"};
    if (rte_mbuf_dynfield_register(&offset) < 0 ||
        rte_mbuf_dynflag_register_bitnum(&stamped, rte_bsf64(HG_STAMPED)) < 0)
        return hg_fail(error, "cannot register the buffers' time stamp (%s); reserve more hugepages",
                       rte_strerror(rte_errno));
    return 0;
}

static uint64_t time_of_ticks(struct hg_clock_reading reading, uint64_t ticks)
{
    return reading.time + (uint64_t)((__int128)(int64_t)(ticks - reading.ticks) * reading.scale >> 32);
}

/*
 * The frames arrived at some time since this thread's last burst. If that leaves room, they are stamped a
 * microsecond apart, because Zeek logs no byte counts for a connection whose frames all have one time.
 */
static void stamp_up_to_now(struct rte_mbuf *const frames[], unsigned count)
{
    static _Thread_local uint64_t last_burst;
    uint64_t now = hg_wall_clock_now();
    uint32_t step = now - last_burst >= count * HG_MICROSECOND ? HG_MICROSECOND : 0;
    last_burst = now;
    struct hg_stamp stamp = hg_stamp_at(now - (uint64_t)count * step);
    for (unsigned i = 0; i < count; i++) {
        stamp.nanoseconds += step;
        if (unlikely(stamp.nanoseconds >= HG_SECOND)) {
            stamp.nanoseconds -= HG_SECOND;
            stamp.seconds++;
        }
        hg_stamp(frames[i], stamp);
    }
}

void hg_stamp_burst(const struct hg_port_clock *clock, struct rte_mbuf *const frames[], unsigned count)
{
    if (clock && !clock->flag)
        return;
    if (!clock) {
        stamp_up_to_now(frames, count);
        return;
    }
    struct hg_stamp now = hg_stamp_at(hg_wall_clock_now());
    struct hg_clock_reading reading =
        clock->readings[atomic_load_explicit(&clock->current, memory_order_acquire)];
    for (unsigned i = 0; i < count; i++) {
        const uint64_t *ticks = RTE_MBUF_DYNFIELD(frames[i], clock->field, const uint64_t *);
        hg_stamp(frames[i],
                 frames[i]->ol_flags & clock->flag ? hg_stamp_at(time_of_ticks(reading, *ticks)) : now);
    }
}
