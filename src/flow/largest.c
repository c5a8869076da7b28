#include "flow/largest.h"

void hg_largest_offer(struct hg_largest *largest, const struct hg_flows *flows, const struct hg_flow *flow,
                      const struct hg_tuple *tuple)
{
    unsigned index = flow->signature % HG_LARGEST_SETS, smallest = 0;
    __typeof__(largest->sets[0]) *set = &largest->sets[index];

    for (unsigned way = 0; way < HG_LARGEST_WAYS; way++) {
        if (set->signatures[way] == flow->signature) {
            set->packets[way] = flow->packets;
            set->seconds[way] = flows->now;
            return;
        }
        /* Looking a holder up costs a cache miss, so do it only now and then. */
        if (set->packets[way] &&
            ((flows->now - set->seconds[way]) & HG_FLOW_SECONDS) > flows->brief_timeout) {
            const struct hg_flow *holder = hg_flows_find(flows, set->signatures[way]);
            set->packets[way] = holder ? holder->packets : 0;
            set->seconds[way] = flows->now;
        }
        if (set->packets[way] < set->packets[smallest])
            smallest = way;
    }
    if (set->packets[smallest] >= flow->packets)
        return;
    set->signatures[smallest] = flow->signature;
    set->packets[smallest] = flow->packets;
    set->seconds[smallest] = flows->now;
    hg_tuple_keep(&largest->tuples[index * HG_LARGEST_WAYS + smallest], tuple);
}
