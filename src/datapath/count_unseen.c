/* Counts the frames that are not IP, and those in tunnels that are not the site's own. */
#include "datapath/passes.h"

/* The same for both directions. Two IPv4 addresses fit in a word, and need no hashing. */
static uint64_t hash_ends(const struct hg_worker *worker, const struct hg_tuple *ends)
{
    if (unlikely(ends->width != HG_IPV4))
        return hg_sign(&worker->conf.secret, ends).value;
    uint64_t one = hg_load32(ends->addresses), other = hg_load32(ends->addresses + HG_IPV4);
    return RTE_MIN(one, other) << 32 | RTE_MAX(one, other);
}

static void count_tunnel_ends(struct hg_worker *worker, const struct hg_tuple *tunnel)
{
    struct hg_tuple ends = {.addresses = tunnel->addresses, .width = tunnel->width};
    struct hg_commonest_entry *entry =
        hg_commonest_count(&worker->conf.stats->unseen.tunnel_ends, hash_ends(worker, &ends));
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
    HG_FOR_EACH_FRAME (i, burst->owned & (burst->uncached | burst->not_ip)) {
        const struct hg_packet *packet = &burst->packets[i];
        if (unlikely(!hg_tuple_is_ip(&packet->trusted))) {
            stats->not_ip++;
            hg_commonest_count(&stats->ethertypes, packet->ethertype < HG_TYPE_LEAST ? 0 : packet->ethertype);
        } else if (hg_is_foreign_tunnel(burst->traits[i], packet)) {
            stats->foreign_tunnels++;
            count_tunnel_ends(worker, &packet->trusted);
        }
    }
}
