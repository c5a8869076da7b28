/* The pass that gives a connection its sensor in a group, and keeps it there while that sensor is up. */
#include "datapath/passes.h"

static_assert(HG_BURST <= HG_KEY_BURST, "a burst is hashed at once");
static_assert(HG_BURST <= HG_RENDEZVOUS_BURST, "a burst is placed at once");

static uint8_t choose_sensor(struct hg_worker *worker, size_t i, const struct hg_group *group)
{
    /* A crowded table may evict the entry, and only the hash would then choose the same sensor again. */
    if (!group->balanced || hg_flows_crowded(&worker->flows))
        return hg_rendezvous_pick(&group->rendezvous, hg_key_of(worker, i, group->key));
    /* The choice counts as a frame at once, or all the new connections of a burst would get one sensor. */
    uint8_t sensor = hg_load_pick(&worker->load, &group->rendezvous);
    worker->load.sent[sensor]++;
    return sensor;
}

static uint64_t affinity_signature(const struct hg_worker *worker, uint64_t key, unsigned group)
{
    /* Affinities from before the group was last spread afresh are simply not found any more. */
    const struct hg_group_history *history = &worker->snapshot->groups[group].history;
    uint64_t scope = 1u + history->column + (uint64_t)HG_MAX_GROUPS * history->returned;
    return hg_sign_within(&worker->conf.secret, key, scope);
}

static uint8_t *affinity_sensor(struct hg_worker *worker, size_t i, uint64_t key, unsigned group,
                                bool *is_new)
{
    uint64_t signature = affinity_signature(worker, key, group);
    return hg_flows_affinity(&worker->flows, signature, worker->burst.entries[i], is_new)->sensors;
}

static uint64_t pair_of(const struct hg_worker *worker, size_t i)
{
    const struct hg_tuple *flow = &worker->burst.flows[i];
    return hg_sign_pair(&worker->conf.secret, flow->addresses, flow->width);
}

/* The sensor that balanced placement has given the frame's two hosts. */
static uint8_t *pair_affinity_sensor(struct hg_worker *worker, size_t i, unsigned group, bool *is_new)
{
    return affinity_sensor(worker, i, pair_of(worker, i), group, is_new);
}

static bool has_pair_affinity(const struct hg_group *group)
{
    return group->balanced && group->key == HG_KEY_PAIR;
}

void hg_prefetch_affinities(const struct hg_worker *worker, unsigned group)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (
        i, has_pair_affinity(&worker->snapshot->groups[group]) ? burst->created | burst->refreshed : 0)
        rte_prefetch0(
            hg_flow_home(worker->flows.table, affinity_signature(worker, pair_of(worker, i), group)));
}

static __rte_noinline uint8_t assign_sensor(struct hg_worker *worker, size_t i, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    struct hg_flow *entry = worker->burst.entries[i];
    if (!has_pair_affinity(group))
        return entry->sensors[group->history.column] = choose_sensor(worker, i, group);
    bool is_new;
    uint8_t *sensor = pair_affinity_sensor(worker, i, index, &is_new);
    if (is_new || worker->snapshot->takes_new_flows_in[*sensor] != index + 1)
        *sensor = choose_sensor(worker, i, group);
    return entry->sensors[group->history.column] = *sensor;
}

/* What assign_sensor does without balancing, for many connections at once. */
static void assign_by_hash(struct hg_worker *worker, uint64_t frames, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    const struct hg_tuple *flows[HG_BURST];
    uint64_t keys[HG_BURST];
    uint8_t sensors[HG_BURST];
    size_t count = 0;
    HG_FOR_EACH_FRAME (i, frames)
        flows[count++] = &worker->burst.flows[i];
    if (!count)
        return;
    hg_key_hash_burst(group->key, flows, &worker->snapshot->parser.home, keys, count);
    hg_rendezvous_pick_burst(&group->rendezvous, keys, sensors, count);
    const uint8_t *sensor = sensors;
    HG_FOR_EACH_FRAME (i, frames)
        worker->burst.entries[i]->sensors[group->history.column] = *sensor++;
}

static __rte_noinline uint8_t move_connection(struct hg_worker *worker, size_t i, unsigned group,
                                              uint8_t from)
{
    uint8_t to = assign_sensor(worker, i, group);
    worker->conf.stats->moved += to != from;
    if (worker->snapshot->recording)
        hg_record_move(worker, i, group, from, to);
    return to;
}

