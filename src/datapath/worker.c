#include "datapath/worker.h"

#include "datapath/passes.h"

static_assert(HG_BURST <= HG_RULES_BURST, "the rules take a burst at once");

int hg_worker_init(struct hg_worker *worker, const struct hg_worker_conf *conf, struct hg_error *error)
{
    worker->conf = *conf;
    worker->datagrams.release = hg_release_fragment;
    worker->datagrams.context = worker;
    worker->datagrams.stats = &conf->stats->fragments;
    worker->flows.stats = &conf->stats->flows;
    if (hg_dedup_init(&worker->dedup, error))
        return -1;
    return conf->flows.capacity ? hg_flows_init(&worker->flows, conf->flows, &conf->stats->flows, error) : 0;
}

void hg_worker_free(struct hg_worker *worker)
{
    hg_flows_free(&worker->flows);
    hg_dedup_free(&worker->dedup);
}

/* Every frame takes this one way. A feature is a pass that runs only while the snapshot asks for it. */
static void classify(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    hg_parse_and_steer(worker, frames, count, first_visit);
    if (!worker->burst.owned)
        return;
    if (snapshot->dedup_window)
        hg_drop_duplicates(worker);
    if (worker->burst.uncached | worker->burst.not_ip)
        hg_count_unseen(worker);
    if (unlikely(snapshot->epoch != worker->epoch))
        hg_follow_epoch(worker);
    hg_track(worker);
    for (unsigned group = 0; snapshot->balances && group < snapshot->group_count; group++)
        hg_prefetch_affinities(worker, group);
    if (snapshot->follows_handshakes)
        hg_prefetch_side(worker, HG_SIDE_FOLLOWER, worker->burst.revisited);
    if (snapshot->counts_payloads)
        hg_prefetch_side(worker, HG_SIDE_PAYLOADS, worker->burst.owned);

    if (unlikely(worker->epoch != worker->settled_epoch))
        hg_respread(worker);
    hg_apply_rules(worker);
    for (unsigned group = 0; group < snapshot->group_count; group++) {
        hg_place(worker, group);
        if (snapshot->policy.sets[1 + group].rules)
            hg_apply_group_rules(worker, group);
    }
    if (snapshot->follows_handshakes)
        hg_shunt_encrypted(worker);
    if (snapshot->counts_payloads)
        hg_shunt_after_limit(worker);
    if (snapshot->shunts)
        hg_shunt_on_request(worker);
    for (unsigned group = 0; snapshot->balances && group < snapshot->group_count; group++)
        hg_count_load(worker, group);
    if (snapshot->recording)
        hg_record(worker);
    hg_dispatch(worker);
    hg_flows_maintain(&worker->flows);
}

static void classify_released(struct hg_worker *worker)
{
    while (worker->released_first != worker->released_end) {
        struct rte_mbuf *frames[HG_BURST];
        unsigned count = 0;
        while (count < HG_BURST && worker->released_first != worker->released_end)
            frames[count++] = worker->released[worker->released_first++ % HG_RELEASED_SLOTS];
        classify(worker, frames, count, false);
    }
}

void hg_classify(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit)
{
    classify(worker, frames, count, first_visit);
    classify_released(worker);
}

void hg_worker_advance(struct hg_worker *worker, uint64_t now)
{
    worker->now = now;
    hg_flows_set_timeout(&worker->flows, worker->snapshot->flow_timeout);
    hg_flows_set_time(&worker->flows, now);
    if (worker->snapshot->epoch != worker->settled_epoch)
        hg_follow_epoch(worker);
    hg_flows_set_balanced(&worker->flows, worker->snapshot->balances);
    if (worker->snapshot->balances)
        hg_load_decay(&worker->load, now);
    if (hg_datagrams_holding(&worker->datagrams)) {
        hg_datagrams_expire(&worker->datagrams, now);
        classify_released(worker);
    }
    if (hg_joiner_holding(&worker->joiner))
        hg_expire_wrappers(worker, now);
}

void hg_worker_release_all(struct hg_worker *worker)
{
    hg_datagrams_expire(&worker->datagrams, UINT64_MAX);
    classify_released(worker);
    hg_expire_wrappers(worker, UINT64_MAX);
}

void hg_worker_sweep(struct hg_worker *worker, uint32_t slots)
{
    if (worker->conf.flows.capacity)
        hg_flows_sweep(&worker->flows, slots, worker->snapshot->policy.sets[0].base,
                       &worker->snapshot->columns);
}
