/* One connection's entry in the table, and the stages of its life. */
#pragma once

#include <assert.h>

#include <headgate/limits.h>

#include "buffer/tag.h"
#include "packet/packet.h"

/* The flags in the top byte of a stamp. Any of them sends a packet down the slow path. */
enum hg_flow_state {
    HG_FLOW_FIN = 1 << 24, /* and the next bit, for the other direction */
    HG_FLOW_RESET = 1 << 26,
    HG_FLOW_AFFINITY = 1 << 27, /* no connection: it remembers the sensor of a key */
    HG_FLOW_BRIEF = 1 << 28,    /* so far it may be a probe, a flood or a short exchange such as DNS */
    HG_FLOW_OPENING = 1 << 29,  /* brief, and not established */
    HG_FLOW_ONE_MORE = 1 << 30, /* opening, and the next packet that is no SYN or RST establishes it */
};

/*
 * One more such flag, beyond an enum's range. A pass sets it to see the next packet. The slow path clears it.
 */
#define HG_FLOW_REVISIT (UINT32_C(1) << 31)

#define HG_FLOW_TIME (HG_FLOW_FIN - 1u)
#define HG_FLOW_BOTH_FINS (3u * HG_FLOW_FIN)

/* Outside TCP, a connection stays brief for this many packets: two DNS queries and their answers. */
#define HG_SHORT_EXCHANGE 4

/* A connection takes the slow path at every packet whose number is a multiple of this. */
#define HG_FLOW_CHECKPOINT 1024

struct hg_flow {
    uint64_t signature;   /* 0 in an empty slot */
    uint32_t packets;     /* since the connection began */
    uint32_t stamp;       /* the time of the last packet, and enum hg_flow_state */
    uint32_t verdicts[2]; /* by direction, as a rule set stores them; 0 for none */
    uint8_t sensors[HG_MAX_GROUPS];
};

#define HG_FLOWS_PER_LINE 2
static_assert(HG_FLOWS_PER_LINE * sizeof(struct hg_flow) == 64, "the entries fill a cache line");

/*
 * Counts an ordinary packet of a connection that is in its home line and has had a packet since the last
 * refresh, and returns the entry. For any other packet it changes nothing and returns NULL. The
 * flags in ignored are kept, and do not make a packet any less ordinary.
 */
static inline struct hg_flow *hg_flow_fast_update(struct hg_flow *home, uint64_t signature, uint8_t tcp_flags,
                                                  uint32_t now, uint32_t since_refresh, uint32_t ignored)
{
    struct hg_flow *flow = home + (home->signature != signature);
    uint32_t packets = flow->packets + 1, stamp = now | (flow->stamp & ignored);
    if (unlikely(flow->signature != signature || stamp - flow->stamp > since_refresh ||
                 (tcp_flags & HG_TCP_CONTROL) || packets % HG_FLOW_CHECKPOINT == 0))
        return NULL;
    flow->packets = packets;
    flow->stamp = stamp;
    return flow;
}

static inline bool hg_flow_closed_by_both(const struct hg_flow *flow)
{
    return (flow->stamp & HG_FLOW_BOTH_FINS) == HG_FLOW_BOTH_FINS;
}

static inline bool hg_flow_is_closed(const struct hg_flow *flow)
{
    return (flow->stamp & HG_FLOW_RESET) || hg_flow_closed_by_both(flow);
}

/* Counts a packet, and applies its TCP flags. */
static inline void hg_flow_advance(struct hg_flow *flow, unsigned direction, uint8_t tcp_flags)
{
    enum { LONGEST_HANDSHAKE = 16 };
    flow->stamp &= ~HG_FLOW_REVISIT;
    if (tcp_flags & HG_TCP_SYN) {
        /*
         * A late SYN may be a new connection on the same ports, or a forgery inside the old one. Counting
         * afresh only shows the sensor more, so that is safe either way.
         */
        if (hg_flow_is_closed(flow) || flow->packets > LONGEST_HANDSHAKE)
            flow->packets = 0;
        flow->stamp &= ~(HG_FLOW_BOTH_FINS | HG_FLOW_RESET);
        /* The SYN need not have been counted: a flood may have pushed its entry out. */
        if ((tcp_flags & HG_TCP_ACK) && (flow->stamp & HG_FLOW_OPENING))
            flow->stamp |= HG_FLOW_ONE_MORE;
        flow->packets++;
        return;
    }
    /* Step back by one checkpoint before the count can wrap. */
    if (++flow->packets > UINT32_MAX - HG_FLOW_CHECKPOINT)
        flow->packets -= HG_FLOW_CHECKPOINT;
    if (tcp_flags & HG_TCP_RST) {
        flow->stamp |= HG_FLOW_RESET;
        return;
    }
    if (tcp_flags & HG_TCP_FIN)
        flow->stamp |= (uint32_t)HG_FLOW_FIN << direction;
    else if (flow->packets % HG_FLOW_CHECKPOINT == 0)
        flow->stamp &= ~(HG_FLOW_BOTH_FINS | HG_FLOW_RESET); /* traffic goes on, so the close was false */
    else
        flow->stamp &= ~(uint32_t)HG_FLOW_RESET;

    if ((flow->stamp & (HG_FLOW_OPENING | HG_FLOW_ONE_MORE)) == HG_FLOW_OPENING) {
        flow->stamp |= HG_FLOW_ONE_MORE;
        return;
    }
    flow->stamp &= ~(uint32_t)(HG_FLOW_OPENING | HG_FLOW_ONE_MORE);
    if (tcp_flags || flow->packets > HG_SHORT_EXCHANGE)
        flow->stamp &= ~(uint32_t)HG_FLOW_BRIEF;
}

/*
 * The age for the tag of the packet that was counted last. SYN, FIN and RST count as young, so that a sensor
 * sees even the longest connection end under overload.
 */
static inline uint32_t hg_flow_age(const struct hg_flow *flow, uint8_t tcp_flags)
{
    if (flow->stamp & HG_FLOW_OPENING)
        return !(tcp_flags & HG_TCP_SYN);
    return tcp_flags & HG_TCP_CONTROL ? HG_ESTABLISHED : RTE_MAX(flow->packets, (uint32_t)HG_ESTABLISHED);
}