/* The close may have been forged, so a reopened connection moves only if its sensor takes no new ones. */
static void move_reopened(struct hg_worker *worker, unsigned group)
{
    struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (syn, burst->reopened) {
        if (worker->snapshot->takes_new_flows_in[burst->sensors[group][syn]] == group + 1)
            continue;
        uint8_t sensor = assign_sensor(worker, syn, group);
        HG_FOR_EACH_FRAME (i, burst->owned & ~(hg_bit(syn) - 1))
            if (burst->entries[i] == burst->entries[syn])
                burst->sensors[group][i] = sensor;
    }
}

/* A pair of hosts keeps its sensor for as long as one of its connections lives. */
static void refresh_pair_affinities(struct hg_worker *worker, unsigned group)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, burst->refreshed & ~burst->created) {
        bool is_new;
        uint8_t *sensor = pair_affinity_sensor(worker, i, group, &is_new);
        if (is_new)
            *sensor = burst->sensors[group][i];
    }
}

/* A connection can cross the mirror between several pairs of MACs, and sticks to a sensor for each. */
static uint8_t *mac_affinity_sensor(struct hg_worker *worker, size_t i, unsigned group, bool *is_new)
{
    const uint8_t *macs = hg_macs_of(worker, i);
    if (!macs)
        return NULL;
    uint64_t key = worker->burst.signatures[i] ^ hg_sign_pair(&worker->conf.secret, macs, HG_MAC);
    return affinity_sensor(worker, i, key, group, is_new);
}

void hg_keep_sensor_for_key(struct hg_worker *worker, size_t i, unsigned index)
{
    const struct hg_group *group = &worker->snapshot->groups[index];
    bool is_new;
    uint8_t *sensor = NULL;
    if (group->key == HG_KEY_MAC)
        sensor = mac_affinity_sensor(worker, i, index, &is_new);
    else if (has_pair_affinity(group))
        sensor = pair_affinity_sensor(worker, i, index, &is_new);
    if (sensor)
        *sensor = worker->burst.entries[i]->sensors[group->history.column];
}

static void place_by_macs(struct hg_worker *worker, unsigned group)
{
    struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, burst->owned) {
        bool is_new;
        uint8_t *sensor = mac_affinity_sensor(worker, i, group, &is_new);
        if (!sensor)
            continue;
        if (is_new || worker->snapshot->keeps_flows_in[*sensor] != group + 1)
            *sensor = choose_sensor(worker, i, &worker->snapshot->groups[group]);
        burst->sensors[group][i] =
            burst->entries[i]->sensors[worker->snapshot->groups[group].history.column] = *sensor;
    }
}

void hg_place(struct hg_worker *worker, unsigned group)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    struct hg_burst *burst = &worker->burst;
    const size_t column = snapshot->groups[group].history.column;
    if (!snapshot->groups[group].balanced)
        assign_by_hash(worker, burst->created, group);
    else
        HG_FOR_EACH_FRAME (i, burst->created)
            assign_sensor(worker, i, group);
    if (unlikely(snapshot->inherited_count))
        hg_place_inherited(worker, group);
    /* In the usual case, hg_track has copied the sensor of nearly every frame, and nothing has changed it. */
    bool copies_hold = snapshot->keeps_all_flows && column == 0 && worker->epoch == worker->settled_epoch;
    HG_FOR_EACH_FRAME (i, copies_hold ? burst->tracked_slowly : burst->owned) {
        uint8_t sensor = burst->entries[i]->sensors[column];
        if (unlikely(snapshot->keeps_flows_in[sensor] != group + 1))
            sensor = move_connection(worker, i, group, sensor);
        burst->sensors[group][i] = sensor;
    }
    move_reopened(worker, group);
    if (has_pair_affinity(&snapshot->groups[group]))
        refresh_pair_affinities(worker, group);
    if (snapshot->groups[group].key == HG_KEY_MAC)
        place_by_macs(worker, group);
}

void hg_count_load(struct hg_worker *worker, unsigned group)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, burst->wanted[group])
        worker->load.sent[burst->sensors[group][i]]++;
}
