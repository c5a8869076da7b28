#include "datapath/heavy_pairs.h"

/*
 * Heavy pairs are marked once this many frames have gone into an inbox that stayed crowded. It is four times
 * what the producers add while a worker merely pauses.
 */
#define MARKED_AFTER 8192
#define MARKS_LAST HG_SECOND

/* Heavy pairs may fill an inbox up to here, which leaves the rest room below the watermark. */
#define ROOM_FOR_HEAVY (2 * HG_CROWDED_INBOX)

static uint32_t pair_of(const struct hg_worker *producer, const struct rte_mbuf *frame)
{
    struct hg_packet packet;
    hg_parse(&producer->snapshot->parser, hg_bytes(frame), frame->pkt_len, &packet);
    return (uint32_t)hg_sign_pair(&producer->conf.secret, packet.flow.addresses, packet.flow.width);
}

/* A pair without an entry wears down the lower count of its set, and takes that entry once it is zero. */
static void count_frame(struct hg_heavy_pairs *pairs, uint32_t pair)
{
    struct hg_pair_count *set = pairs->counts[pair % HG_PAIR_SETS];
    bool is_second = set[0].pair != pair && (set[1].pair == pair || set[1].frames < set[0].frames);
    struct hg_pair_count *entry = &set[is_second];
    if (entry->pair != pair && entry->frames)
        entry->frames--;
    else
        *entry = (struct hg_pair_count){pair, entry->frames + 1};
}

static bool is_heavy(const struct hg_heavy_pairs *pairs, uint32_t pair)
{
    for (unsigned i = 0; i < pairs->heavy_count; i++)
        if (pairs->heavy[i] == pair)
            return true;
    return false;
}

static void mark_heavy_pairs(struct hg_heavy_pairs *pairs, uint64_t handed, uint64_t now)
{
    uint64_t others = handed - pairs->handed_before;
    pairs->heavy_count = 0;
    for (unsigned i = 0; i < 2 * HG_PAIR_SETS; i++) {
        const struct hg_pair_count *entry = &pairs->counts[i / 2][i % 2];
        if (entry->frames <= pairs->counted / HG_HEAVY_PART)
            continue;
        pairs->heavy[pairs->heavy_count++] = entry->pair;
        others -= entry->frames;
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
        uint32_t pair = pair_of(producer, frames[i]);
        count_frame(pairs, pair);
        if (sheds && is_heavy(pairs, pair))
            hg_worker_drop(producer, frames[i], HG_DROP_QUEUE_FULL);
        else
            frames[kept++] = frames[i];
    }
    pairs->counted += count;
    if (pairs->counted >= MARKED_AFTER)
        mark_heavy_pairs(pairs, handed + count, producer->now);
    return kept;
}
