/* Counts the frames that are not IP, and those in tunnels that are not the site's own. */
#include "datapath/passes.h"

/* Returns a word for the tunnel's two ends that is the same for both directions. */
static inline uint64_t name_ends(const struct hg_worker *worker, const struct hg_tuple *tunnel)
{
    const struct hg_ends ends = hg_ends_of(&worker->conf.secret, tunnel);
    return RTE_MIN(ends.word, ends.mirrored);
}

static void count_tunnel_ends(struct hg_unseen_stats *stats, struct hg_tuple ends, uint64_t name,
                              unsigned count)
{
    stats->foreign_tunnels += count;
    struct hg_commonest_entry *entry = hg_commonest_count(&stats->tunnel_ends, hg_scramble(name), count);
    if (!entry)
        return;
    size_t width = ends.width, lower = memcmp(ends.addresses, ends.addresses + width, width) > 0 ? width : 0;
    memcpy(entry->key, ends.addresses + lower, width);
    memcpy(entry->key + width, ends.addresses + (width - lower), width);
    entry->size = (uint8_t)(2 * width);
}

/* A burst often comes from one tunnel, so a run of its frames is counted at once. */
static void count_foreign_tunnels(struct hg_worker *worker, uint64_t frames)
{
    const struct hg_tuple *trusted = worker->burst.trusted;
    while (frames) {
        const struct hg_tuple *ends = &trusted[rte_bsf64(frames)];
        const uint64_t name = name_ends(worker, ends), before = frames;
        do
            frames &= frames - 1;
        while (frames && name_ends(worker, &trusted[rte_bsf64(frames)]) == name);
        count_tunnel_ends(&worker->conf.stats->unseen, *ends, name, hg_count_frames(before & ~frames));
    }
}

void hg_count_unseen(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    struct hg_unseen_stats *stats = &worker->conf.stats->unseen;
    const uint64_t candidates = burst->owned & (burst->uncached | burst->not_ip);
    uint64_t tunnels =
        hg_frames_with_trait(burst, hg_frames_with_trait(burst, candidates, HG_FOREIGN), HG_TUNNELLED);
    /* Only these can be without IP, or quote a tunnel rather than be in one. */
    HG_FOR_EACH_FRAME (i, (candidates & ~tunnels) |
                              hg_frames_with_trait(burst, candidates, HG_ICMP_ERROR | HG_FRAGMENT)) {
        const struct hg_packet *packet = hg_packet_of(worker, i);
        if (!hg_tuple_is_ip(&packet->trusted)) {
            stats->not_ip++;
            hg_commonest_count(&stats->ethertypes, packet->ethertype < HG_TYPE_LEAST ? 0 : packet->ethertype,
                               1);
        }
        if (!hg_tuple_is_ip(&packet->trusted) || !hg_is_foreign_tunnel(burst->traits[i], &packet->trusted))
            tunnels &= ~hg_bit(i);
    }
    count_foreign_tunnels(worker, tunnels);
}
