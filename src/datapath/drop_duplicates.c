/* The pass of --dedup. */
#include "datapath/passes.h"

/* Up to this length, what is hashed of an IPv4 frame fits in one vector. */
#define SHORT_FRAME 90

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

static inline uint64_t fingerprint_of(struct hg_worker *worker, size_t i)
{
    const struct hg_burst *burst = &worker->burst;
    const uint8_t *frame = hg_bytes(burst->frames[i]);
    if (burst->traits[i])
        return hg_fingerprint(&worker->conf.secret, frame, hg_packet_of(worker, i));
    return hg_fingerprint_plain(&worker->conf.secret, &burst->flows[i], frame + burst->frames[i]->pkt_len);
}

/* The sets are fetched a few at a time, so that the memory works on several while the lcore hashes on. */
static void fingerprint_and_fetch(struct hg_worker *worker, uint64_t frames, uint64_t fingerprints[HG_BURST])
{
    enum { AT_A_TIME = 16 };
    while (frames) {
        uint64_t some[AT_A_TIME] = {0};
        for (unsigned count = 0; frames && count < AT_A_TIME; frames &= frames - 1)
            some[count++] = fingerprints[rte_bsf64(frames)] = fingerprint_of(worker, rte_bsf64(frames));
        for (unsigned at = 0; at < AT_A_TIME; at++)
            rte_prefetch0(hg_dedup_set_of(&worker->dedup, some[at]));
    }
}

void hg_drop_duplicates(struct hg_worker *worker)
{
    struct hg_burst *burst = &worker->burst;
    struct hg_dedup *dedup = dedup_table(worker);
    const uint64_t fragments = hg_frames_with_trait(burst, burst->owned & ~burst->plain, HG_FRAGMENT);
    const uint64_t whole = burst->owned & ~burst->aggregates & ~fragments;
    uint64_t fingerprints[HG_BURST];

    /* The short frames go first, because the hash's loop is mispredicted whenever the length changes. */
    uint64_t short_frames = 0;
    HG_FOR_EACH_FRAME (i, whole)
        short_frames |= (uint64_t)(burst->frames[i]->pkt_len <= SHORT_FRAME) << i;
    fingerprint_and_fetch(worker, short_frames, fingerprints);
    fingerprint_and_fetch(worker, whole & ~short_frames, fingerprints);
    HG_FOR_EACH_FRAME (i, whole) {
        if (hg_dedup_seen(dedup, fingerprints[i], hg_arrival_time(worker, burst->frames[i]))) {
            hg_worker_drop(worker, burst->frames[i], HG_DROP_DUPLICATE);
            burst->owned &= ~hg_bit(i);
        }
    }
}
