/* The connections that a draining sensor had before the restart. The hash would now send them elsewhere. */
#pragma once

#include <stdatomic.h>

#include "flow/signature.h"

struct hg_inherited_connection {
    uint64_t signature; /* 0 in an empty slot */
    atomic_bool seen;   /* since the restart. The worker that owns the connection sets it. */
};

struct hg_inherited {
    uint8_t sensor;
    struct hg_secret secret; /* of the process that made the signatures */
    atomic_size_t unseen;
    size_t slot_count; /* at least one is empty */
    struct hg_inherited_connection slots[];
};

/* Returns the slot with this signature, or the empty one where it belongs. Any thread may call it. */
static inline struct hg_inherited_connection *hg_inherited_probe(struct hg_inherited *inherited,
                                                                 uint64_t signature)
{
    size_t at = signature % inherited->slot_count;
    while (inherited->slots[at].signature && inherited->slots[at].signature != signature)
        at = (at + 1) % inherited->slot_count;
    return &inherited->slots[at];
}
