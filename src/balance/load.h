/*
 * One worker's view of how many frames each sensor got lately, for balanced placement. Only that worker
 * may call these functions.
 */
#pragma once

#include "balance/rendezvous.h"

struct hg_load {
    uint64_t sent[HG_MAX_SENSORS]; /* ever, by this worker; the others read it */
    /* A sensor's load is sent + sent_by_others - decayed. */
    uint64_t sent_by_others[HG_MAX_SENSORS], decayed[HG_MAX_SENSORS];
    uint64_t chosen_at[HG_MAX_SENSORS], choices;
    uint64_t decayed_at;
};

/* Halves every load for each second that has passed. now is in nanoseconds. */
void hg_load_decay(struct hg_load *load, uint64_t now);

/* Returns the sensor with the least load for its weight. Sensors with equal loads take turns. */
uint8_t hg_load_pick(struct hg_load *load, const struct hg_rendezvous *rendezvous);
