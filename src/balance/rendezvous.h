/*
 * Weighted rendezvous hashing: every sensor has a score for the key, and the best score wins. So shares
 * follow the weights exactly, and a sensor that comes or goes moves no key between the others.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <headgate/limits.h>

struct hg_candidate {
    uint64_t multiplier;
    uint16_t weight;
    uint8_t sensor;
};

struct hg_rendezvous {
    unsigned count;
    struct hg_candidate candidates[HG_MAX_SENSORS]; /* by weight, then by multiplier */
};

/*
 * Adds a sensor, before any lcore uses the set. The order of the calls does not matter. The salt lets an
 * agent spread independently of its daemon.
 */
void hg_rendezvous_add(struct hg_rendezvous *rendezvous, uint8_t sensor, const char *identity,
                       unsigned weight, uint64_t salt);

/* Returns the key's sensor, on any thread. key must be a well mixed hash, and the set must not be empty. */
uint8_t hg_rendezvous_pick(const struct hg_rendezvous *rendezvous, uint64_t key);

#define HG_RENDEZVOUS_BURST 64

/* The same for up to HG_RENDEZVOUS_BURST keys at once. */
void hg_rendezvous_pick_burst(const struct hg_rendezvous *rendezvous, const uint64_t keys[],
                              uint8_t sensors[], size_t count);
