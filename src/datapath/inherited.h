/* Connections that an earlier process had with a sensor that the hash may not choose for them now. */
#pragma once

#include <stdatomic.h>

#include <headgate/limits.h>

#include "flow/signature.h"

/* After restarts in quick succession, the connections of this many processes can be waiting for a packet. */
#define HG_MOST_INHERITED 8

/* A connection has one of these for each group. */
struct hg_inherited_connection {
    uint64_t signature; /* 0 in an empty slot */
    uint8_t sensor;
    atomic_bool seen; /* since the restart. The worker that owns the connection sets it. */
};

struct hg_inherited {
    struct hg_secret secret; /* of the process that made the signatures */
    uint64_t expiry;         /* as hg_journal_now counts */
    struct {
        atomic_bool keeps; /* the control thread clears it when the sensor has no use for them any more */
        atomic_uint unseen;
    } sensors[HG_MAX_SENSORS];
    size_t slot_count; /* at least one is empty */
    struct hg_inherited_connection slots[];
};

/*
 * Returns the first slot with this signature that follows after, or else an empty one. With after NULL, it
 * starts the search. Any thread may call it.
 */
static inline struct hg_inherited_connection *
hg_inherited_probe(struct hg_inherited *inherited, uint64_t signature, struct hg_inherited_connection *after)
{
    struct hg_inherited_connection *slot =
        after ? after + 1 : inherited->slots + signature % inherited->slot_count;
    for (;; slot++) {
        if (slot == inherited->slots + inherited->slot_count)
            slot = inherited->slots;
        if (!slot->signature || slot->signature == signature)
            return slot;
    }
}
