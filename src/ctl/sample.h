/* The ledger, with what follows from it and from an earlier one. */
#pragma once

#include "ctl/client.h"

/* Whether a reason in "dropped" means that a sensor lacks a frame which it was meant to get. */
bool hg_is_loss(const char *reason);

/*
 * Gives the ledger and each of its sensors a "loss", and the ledger and each of its rows a "per_second"
 * with their counters' rates. Without an earlier ledger, which must have been through here, they are 0.
 */
void hg_sample_extend(json_t *ledger, const json_t *earlier, double seconds);

struct hg_sample {
    json_t *ledger; /* NULL before the first */
    double time;
};

/* Replaces the sample with a fresh, extended one. Returns 0, or -1 and leaves none. */
int hg_sample_renew(struct hg_sample *sample, struct hg_ctl_client *client, struct hg_error *error);
