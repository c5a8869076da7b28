/*
 * Weighted rendezvous hashing: every sensor draws a lot for the key, and the best lot wins. So shares
 * follow the weights exactly, and a sensor that comes or goes moves no key between the others.
 */
#pragma once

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

/* The salt lets an agent spread independently of its daemon. The order of the calls does not matter. */
void hg_rendezvous_add(struct hg_rendezvous *rendezvous, uint8_t sensor, const char *identity,
                       unsigned weight, uint64_t salt);

/* key must be well mixed, and the layout not empty. */
uint8_t hg_rendezvous_pick(const struct hg_rendezvous *rendezvous, uint64_t key);
