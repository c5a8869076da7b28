/* Recognises the second copy of a packet. When it overflows it misses copies; it never invents one. */
#pragma once

#include "flow/signature.h"

#define HG_COPY_WAYS 4

struct hg_copy_set {
    uint64_t prints[HG_COPY_WAYS], expiries[HG_COPY_WAYS];
};

struct hg_copies {
    struct hg_copy_set *sets;
    uint64_t mask, window;
};

size_t hg_copies_bytes(uint64_t window);

/* Returns 0 or -1. */
int hg_copies_init(struct hg_copies *copies, uint64_t window, int socket, struct hg_error *error);
void hg_copies_free(struct hg_copies *copies);

/* A keyed hash of every byte of the judged packet but its TTL and IP checksum. */
uint64_t hg_fingerprint(const struct hg_secret *secret, const uint8_t *frame, const struct hg_packet *packet);

static inline struct hg_copy_set *hg_copies_set(const struct hg_copies *copies, uint64_t print)
{
    return &copies->sets[print & copies->mask];
}

/* Whether the print was first seen within the window. If not, this is its first sighting. */
static inline bool hg_copies_seen(struct hg_copies *copies, uint64_t print, uint64_t now)
{
    struct hg_copy_set *set = hg_copies_set(copies, print);
    bool seen = false;
    for (unsigned way = 0; way < HG_COPY_WAYS; way++)
        seen |= (set->prints[way] == print) & (now <= set->expiries[way]);
    if (seen)
        return true;
    for (unsigned way = HG_COPY_WAYS - 1; way > 0; way--) {
        set->prints[way] = set->prints[way - 1];
        set->expiries[way] = set->expiries[way - 1];
    }
    set->prints[0] = print;
    set->expiries[0] = now + copies->window;
    return false;
}
