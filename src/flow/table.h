/*
 * The connections that one worker owns. Only that worker writes; the control thread may look. Entries move
 * only in hg_flows_maintain and hg_flows_sweep, so pointers to them hold for a whole burst.
 *
 * The main table is probed linearly from the start of a cache line, and is at most half full. Few connections
 * in a large table would each have a page and a cache line to themselves. So it starts small and moves, a
 * little after each burst, into ever larger tables.
 *
 * Brief entries may take only a part of it. Beyond that, and when it is full, a new connection starts
 * in the overflow table, where it replaces the oldest entry of its set. It moves to the main table once it is
 * no longer brief. So a flood turns over the overflow table, and never touches a live connection.
 */
#pragma once

#include "buffer/pools.h"
#include "flow/entry.h"
#include "flow/signature.h"

/*
 * What passes keep for each connection beside its entry: a name for each array of hg_flows_side. To keep
 * something new, add a name here and its size in datapath/side_tables.c.
 */
enum hg_side {
    HG_SIDE_PAYLOADS,       /* the packets with payload, for shunt-after */
    HG_SIDE_FOLLOWER,       /* how far its handshake has come, for shunt encrypted */
    HG_SIDE_SHUNTED,        /* the groups for which it is shunted on request, as last looked up */
    HG_SIDE_RESPREAD,       /* how far datapath/respread.c has got with it */
    HG_SIDE_RECORDED,       /* which records the history has got of it */
    HG_SIDE_GROUP_VERDICTS, /* plus the group: as an entry's verdicts, under the group's own rules */
    HG_SIDE_COUNT = HG_SIDE_GROUP_VERDICTS + HG_MAX_GROUPS,
};

/* A frame uses at most its connection's entry, and three affinity entries for each group. */
#define HG_BURST_ENTRIES ((1 + 3 * HG_MAX_GROUPS) * HG_BURST)

#define HG_OVERFLOW_WAYS 4

struct hg_flow_stats {
    uint64_t created, evicted, untracked;
    uint32_t capacity;
    uint32_t active, affinities;          /* in the main table; active includes the affinity entries */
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
    struct hg_flow *slots; /* the overflow table's, the spare ones, and then those of the main tables */
    size_t slot_count;
    uint32_t overflow_sets; /* a power of two */
    uint32_t grows_at, capacity;
    uint32_t brief;            /* entries in the main table */
    uint32_t least_brief_room; /* how many it takes even when it has no lasting ones */
    uint32_t most_brief_room;

    /* Stamps count seconds, except in the overflow table, where they count milliseconds. */
    uint32_t now, now_ms, short_timeout, timeout;
    uint32_t since_refresh;      /* seconds since every entry last fell due for the slow path */
    bool refresh_due;            /* every entry falls due at the next second */
    uint32_t crowded_for;        /* seconds more for which the overflow table may hold something */
    struct hg_flow_stats *stats; /* in the lcore's block of counters */

    unsigned sides_in_use; /* a bit for each */
    struct {
        _Atomic(uint8_t *) states; /* the reserved memory, once a pass has used it */
        uint8_t *reserved;
        size_t size;
    } sides[HG_SIDE_COUNT];

    /* Of this burst: the entries outside the main table that it uses, and those that need lasting room. */
    unsigned outside_count, claim_count;
    struct hg_flow *outside[HG_BURST_ENTRIES];
    struct hg_flow_claim {
        uint64_t signature;
        bool proven; /* it is no flood, so a connection that has long been idle may make way for it */
    } claims[HG_BURST_ENTRIES];

