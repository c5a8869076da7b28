/* What one lcore needs to hand tagged frames to sensors, and its counts of what became of them. */
#pragma once

#include <headgate/ledger.h>
#include <headgate/wire.h>

#include "base/prefix.h"
#include "buffer/pools.h"
#include "buffer/tag.h"

/* The most frames that a sensor's ring, or the backlog of an output queue, holds. */
#define HG_DEEPEST_QUEUE 8000u

/* One lcore writes it, in aligned words; the control thread reads it as it changes. */
struct hg_tally {
    uint64_t delivered, bytes;
    uint64_t dropped[HG_GROUP_DROP_COUNT];
};

/* sign is 1 to add and -1 to subtract. */
static inline void hg_tally_add(struct hg_tally *sum, const struct hg_tally *part, int sign)
{
    sum->delivered += (uint64_t)sign * part->delivered;
    sum->bytes += (uint64_t)sign * part->bytes;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        sum->dropped[reason] += (uint64_t)sign * part->dropped[reason];
}

/* The most buffers that one frame becomes: the longest frame over the least MTU. */
#define HG_MOST_PIECES 20

struct hg_sender;
struct hg_framing;

/* Puts the frame in pieces as it must leave the port, and returns their number: 0 for want of buffers. */
typedef unsigned hg_frame_fn(struct hg_sender *sender, const struct hg_framing *framing,
                             struct rte_mbuf *frame, struct rte_mbuf *pieces[HG_MOST_PIECES]);

/* How frames for one sensor leave a port. Part of a snapshot. */
struct hg_framing {
    uint8_t wrapper[16];     /* ends in the Ethernet header */
    int32_t longest_wrapped; /* a frame up to this length needs the wrapper and nothing else */
    uint16_t mtu, ethertype;
    hg_frame_fn *frame; /* for any other */
    struct hg_tunnel_ends {
        struct hg_prefix local, remote;
        uint32_t vni;
    } vxlan;
};

struct hg_parking;

struct hg_sender {
    struct hg_pools pools;
    const struct hg_framing *framings; /* by sensor */
    unsigned depth;                    /* of every queue */
    uint64_t now;
    bool hurried;                  /* more frames are waiting already */
    uint16_t stream, stream_count; /* tells this lcore's pieces from the others' */
    struct hg_parking *parking;
    struct hg_tally tallies[HG_MAX_SENSORS];
    uint16_t frames_cut[HG_MAX_SENSORS];
};

static inline void hg_sender_drop(struct hg_sender *sender, struct rte_mbuf *frame, enum hg_group_drop reason)
{
    sender->tallies[hg_tag_sensor(frame)].dropped[reason]++;
    rte_pktmbuf_free(frame);
}

static inline const struct hg_wire_ethernet *hg_framing_header(const struct hg_framing *framing)
{
    return (const void *)(framing->wrapper + sizeof framing->wrapper - sizeof(struct hg_wire_ethernet));
}
