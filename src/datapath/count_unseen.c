/* Counts the frames that are not IP, and those in tunnels that are not the site's own. */
#include "datapath/passes.h"

/* The same for both directions. For IPv4 it is cheap, and has no branch on the direction. */
static uint64_t hash_ends(const struct hg_worker *worker, const struct hg_tuple *tunnel)
{
    if (unlikely(tunnel->width != HG_IPV4))
        return hg_sign(&worker->conf.secret,
                       &(struct hg_tuple){.addresses = tunnel->addresses, .width = tunnel->width})
            .value;
    uint64_t one = hg_load32(tunnel->addresses), other = hg_load32(tunnel->addresses + HG_IPV4);
    return (one + other) * HG_GOLDEN ^ one * other;
}

static void count_tunnel_ends(struct hg_unseen_stats *stats, struct hg_tuple ends, uint64_t hash,
                              unsigned count)
{
    stats->foreign_tunnels += count;
    struct hg_commonest_entry *entry = hg_commonest_count(&stats->tunnel_ends, hash, count);
    if (!entry)
        return;
    size_t width = ends.width, lower = memcmp(ends.addresses, ends.addresses + width, width) > 0 ? width : 0;
    memcpy(entry->key, ends.addresses + lower, width);
    memcpy(entry->key + width, ends.addresses + (width - lower), width);
    entry->size = (uint8_t)(2 * width);
}

void hg_count_unseen(struct hg_worker *worker)
{
    const struct hg_burst *burst = &worker->burst;
    struct hg_unseen_stats *stats = &worker->conf.stats->unseen;
    /* A burst often comes from one tunnel, so a run of its frames is counted at once. */
    const struct hg_tuple *run = NULL;
    uint64_t run_hash = 0;
    unsigned run_length = 0;
    HG_FOR_EACH_FRAME (i, burst->owned & (burst->uncached | burst->not_ip)) {
        const struct hg_packet *packet = &burst->packets[i];
        if (unlikely(!hg_tuple_is_ip(&packet->trusted))) {
            stats->not_ip++;
            hg_commonest_count(&stats->ethertypes, packet->ethertype < HG_TYPE_LEAST ? 0 : packet->ethertype,
                               1);
        } else if (hg_is_foreign_tunnel(burst->traits[i], packet)) {
            uint64_t hash = hash_ends(worker, &packet->trusted);
            if (run && hash != run_hash) {
                count_tunnel_ends(stats, *run, run_hash, run_length);
                run_length = 0;
            }
            run = &packet->trusted;
            run_hash = hash;
            run_length++;
        }
    }
    if (run)
        count_tunnel_ends(stats, *run, run_hash, run_length);
}