    uint32_t cursor, overflow_cursor, open_in_sweep[HG_MAX_SENSORS];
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

/* Sets the silence, in seconds, after which an established connection is forgotten. */
void hg_flows_set_timeout(struct hg_flows *flows, uint32_t timeout);

/* Sets the clock by which entries are stamped and expire, in nanoseconds. */
void hg_flows_set_time(struct hg_flows *flows, uint64_t now);

/*
 * Says whether a new connection's sensor may differ from what the hash gives. If so, losing even a brief
 * entry could split a connection, and the main table takes in more of them.
 */
void hg_flows_set_balanced(struct hg_flows *flows, bool balanced);

/* Returns the first of the two entries in the signature's home line, where probing starts. */
static inline struct hg_flow *hg_flow_home(const struct hg_flow_table *table, uint64_t signature)
{
    return table->slots + HG_FLOWS_PER_LINE * (size_t)((unsigned __int128)signature * table->lines >> 64);
}

static inline struct hg_flow *hg_flow_overflow_set(const struct hg_flows *flows, uint64_t signature)
{
    return flows->slots + HG_OVERFLOW_WAYS * (signature & (flows->overflow_sets - 1));
}

/* Whether a connection has lately found no room in the main table. */
static inline bool hg_flows_crowded(const struct hg_flows *flows)
{
    return flows->crowded_for;
}

/* Starts to fetch what hg_flows_enter may read in the main tables, beyond the home line. */
static inline void hg_flows_prefetch_beyond(const struct hg_flows *flows, const struct hg_flow *home,
                                            uint64_t signature)
{
    rte_prefetch0(home + (home[1].signature ? HG_FLOWS_PER_LINE : 0));
    if (unlikely(flows->old_table))
        rte_prefetch0(hg_flow_home(flows->old_table, signature));
}

static inline void hg_flows_prefetch_overflow(const struct hg_flows *flows, uint64_t signature)
{
    for (unsigned way = 0; way < HG_OVERFLOW_WAYS; way += HG_FLOWS_PER_LINE)
        rte_prefetch0(hg_flow_overflow_set(flows, signature) + way);
}

/* Reserves address space for size bytes beside each entry, unless that has been done. Returns 0 or -1. */
int hg_flows_reserve_side(struct hg_flows *flows, enum hg_side side, size_t size, struct hg_error *error);

/* Starts to keep this state. Only hg_flows_side calls it. */
void hg_flows_add_side(struct hg_flows *flows, enum hg_side side);

/*
 * Returns a reserved array, to be indexed by hg_flow_index. It is kept from the first call on, so a reload
 * can turn a pass on. A connection's state starts as zeros, and follows its entry around.
 */
static inline void *hg_flows_side(struct hg_flows *flows, enum hg_side side)
{
    if (unlikely(!(flows->sides_in_use >> side & 1)))
        hg_flows_add_side(flows, side);
    return flows->sides[side].states;
}

/* Stops keeping this state, which costs time for each new entry. If it is used again, it holds old values. */
static inline void hg_flows_leave_side(struct hg_flows *flows, enum hg_side side)
{
    flows->sides_in_use &= ~(1u << side);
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

/* What a packet did to its connection. */
enum hg_flow_event {
    HG_FLOW_CREATED = 1 << 0,     /* the caller must give the entry its sensors */
    HG_FLOW_ESTABLISHED = 1 << 1, /* it is no longer opening */
    HG_FLOW_REOPENED = 1 << 2,    /* a SYN came after both sides had closed */
    HG_FLOW_REFRESHED = 1 << 3,   /* its first packet since the last refresh, or it is no longer brief */
};

struct hg_flow_update {
    struct hg_flow *flow;
    unsigned events; /* enum hg_flow_event */
};

/* Finds or makes the entry, and counts a packet. A packet whose flags are not trusted cannot close it. */
struct hg_flow_update hg_flows_enter(struct hg_flows *flows, uint64_t signature, unsigned direction,
                                     uint8_t tcp_flags, bool trusted);

/* Finds or makes an affinity entry, which lives as long as the connection for which it is used. */
struct hg_flow *hg_flows_affinity(struct hg_flows *flows, uint64_t signature,
                                  const struct hg_flow *connection, bool *is_new);

/*
 * Returns the entry, or NULL if it is missing or has expired. It changes nothing, so any thread may call it.
 */
const struct hg_flow *hg_flows_find(const struct hg_flows *flows, uint64_t signature);

/* How long the connection has been silent. Any thread may call it. */
uint32_t hg_flow_idle_seconds(const struct hg_flows *flows, const struct hg_flow *flow);

/* Call it after each burst. It grows the table by a step, and makes room for the connections that last. */
void hg_flows_maintain(struct hg_flows *flows);

/* Each group has a column: a place in the sensors of every entry, which it keeps over reloads. */
struct hg_columns {
    unsigned count;                    /* up to the last that is in use */
    uint8_t of_sensor[HG_MAX_SENSORS]; /* that of its group */
};

/*
 * Visits some slots: removes the expired, forgets verdicts from before oldest_verdict, counts the open, and
 * finds room for those that wait in the overflow table.
 */
void hg_flows_sweep(struct hg_flows *flows, uint32_t slots, uint32_t oldest_verdict,
                    const struct hg_columns *columns);

/* How far hg_flows_needed_soon has come. All zero is the start. */
struct hg_prefault_progress {
    const struct hg_flow_table *table;
    size_t lines, overflow_lines;
};

/*
 * Returns the next hugepage's worth of slots that the worker is about to use for the first time. It has no
 * lines if there are none. Any thread may call it, and hg_flows_prefault with the result.
 */
struct hg_flow_table hg_flows_needed_soon(const struct hg_flows *flows,
                                          struct hg_prefault_progress *progress);

/* Asks for the pages of these slots and of their side states. */
void hg_flows_prefault(const struct hg_flows *flows, struct hg_flow_table part);
