/*
 * The connections that one worker owns. Only that worker writes; the control thread may look.
 *
 * Linear probing from the start of a cache line, at most about half full. Entries move only in
 * hg_flows_maintain and hg_flows_sweep, so pointers to them hold for a whole burst.
 *
 * Few connections in a large table would each have a page and a cache line to themselves. So it starts
 * small and moves, a little after each burst, into ever larger tables, whose memory it has from the start.
 */
#pragma once

#include <assert.h>

#include <headgate/limits.h>

#include "buffer/pools.h"
#include "buffer/tag.h"
#include "flow/signature.h"

/* The flags in the top byte of a stamp. Any of them sends a packet down the slow path. */
enum hg_flow_state {
    HG_FLOW_FIN = 1 << 24, /* and the next bit, for the other direction */
    HG_FLOW_RESET = 1 << 26,
    HG_FLOW_AFFINITY = 1 << 27, /* no connection: it remembers the sensor of a key */
    HG_FLOW_OVERFLOW = 1 << 28, /* it came to a full table, and may be gone after this burst */
};

#define HG_FLOW_SECONDS (HG_FLOW_FIN - 1u)

struct hg_flow {
    uint64_t signature;   /* 0 in an empty slot */
    uint32_t packets;     /* SYNs not counted */
    uint32_t stamp;       /* the second of the last packet, and enum hg_flow_state */
    uint32_t verdicts[2]; /* by direction, as a rule set stores them; 0 for none */
    uint8_t sensors[HG_MAX_GROUPS];
};

#define HG_FLOWS_PER_LINE 2
static_assert(HG_FLOWS_PER_LINE * sizeof(struct hg_flow) == 64, "the entries fill a cache line");

/*
 * What passes keep for each connection beside its entry: a name for each array of hg_flows_side. To keep
 * something new, add a name here.
 */
enum hg_side {
    HG_SIDE_PAYLOADS,       /* the packets with payload, for shunt-after */
    HG_SIDE_GROUP_VERDICTS, /* plus the group: as an entry's verdicts, under the group's own rules */
    HG_SIDE_COUNT = HG_SIDE_GROUP_VERDICTS + HG_MAX_GROUPS,
};

/* A frame adds at most its connection and one affinity entry for each group. */
#define HG_MAX_OVERFLOW ((1 + HG_MAX_GROUPS) * HG_BURST)

struct hg_flow_stats {
    uint64_t created, evicted, untracked;
    uint32_t capacity;
    uint32_t active, affinities;          /* active includes the affinity entries */
    uint64_t sweeps;                      /* of the whole table, completed */
    uint32_t connections[HG_MAX_SENSORS]; /* that were open in the last of them */
};

struct hg_flow_table {
    struct hg_flow *slots;
    size_t lines;
};

#define HG_FLOW_TABLES 16

struct hg_flows {
    const struct hg_flow_table *table, *old_table; /* the latter is NULL once it is empty */
    struct hg_flow *slots;                         /* of all the tables */
    uint32_t grows_at, capacity;
    uint32_t since_refresh;               /* seconds since every entry last fell due for the slow path */
    uint32_t now, short_timeout, timeout; /* seconds */
    uint32_t crowded_for;                 /* seconds more */
    struct hg_flow_stats *stats;          /* in the lcore's block of counters */

    unsigned sides_in_use; /* a bit for each */
    struct {
        _Atomic(uint8_t *) states;
        size_t size;
    } sides[HG_SIDE_COUNT];

    unsigned overflow_count;
    uint64_t overflows[HG_MAX_OVERFLOW];
    uint32_t cursor, open_in_sweep[HG_MAX_SENSORS];
    struct hg_flow_table tables[HG_FLOW_TABLES]; /* the largest first */
};

struct hg_flow_options {
    uint32_t capacity, timeout;
};

/* Makes an empty table, which takes memory only as it fills. Returns 0 or -1. */
int hg_flows_init(struct hg_flows *flows, struct hg_flow_options options, struct hg_flow_stats *stats,
                  struct hg_error *error);

/* Frees the table. It accepts one that is all zero. */
void hg_flows_free(struct hg_flows *flows);

/* Sets the clock by which entries are stamped and expire. */
void hg_flows_set_time(struct hg_flows *flows, uint64_t seconds);

