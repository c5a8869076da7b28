/* How far each direction of one connection has come, and what a segment of it must therefore wait for. */
#pragma once

#include "datapath/segments.h"

/* A SYN may carry data that the SYN-ACK does not acknowledge. */
#define HG_MOST_SYN_DATA UINT16_MAX

#define HG_HOME_BITS 17
#define HG_PLACE_BITS 14

/* All are clear for an established connection that is in order. Shift the first three left by the side. */
enum hg_progress_state {
    HG_SIDE_UNSEEN = 1 << 0,  /* nothing is known of this direction */
    HG_SENT_SYN = 1 << 2,     /* and nothing since */
    HG_SENT_SYN_ACK = 1 << 4, /* and the handshake's last ACK has not passed */
    HG_WAITED_IN_VAIN = 1 << 6,
    HG_HAS_WAITING = 1 << 7,
    HG_PROGRESS_STATES = HG_TAG_MARK - 1,
};

/* The first three words lie as those of a segment do, so that a vector can compare them. */
struct hg_progress {
    uint32_t reached[2]; /* by side: the sequence number that follows what has passed */
    uint32_t state;      /* the connection's tag, and enum hg_progress_state; 0 in a vacant entry */
    uint32_t home : HG_HOME_BITS;
    uint32_t last_waiting : HG_PLACE_BITS; /* with HG_HAS_WAITING: the place of its newest waiting frame */
};

/* What a segment must wait for. Of two that face each other, the one with the lower value goes first. */
enum hg_obstacle { HG_NO_OBSTACLE, HG_NEEDS_HANDSHAKE_ACK, HG_NEEDS_SYN, HG_NEEDS_DATA };

/* Records that a direction has come at least this far. */
static inline void hg_progress_advance(struct hg_progress *progress, unsigned side, uint32_t number)
{
    if (progress->state & HG_SIDE_UNSEEN << side || (int32_t)(number - progress->reached[side]) > 0)
        progress->reached[side] = number;
    progress->state &= ~((uint32_t)HG_SIDE_UNSEEN << side);
}

/* A segment that is first in its direction shows that whatever came before it has passed, or never will. */
static inline void hg_progress_take_as_first(struct hg_progress *progress, const struct hg_segment *segment)
{
    if (!(segment->kind & HG_TCP_SYN))
        hg_progress_advance(progress, hg_segment_side(segment), hg_segment_end(segment) - segment->length);
}

static inline bool hg_repeats_syn(const struct hg_progress *progress, const struct hg_segment *syn)
{
    unsigned side = hg_segment_side(syn);
    return !(progress->state & HG_SIDE_UNSEEN << side) && progress->reached[side] == hg_segment_end(syn);
}

/* Whether this is the SYN-ACK for a SYN after which nothing has passed. */
static inline bool hg_answers_syn(const struct hg_progress *progress, const struct hg_segment *segment)
{
    unsigned peer = !hg_segment_side(segment);
    return segment->kind & HG_TCP_SYN && segment->kind & HG_TCP_ACK &&
           progress->state & HG_SENT_SYN << peer &&
           progress->reached[peer] - hg_segment_acknowledged(segment) <= HG_MOST_SYN_DATA;
}

static inline enum hg_obstacle hg_obstacle_of(const struct hg_progress *progress,
                                              const struct hg_segment *segment)
{
    unsigned side = hg_segment_side(segment), peer = !side;
    uint32_t unacknowledged = progress->reached[peer] - hg_segment_acknowledged(segment);
    if (!(segment->kind & HG_TCP_ACK))
        return HG_NO_OBSTACLE;
    if (segment->kind & HG_TCP_SYN)
        return hg_answers_syn(progress, segment) || hg_repeats_syn(progress, segment) ? HG_NO_OBSTACLE
                                                                                      : HG_NEEDS_SYN;
    if (progress->state & HG_SIDE_UNSEEN << peer || (int32_t)unacknowledged < 0)
        return HG_NEEDS_DATA;
    /* A server that speaks first acknowledges nothing new, but it has had the client's ACK. */
    return progress->state & HG_SENT_SYN_ACK << side ? HG_NEEDS_HANDSHAKE_ACK : HG_NO_OBSTACLE;
}

/* A SYN begins its direction anew, since the ports of a closed connection may be used again. */
static inline void hg_progress_record_syn(struct hg_progress *progress, const struct hg_segment *syn)
{
    unsigned side = hg_segment_side(syn), peer = !side;
    if (!(syn->kind & HG_TCP_ACK)) {
        progress->state &= ~(uint32_t)HG_PROGRESS_STATES | HG_HAS_WAITING;
        progress->state |= HG_SENT_SYN << side | HG_SIDE_UNSEEN << peer;
    } else {
        if (hg_obstacle_of(progress, syn) == HG_NEEDS_SYN)
            progress->state |= HG_SIDE_UNSEEN << peer;
        progress->state &= ~((uint32_t)HG_SIDE_UNSEEN << side);
        progress->state |= HG_SENT_SYN_ACK << side;
    }
    progress->reached[side] = hg_segment_end(syn);
}

/* Records that a segment has passed, in its turn or not. */
static inline void hg_progress_record(struct hg_progress *progress, const struct hg_segment *segment)
{
    const uint32_t handshake = HG_SENT_SYN | HG_SENT_SYN << 1 | HG_SENT_SYN_ACK | HG_SENT_SYN_ACK << 1;
    if (!(segment->kind & HG_TCP_SYN)) {
        hg_progress_advance(progress, hg_segment_side(segment), hg_segment_end(segment));
        progress->state &= ~(handshake | HG_WAITED_IN_VAIN);
    } else if (!hg_repeats_syn(progress, segment)) {
        hg_progress_record_syn(progress, segment);
    }
}
