/* Recognises the second copy of a packet. When it overflows it misses copies; it never invents one. */
#pragma once

#include "flow/signature.h"

#define HG_DEDUP_WAYS 4

struct hg_dedup_set {
    uint64_t fingerprints[HG_DEDUP_WAYS], expiries[HG_DEDUP_WAYS];
};

struct hg_dedup {
    struct hg_dedup_set *sets;
    uint64_t mask, window;
};

size_t hg_dedup_bytes(uint64_t window);

/* Returns 0 or -1. */
int hg_dedup_init(struct hg_dedup *dedup, uint64_t window, int socket, struct hg_error *error);
void hg_dedup_free(struct hg_dedup *dedup);

/* A keyed hash of every byte of the judged packet but its TTL and IP checksum. */
uint64_t hg_fingerprint(const struct hg_secret *secret, const uint8_t *frame, const struct hg_packet *packet);

static inline struct hg_dedup_set *hg_dedup_set_of(const struct hg_dedup *dedup, uint64_t fingerprint)
{
    return &dedup->sets[fingerprint & dedup->mask];
}

/* Whether the print was first seen within the window. If not, this is its first sighting. */
static inline bool hg_dedup_seen(struct hg_dedup *dedup, uint64_t fingerprint, uint64_t now)
{
    struct hg_dedup_set *set = hg_dedup_set_of(dedup, fingerprint);
    bool seen = false;
    for (unsigned way = 0; way < HG_DEDUP_WAYS; way++)
        seen |= (set->fingerprints[way] == fingerprint) & (now <= set->expiries[way]);
    if (seen)
        return true;
    for (unsigned way = HG_DEDUP_WAYS - 1; way > 0; way--) {
        set->fingerprints[way] = set->fingerprints[way - 1];
        set->expiries[way] = set->expiries[way - 1];
    }
    set->fingerprints[0] = fingerprint;
    set->expiries[0] = now + dedup->window;
    return false;
}
