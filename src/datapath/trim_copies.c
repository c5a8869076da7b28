/* The pass of decap, strip-vlan and snaplen. */
#include "buffer/arrival.h"
#include "datapath/passes.h"

static void trim_copy(struct hg_worker *worker, const struct hg_trim *trim, size_t i, struct rte_mbuf *copy)
{
    static const struct hg_packet plain;
    const struct hg_packet *packet = worker->burst.traits[i] ? &worker->burst.packets[i] : &plain;
    struct hg_trimmed left =
        hg_trim_frame(trim, worker->snapshot->parser.link, hg_bytes(copy), copy->pkt_len, packet);
    if (unlikely(copy->data_off + left.start > UINT16_MAX)) /* only a capture's frames are that long */
        memmove(hg_bytes(copy), hg_bytes(copy) + left.start, left.length);
    else
        copy->data_off += (uint16_t)left.start;
    hg_record_cut(copy, copy->pkt_len - left.removed - left.length);
    copy->pkt_len = left.length;
    copy->data_len = (uint16_t)RTE_MIN(left.length, (uint32_t)UINT16_MAX);
    if (worker->conf.recorded)
        hg_priv_of(copy)->wire_length -= RTE_MIN(left.removed, hg_priv_of(copy)->wire_length);
}

void hg_trim_copies(struct hg_worker *worker, unsigned group, uint64_t set, struct rte_mbuf *const copies[])
{
    const struct hg_trim trim = worker->snapshot->groups[group].trim;
    const uint32_t snaplen = trim.snaplen ? trim.snaplen : UINT32_MAX;
    HG_FOR_EACH_FRAME (i, set) {
        struct rte_mbuf *copy = *copies++;
        if (worker->burst.traits[i] || copy->pkt_len > snaplen ||
            (trim.strip_vlan && hg_plain_has_tags(hg_bytes(copy))))
            trim_copy(worker, &trim, i, copy);
    }
}
