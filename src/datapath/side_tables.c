#include "datapath/side_tables.h"

#include "encrypted/follower.h"

int hg_reserve_side_tables(struct hg_flows *flows, const struct hg_snapshot *snapshot, struct hg_error *error)
{
    size_t sizes[HG_SIDE_COUNT] = {
        /* A command or a returning sensor can bring these into use at any time. */
        [HG_SIDE_SHUNTED] = sizeof(uint32_t),
        [HG_SIDE_RESPREAD] = sizeof(struct hg_respread_mark),
        [HG_SIDE_RECORDED] = sizeof(struct hg_recorded),

        [HG_SIDE_PAYLOADS] = snapshot->counts_payloads ? sizeof(uint32_t) : 0,
        [HG_SIDE_FOLLOWER] = snapshot->follows_handshakes ? sizeof(struct hg_follower) : 0,
    };
    for (unsigned group = 0; group < snapshot->group_count; group++)
        if (snapshot->policy.sets[1 + group].rules)
            sizes[HG_SIDE_GROUP_VERDICTS + group] = sizeof flows->slots->verdicts;

    for (enum hg_side side = 0; side < HG_SIDE_COUNT; side++)
        if (sizes[side] && hg_flows_reserve_side(flows, side, sizes[side], error))
            return -1;
    return 0;
}
