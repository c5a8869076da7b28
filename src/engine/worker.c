#include "engine/worker.h"

#include "engine/passes.h"

static_assert(HG_BURST <= HG_RULES_BURST, "the rules take a burst at once");

struct hg_flow_options hg_worker_flow_options(const struct hg_config *config, uint32_t capacity)
{
    struct hg_flow_options options = {.capacity = capacity,
                                      .timeout =
                                          (uint32_t)((config->flow_timeout + HG_SECOND - 1) / HG_SECOND),
                                      .group_count = config->group_count};
    for (unsigned group = 0; group < config->group_count; group++) {
        if (config->groups[group].shunt_after)
            options.extra_words = RTE_MAX(options.extra_words, (uint32_t)HG_EXTRA_VERDICTS);
        if (config->groups[group].rules.count)
            options.extra_words = HG_EXTRA_VERDICTS + 2 * (group + 1);
    }
    return options;
}

int hg_worker_init(struct hg_worker *worker, const struct hg_post *post, const struct hg_config *config,
                   struct hg_error *error)
{
    worker->post = *post;
    worker->datagrams.release = hg_release_fragment;
    worker->datagrams.context = worker;
    if (post->flows &&
        hg_flows_init(&worker->flows, hg_worker_flow_options(config, post->flows), post->socket, error))
        return -1;
    return config->dedup ? hg_copies_init(&worker->copies, config->dedup, post->socket, error) : 0;
}

void hg_worker_free(struct hg_worker *worker)
{
    hg_flows_free(&worker->flows);
    hg_copies_free(&worker->copies);
}

static void classify(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh)
{
    count = hg_sort(worker, frames, count, fresh);
    hg_lanes_flush(&worker->handed, worker->post.hand_over, worker->post.context);
    if (!count)
        return;
    hg_track(worker, count);
    hg_judge(worker, 0, count);
    hg_dispatch(worker, count);
    if (unlikely(hg_flows_unsettled(&worker->flows)))
        hg_flows_settle(&worker->flows);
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

void hg_work(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh)
{
    classify(worker, frames, count, fresh);
    classify_released(worker);
}

void hg_worker_advance(struct hg_worker *worker, uint64_t now)
{
    worker->now = now;
    hg_flows_set_time(&worker->flows, now / HG_SECOND);
    if (worker->snapshot->balances)
        hg_load_fade(&worker->load, now);
    if (hg_datagrams_holding(&worker->datagrams)) {
        hg_datagrams_expire(&worker->datagrams, now);
        classify_released(worker);
    }
}

void hg_worker_release_all(struct hg_worker *worker)
{
    hg_datagrams_expire(&worker->datagrams, UINT64_MAX);
    classify_released(worker);
}

void hg_worker_sweep(struct hg_worker *worker, uint32_t slots)
{
    if (worker->post.flows)
        hg_flows_sweep(&worker->flows, slots, worker->snapshot->policy.sets[0].base);
}