/* Returns the first of the two entries in the signature's home line, where probing starts. */
static inline struct hg_flow *hg_flow_home(const struct hg_flow_table *table, uint64_t signature)
{
    return table->slots + HG_FLOWS_PER_LINE * (size_t)((unsigned __int128)signature * table->lines >> 64);
}

/* Whether probes often run past the home line, so that the next is worth fetching too. */
static inline bool hg_flows_dense(const struct hg_flows *flows)
{
    return flows->stats->active > flows->capacity / 2;
}

/* Makes the array for hg_flows_side, which alone calls it. */
void hg_flows_add_side(struct hg_flows *flows, enum hg_side side, size_t size);

/*
 * Returns an array with size bytes for each entry, to be indexed by hg_flow_index. It is made at the first
 * call, so a reload can turn a pass on. A connection's state starts as zeros, and follows its entry around.
 */
static inline void *hg_flows_side(struct hg_flows *flows, enum hg_side side, size_t size)
{
    if (unlikely(!(flows->sides_in_use >> side & 1)))
        hg_flows_add_side(flows, side, size);
    return flows->sides[side].states;
}

static inline size_t hg_flow_index(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return (size_t)(flow - flows->slots);
}

/* One entry's state, or NULL if no pass has kept any of that name. Any thread may call it. */
static inline void *hg_flow_side_if_any(const struct hg_flows *flows, const struct hg_flow *flow,
                                        enum hg_side side)
{
    uint8_t *states = flows->sides[side].states;
    return states ? states + hg_flow_index(flows, flow) * flows->sides[side].size : NULL;
}

/* A connection takes the slow path at its second packet, and at every 1,024th after that. */
static inline bool hg_flow_at_checkpoint(uint32_t packets)
{
    return packets % 1024 == HG_ESTABLISHED;
}

/*
 * Counts an ordinary packet of a connection that is in its home line, and returns the entry. For any other
 * packet it changes nothing and returns NULL.
 */
static inline struct hg_flow *hg_flow_fast_update(struct hg_flow *home, uint64_t signature, uint8_t tcp_flags,
                                                  uint32_t now, uint32_t since_refresh)
{
    struct hg_flow *flow = home + (home->signature != signature);
    uint32_t packets = flow->packets + 1;
    if (unlikely(flow->signature != signature || now - flow->stamp > since_refresh ||
                 (tcp_flags & HG_TCP_CONTROL) || hg_flow_at_checkpoint(packets)))
        return NULL;
    flow->packets = packets;
    flow->stamp = now;
    return flow;
}

/* Finds or makes the entry, and marks it as seen. If *is_new, the caller must give it its sensors. */
struct hg_flow *hg_flows_enter(struct hg_flows *flows, uint64_t signature, bool *is_new);

/*
 * Counts a packet and applies its TCP flags. Returns whether it reopens a connection that both sides closed.
 */
bool hg_flow_advance(struct hg_flows *flows, struct hg_flow *flow, unsigned direction, uint8_t tcp_flags);

/*
 * As hg_flows_enter, for an affinity entry. Once an established connection has used the
 * entry, it has the long timeout.
 */
struct hg_flow *hg_flows_affinity(struct hg_flows *flows, uint64_t signature,
                                  const struct hg_flow *connection, bool *is_new);

/*
 * Returns the entry, or NULL if it is missing or has expired. It changes nothing, so any thread may call it.
 */
const struct hg_flow *hg_flows_find(const struct hg_flows *flows, uint64_t signature);

/* Whether a connection may lately have lost its entry, or found no room. */
static inline bool hg_flows_crowded(const struct hg_flows *flows)
{
    return flows->overflow_count || flows->crowded_for;
}

static inline uint32_t hg_flow_idle_seconds(const struct hg_flows *flows, const struct hg_flow *flow)
{
    return (flows->now - flow->stamp) & HG_FLOW_SECONDS;
}

/* Whether hg_flows_maintain has anything to do. */
static inline bool hg_flows_needs_maintenance(const struct hg_flows *flows)
{
    return flows->overflow_count || flows->old_table || flows->stats->active > flows->grows_at;
}

/*
 * Call it after a burst. It grows the table by a step, and brings it back within its capacity: each overflow
 * entry evicts an entry that has ended or was never established, or else is removed itself.
 */
void hg_flows_maintain(struct hg_flows *flows);

/* Visits some slots: removes the expired, forgets verdicts from before oldest_verdict, counts the open. */
void hg_flows_sweep(struct hg_flows *flows, uint32_t slots, uint32_t oldest_verdict, unsigned groups);
