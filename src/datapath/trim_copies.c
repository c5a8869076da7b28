/* The pass of decap, strip-vlan and snaplen. */
#include "buffer/arrival.h"
#include "datapath/passes.h"

bool hg_trim_buffer(const struct hg_trim *trim, struct rte_mbuf *copy, const struct hg_packet *packet)
{
    static const struct hg_packet plain;
    packet = packet ? packet : &plain;
    struct hg_trimmed left = hg_trim_frame(trim, packet->link, hg_bytes(copy), copy->pkt_len, packet);
    if (unlikely(copy->data_off + left.start > UINT16_MAX)) /* only a capture's frames are that long */
        memmove(hg_bytes(copy), hg_bytes(copy) + left.start, left.length);
    else
        copy->data_off += (uint16_t)left.start;
    hg_record_cut(copy, copy->pkt_len - left.removed - left.length);
    copy->pkt_len = left.length;
    copy->data_len = (uint16_t)RTE_MIN(left.length, (uint32_t)UINT16_MAX);
    return left.unwrapped;
}

/* Returns the frame to deliver, or NULL if the copy is now held. */
static struct rte_mbuf *trim_parsed_copy(struct hg_worker *worker, const struct hg_trim *trim, size_t i,
                                         struct rte_mbuf *copy)
{
    const struct hg_burst *burst = &worker->burst;
    const struct hg_packet *packet = hg_packet_of(worker, i);
    unsigned levels =
        burst->traits[i] & HG_FRAGMENT ? hg_priv_of(burst->frames[i])->datagram.wrapper_levels : 0;
    if (unlikely(levels) && trim->decap && hg_can_decap(packet->link)) {
        hg_trim_buffer(&(struct hg_trim){.decap = true}, copy, packet);
        return hg_join_wrapper(worker, trim, copy, levels);
    }
    bool unwrapped = hg_trim_buffer(trim, copy, packet);
    if (trim->decap && (levels || (packet->carried_end && !unwrapped) ||
                        hg_is_foreign_tunnel(burst->traits[i], &packet->trusted)))
        worker->conf.stats->unseen.left_wrapped++;
    return copy;
}

static unsigned close_gaps(struct rte_mbuf *copies[], unsigned count)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (copies[i])
            copies[kept++] = copies[i];
    return kept;
}

unsigned hg_trim_copies(struct hg_worker *worker, unsigned group, uint64_t set, struct rte_mbuf *copies[])
{
    const struct hg_trim trim = worker->snapshot->groups[group].trim;
    const uint32_t snaplen = trim.snaplen ? trim.snaplen : UINT32_MAX;
    const uint64_t untouched = trim.snaplen      ? 0
                               : trim.strip_vlan ? worker->burst.untagged
                                                 : worker->burst.plain;
    unsigned count = hg_count_frames(set);
    bool some_are_held = false;
    HG_FOR_EACH_FRAME (i, set & ~untouched) {
        struct rte_mbuf **copy = &copies[hg_count_frames(set & (hg_bit(i) - 1))];
        if (worker->burst.traits[i])
            some_are_held |= !(*copy = trim_parsed_copy(worker, &trim, i, *copy));
        else if ((*copy)->pkt_len > snaplen || (trim.strip_vlan && hg_plain_has_tags(hg_bytes(*copy))))
            hg_trim_buffer(&trim, *copy, NULL);
    }
    return some_are_held ? close_gaps(copies, count) : count;
}
