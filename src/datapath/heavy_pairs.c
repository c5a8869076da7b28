#include "datapath/heavy_pairs.h"

/*
 * Heavy pairs are marked once this many frames have gone into an inbox that stayed crowded. It is four times
 * what the producers add while a worker merely pauses.
 */
#define MARKED_AFTER 8192
#define MARKS_LAST HG_SECOND

/* A pair is heavy if it has more than this part of those frames. */
#define HEAVY_PART 16

/* Heavy pairs may fill an inbox up to here, which leaves the rest room below the watermark. */
#define ROOM_FOR_HEAVY (2 * HG_CROWDED_INBOX)

static unsigned counter_of(const struct hg_worker *producer, const struct rte_mbuf *frame)
{
    struct hg_packet packet;
    hg_parse(&producer->snapshot->parser, hg_bytes(frame), frame->pkt_len, &packet);
    return hg_sign_pair(&producer->conf.secret, packet.flow.addresses, packet.flow.width) % HG_PAIR_COUNTERS;
}

static void mark_heavy_pairs(struct hg_heavy_pairs *pairs, uint64_t handed, uint64_t now)
{
    uint64_t others = handed - pairs->handed_before;
    for (unsigned i = 0; i < HG_PAIR_COUNTERS; i++) {
        pairs->is_heavy[i] = pairs->counts[i] > pairs->counted / HEAVY_PART;
        others -= pairs->is_heavy[i] ? pairs->counts[i] : 0;
    }
    /* Without other traffic nobody would gain, and an input that can wait loses nothing by waiting. */
    if (others)
        pairs->heavy_until = now + MARKS_LAST;
    pairs->counted = 0;
}

unsigned hg_shed_heavy_pairs(struct hg_heavy_pairs *pairs, struct hg_worker *producer, unsigned depth,
                             uint64_t handed, struct rte_mbuf *frames[], unsigned count)
{
    if (!pairs->counted) {
        memset(pairs->counts, 0, sizeof pairs->counts);
        pairs->handed_before = handed;
    }
    bool sheds = depth > ROOM_FOR_HEAVY && producer->now < pairs->heavy_until;
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned counter = counter_of(producer, frames[i]);
        pairs->counts[counter]++;
        if (sheds && pairs->is_heavy[counter])
            hg_worker_drop(producer, frames[i], HG_DROP_QUEUE_FULL);
        else
            frames[kept++] = frames[i];
    }
    pairs->counted += count;
    if (pairs->counted >= MARKED_AFTER)
        mark_heavy_pairs(pairs, handed + count, producer->now);
    return kept;
}
