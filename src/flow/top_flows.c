#include "flow/top_flows.h"

void hg_top_flows_offer(struct hg_top_flows *top_flows, const struct hg_flows *flows,
                        const struct hg_flow *flow, const struct hg_tuple *tuple)
{
    unsigned index = flow->signature % HG_TOP_FLOW_SETS, smallest = 0;
    __typeof__(top_flows->sets[0]) *set = &top_flows->sets[index];

    for (unsigned way = 0; way < HG_TOP_FLOW_WAYS; way++) {
        if (set->signatures[way] == flow->signature) {
            set->packets[way] = flow->packets;
            set->seconds[way] = flows->now;
            return;
        }
        /* Looking a holder up costs a cache miss, so do it only now and then. */
        if (set->packets[way] && ((flows->now - set->seconds[way]) & HG_FLOW_TIME) > flows->short_timeout) {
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
    hg_tuple_keep(&top_flows->tuples[index * HG_TOP_FLOW_WAYS + smallest], tuple);
}
