/*
 * Recognises the second copy of a packet. A full table misses duplicates, but never reports a false one. Only
 * the lcore that owns a table may use it.
 */
#pragma once

#include "base/error.h"
#include "flow/signature.h"

#define HG_DEDUP_WAYS 4

struct hg_dedup_set {
    uint64_t fingerprints[HG_DEDUP_WAYS], expiries[HG_DEDUP_WAYS];
};

struct hg_dedup {
    struct hg_dedup_set *sets;
    uint64_t mask, window;
};

/* Reserves address space for the longest window, which takes no memory until it is used. Returns 0 or -1. */
int hg_dedup_init(struct hg_dedup *dedup, struct hg_error *error);

/* Empties the table, and sizes it for this window, which is in nanoseconds. It cannot fail. */
void hg_dedup_set_window(struct hg_dedup *dedup, uint64_t window);

/* Frees the table. It accepts one that is all zero. */
void hg_dedup_free(struct hg_dedup *dedup);

/*
 * Returns a keyed hash of the packet that the rules see, without its TTL, DSCP, ECN, IP checksum and padding.
 */
uint64_t hg_fingerprint(const struct hg_secret *secret, const uint8_t *frame, const struct hg_packet *packet);

/* The same for a plain frame, which has this tuple. */
uint64_t hg_fingerprint_plain(const struct hg_secret *secret, const struct hg_tuple *tuple,
                              const uint8_t *frame_end);

static inline struct hg_dedup_set *hg_dedup_set_of(const struct hg_dedup *dedup, uint64_t fingerprint)
{
    return &dedup->sets[fingerprint & dedup->mask];
}

/* Returns whether the fingerprint was first seen within the window. If it was not, it is recorded now. */
static inline bool hg_dedup_seen(struct hg_dedup *dedup, uint64_t fingerprint, uint64_t now)
{
    struct hg_dedup_set *set = hg_dedup_set_of(dedup, fingerprint);
    for (unsigned way = 0; way < HG_DEDUP_WAYS; way++)
        if (__builtin_expect(set->fingerprints[way] == fingerprint, 0) && now <= set->expiries[way])
            return true;
    /* One move ages every way. The last fingerprint lands on the first expiry, which is then overwritten. */
    uint64_t kept[2 * HG_DEDUP_WAYS - 1];
    memcpy(kept, set, sizeof kept);
    memcpy((uint64_t *)set + 1, kept, sizeof kept);
    set->fingerprints[0] = fingerprint;
    set->expiries[0] = now + dedup->window;
    return false;
}
