#include "flow/shunts.h"

#include <stdlib.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "base/error.h"

struct hg_shunts *hg_shunts_create(unsigned count)
{
    /* Sparse, since nearly every lookup misses and should end at once. */
    uint32_t slots = rte_align32pow2(RTE_MAX(8 * count, 256u));
    struct hg_shunts *shunts = hg_need(calloc(1, sizeof *shunts + slots * sizeof shunts->slots[0]));
    shunts->mask = slots - 1;
    return shunts;
}

void hg_shunts_add(struct hg_shunts *shunts, uint64_t signature, uint8_t groups)
{
    struct hg_shunt_slot *slot = &shunts->slots[hg_shunts_slot(shunts, signature)];
    slot->signature = signature;
    slot->groups |= groups;
}
