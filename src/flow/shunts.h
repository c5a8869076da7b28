/* The connections and host pairs that are shunted on request: an immutable set of signatures. */
#pragma once

#include "flow/signature.h"

struct hg_shunts {
    uint32_t mask;
    struct hg_shunt_slot {
        uint64_t signature;
        uint8_t groups; /* a bit for each */
    } slots[];
};

/* Returns an empty set with room for count signatures. Release it with free. */
struct hg_shunts *hg_shunts_create(unsigned count);

/* Shunts the signature for these groups. Only the control thread calls it, before it publishes the set. */
void hg_shunts_add(struct hg_shunts *shunts, uint64_t signature, uint8_t groups);

static inline uint32_t hg_shunts_slot(const struct hg_shunts *shunts, uint64_t signature)
{
    uint32_t at = signature & shunts->mask;
    while (shunts->slots[at].signature && shunts->slots[at].signature != signature)
        at = (at + 1) & shunts->mask;
    return at;
}

/* The groups for which this connection, or its pair of hosts, is shunted. */
static inline uint8_t hg_shunts_match(const struct hg_shunts *shunts, const struct hg_secret *secret,
                                      const struct hg_tuple *flow, uint64_t signature)
{
    uint64_t pair = hg_sign_pair(secret, flow->addresses, flow->width);
    return shunts->slots[hg_shunts_slot(shunts, signature)].groups |
           shunts->slots[hg_shunts_slot(shunts, pair)].groups;
}
