/*
 * The verdicts on the last few IPv4 tuples that have no entry in the connection table, such as the outer
 * headers of a foreign tunnel. Only the lcore that owns them may use them.
 */
#pragma once

#include <assert.h>
#include <stddef.h>

#include "base/hash.h"
#include "packet/packet.h"

#define HG_RECENT_VERDICT_BITS 8

struct hg_recent_verdicts {
    struct hg_recent_verdict {
        uint64_t addresses, transport;
        uint32_t second, verdict;
    } all[1 << HG_RECENT_VERDICT_BITS];
};

/*
 * Returns the place of the tuple's verdict, as a rule set stores it. That is 0 unless it was stored in this
 * second, so no verdict outlives its number. The next call may give the place to another tuple.
 */
static inline uint32_t *hg_recent_verdict(struct hg_recent_verdicts *recent, const struct hg_tuple *tuple,
                                          uint32_t second)
{
    uint64_t addresses = hg_load64(tuple->addresses);
    static_assert(sizeof *tuple - offsetof(struct hg_tuple, ports) == 8, "the rest of a tuple is one word");
    uint64_t transport = hg_load64(&tuple->ports);
    struct hg_recent_verdict *entry =
        &recent->all[(addresses + transport) * HG_GOLDEN >> (64 - HG_RECENT_VERDICT_BITS)];
    if (entry->addresses != addresses || entry->transport != transport || entry->second != second)
        *entry = (struct hg_recent_verdict){addresses, transport, second, 0};
    return &entry->verdict;
}
