/* Gives sensors their connections back after a restart. It runs until those have timed out. */
#include "datapath/inherited.h"

#include "datapath/passes.h"

unsigned hg_inherited_sensor(struct hg_worker *worker, size_t i, unsigned group)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_tuple *flow = &worker->burst.flows[i];
    /* A SYN begins another connection on the same ports. */
    if ((flow->tcp_flags & (HG_TCP_SYN | HG_TCP_ACK)) == HG_TCP_SYN)
        return HG_NO_SENSOR;
    for (unsigned process = 0; process < snapshot->inherited_count; process++) {
        struct hg_inherited *inherited = snapshot->inherited[process];
        uint64_t signature = hg_sign(&inherited->secret, flow).value;
        for (struct hg_inherited_connection *found = NULL;
             (found = hg_inherited_probe(inherited, signature, found))->signature;) {
            if (snapshot->columns.of_sensor[found->sensor] != snapshot->groups[group].history.column ||
                !inherited->sensors[found->sensor].keeps)
                continue;
            if (!atomic_exchange(&found->seen, true))
                inherited->sensors[found->sensor].unseen--;
            return found->sensor;
        }
    }
    return HG_NO_SENSOR;
}

void hg_place_inherited(struct hg_worker *worker, unsigned group)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    HG_FOR_EACH_FRAME (i, worker->burst.created) {
        unsigned sensor = hg_inherited_sensor(worker, i, group);
        if (sensor == HG_NO_SENSOR || snapshot->keeps_flows_in[sensor] != group + 1)
            continue;
        worker->burst.entries[i]->sensors[snapshot->groups[group].history.column] = (uint8_t)sensor;
        hg_keep_sensor_for_key(worker, i, group);
    }
}
