#include "control/control.h"

#include <stdlib.h>

#include "control/answerer.h"
#include "control/shunt_list.h"

unsigned hg_member_mtu(const struct hg_member *member)
{
    return member->sensor.config.mtu ? member->sensor.config.mtu : member->path.mtu;
}

uint64_t hg_publish(struct hg_control *control)
{
    struct hg_seat seats[HG_MAX_SENSORS];
    HG_FOR_EACH_MEMBER (member, &control->roster)
        seats[member->sensor.slot] = (struct hg_seat){.sensor = &member->sensor,
                                                      .removed = member->removed,
                                                      .down = member->standing.down,
                                                      .draining = member->draining,
                                                      .mtu = hg_member_mtu(member)};

    struct hg_retired_snapshot *old = hg_need(malloc(sizeof *old));
    *old = (struct hg_retired_snapshot){.snapshot = control->snapshot, .next = control->retired};
    control->retired = old;
    control->snapshot = hg_snapshot_create(&(struct hg_snapshot_parts){
        .config = control->config,
        .policy = control->policy,
        .adopted = control->answerer ? hg_answerer_adopted(control->answerer) : NULL,
        .link = HG_LINK_ETHERNET,
        .seats = seats,
        .slots = control->roster.slots,
        .depth = control->roster.depth,
        .shunts = hg_shunt_list_compile(control->shunts),
    });
    old->token = hg_engine_publish(control->engine, control->snapshot);
    return old->token;
}

void hg_answer_in_force(struct hg_control *control, struct hg_call *call, json_t *result)
{
    pthread_mutex_lock(&control->lock);
    hg_publish(control);
    pthread_mutex_unlock(&control->lock);
    control->retired->call = call;
    control->retired->result = result;
}

void hg_free_retired_snapshots(struct hg_control *control)
{
    for (struct hg_retired_snapshot **link = &control->retired, *old; (old = *link);) {
        if (!hg_engine_has_passed(control->engine, old->token)) {
            link = &old->next;
            continue;
        }
        *link = old->next;
        if (old->call)
            hg_call_answer(old->call, old->result);
        hg_snapshot_free(old->snapshot);
        free(old);
    }
}

int hg_apply_sensors(struct hg_control *control, const struct hg_config *config, struct hg_error *error)
{
    if (hg_roster_apply(&control->roster, config, error))
        return -1;
    HG_FOR_EACH_MEMBER (member, &control->roster)
        if (!member->removed && hg_member_ops(member)->shared)
            hg_readers_watch(control->readers, member->sensor.ring);
    return 0;
}
