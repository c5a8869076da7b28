/*
 * The connections and host pairs that are shunted on request, by signature. The control thread changes one
 * table in place, a word at a time, while the lcores read it. No entry ever moves, so they need no lock.
 */
#pragma once

#include <headgate/limits.h>

#include "flow/signature.h"

/*
 * A shunt is for a scope: all groups, or the group of one name. A scope keeps its number whatever a reload
 * does to the order of the groups.
 */
#define HG_SHUNT_SCOPES 16

/*
 * Each snapshot has a later generation than the one before. Generations are multiples of this, so that a
 * connection can remember one in the same word as the groups for which it was then shunted.
 */
#define HG_SHUNT_GENERATION (1u << HG_MAX_GROUPS)

struct hg_shunt_table;

/* The table as one snapshot sees it. */
struct hg_shunts {
    const struct hg_shunt_table *table;
    uint32_t generation;
    uint16_t scopes[HG_MAX_GROUPS]; /* for each group, a bit for each scope that it is in */
};

/* Returns an empty table for HG_MAX_SHUNTS signatures, which takes memory only as it fills. */
struct hg_shunt_table *hg_shunt_table_create(void);

/* Frees a table that no lcore reads any more. */
void hg_shunt_table_free(struct hg_shunt_table *table);

/* Starts or ends a signature's shunt in one scope. It holds for certain from the next generation on. */
void hg_shunt_table_set(struct hg_shunt_table *table, uint64_t signature, unsigned scope, bool shunted);

/* Says that every connection's groups may differ in the next generation. */
void hg_shunt_table_outdate_all(struct hg_shunt_table *table);

/* Begins the next generation, and returns it. It is never 0. */
uint32_t hg_shunt_table_advance(struct hg_shunt_table *table);

/* The signatures under which a connection can be shunted. */
struct hg_shunt_keys {
    uint64_t connection, pair;
};

/* Any thread may call the rest. This returns false only if no shunt of these has changed since then. */
bool hg_shunts_may_have_changed(const struct hg_shunts *shunts, struct hg_shunt_keys keys,
                                uint32_t generation);

/* Starts to fetch what hg_shunts_match will read. */
void hg_shunts_prefetch(const struct hg_shunts *shunts, struct hg_shunt_keys keys);

/* Returns the groups, a bit each, for which this connection or its pair of hosts is shunted. */
uint8_t hg_shunts_match(const struct hg_shunts *shunts, struct hg_shunt_keys keys);

static inline struct hg_shunt_keys hg_shunt_keys_of(const struct hg_secret *secret,
                                                    const struct hg_tuple *flow, uint64_t signature)
{
    return (struct hg_shunt_keys){signature, hg_sign_pair(secret, flow->addresses, flow->width)};
}
