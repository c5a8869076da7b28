/* The pass of --dedup. */
#include "datapath/passes.h"

/* A reload can turn dedup on or change its window. */
static struct hg_dedup *dedup_table(struct hg_worker *worker)
{
    if (unlikely(worker->dedup.window != worker->snapshot->dedup_window))
        hg_dedup_set_window(&worker->dedup, worker->snapshot->dedup_window);
    return &worker->dedup;
}

bool hg_is_duplicate(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    return hg_dedup_seen(dedup_table(worker), hg_fingerprint(&worker->conf.secret, hg_bytes(frame), packet),
                         hg_arrival_time(worker, frame));
}

static inline uint64_t fingerprint_of(const struct hg_worker *worker, size_t i)
{
    const struct hg_burst *burst = &worker->burst;
    const uint8_t *frame = hg_bytes(burst->frames[i]);
    if (burst->traits[i])
        return hg_fingerprint(&worker->conf.secret, frame, &burst->packets[i]);
    return hg_fingerprint_plain(&worker->conf.secret, &burst->flows[i], frame + burst->frames[i]->pkt_len);
}

void hg_drop_duplicates(struct hg_worker *worker)
{
    struct hg_burst *burst = &worker->burst;
    struct hg_dedup *dedup = dedup_table(worker);
    uint64_t whole = burst->owned & ~burst->aggregates, fingerprints[HG_BURST];
    HG_FOR_EACH_FRAME (i, whole & ~burst->plain)
        if (burst->traits[i] & HG_FRAGMENT)
            whole &= ~hg_bit(i);

    HG_FOR_EACH_FRAME (i, whole) {
        fingerprints[i] = fingerprint_of(worker, i);
        rte_prefetch0(hg_dedup_set_of(dedup, fingerprints[i]));
    }
    HG_FOR_EACH_FRAME (i, whole) {
        if (hg_dedup_seen(dedup, fingerprints[i], hg_arrival_time(worker, burst->frames[i]))) {
            hg_worker_drop(worker, burst->frames[i], HG_DROP_DUPLICATE);
            burst->owned &= ~hg_bit(i);
        }
    }
}
