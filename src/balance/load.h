/* One worker's view of how many frames each sensor got lately, for balanced placement. */
#pragma once

#include "balance/rendezvous.h"

struct hg_load {
    uint64_t given[HG_MAX_SENSORS]; /* ever, by this worker; the others read it */
    /* given + elsewhere - forgotten is the load. */
    uint64_t elsewhere[HG_MAX_SENSORS], forgotten[HG_MAX_SENSORS];
    uint64_t chosen_at[HG_MAX_SENSORS], choices;
    uint64_t faded_at;
};

/* Lets old frames count for less. now is in nanoseconds. */
void hg_load_fade(struct hg_load *load, uint64_t now);

/* The sensor with the least load for its weight, in turn among equals. */
uint8_t hg_load_pick(struct hg_load *load, const struct hg_rendezvous *rendezvous);
