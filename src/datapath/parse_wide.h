/* The first pass's work on plain frames, eight frames at a time. It needs hg_wide_vectors. */
#pragma once

#include "datapath/worker.h"

struct hg_wide_result {
    uint64_t examined; /* for these frames, hg_parse_plain need not be asked */
    uint64_t plain;
    uint64_t staying; /* the plain frames that this worker owns */
};

/*
 * Looks at the frames of worker->burst that are in the set. For the plain ones it fills in the flow, and the
 * signature, direction and home line if the worker has connections, and the owner if there are several. It
 * starts to fetch those lines. It may overwrite those of any other frame. If the snapshot counts payloads, it
 * also tells which have one.
 */
struct hg_wide_result hg_parse_wide(struct hg_worker *worker, uint64_t set);

/* Fills in the signature, direction and home line of the frames in the set, and starts to fetch the lines. */
void hg_sign_wide(struct hg_worker *worker, uint64_t set);
