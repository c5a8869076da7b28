#include "datapath/nic_hash.h"

/* One hash in 128 falls into the right bucket by chance. */
#define AGREEMENTS_NEEDED 64

static inline bool is_hashed_tcp(const struct rte_mbuf *frame)
{
    return ((frame->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0) &
           ((frame->packet_type & (RTE_PTYPE_L4_MASK | RTE_PTYPE_TUNNEL_MASK)) == RTE_PTYPE_L4_TCP);
}

static void check_nic(struct hg_worker *worker, const struct rte_mbuf *frame)
{
    struct hg_packet packet;
    hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &packet);
    /* Anyone can send a malformed frame, which says nothing about the NIC. */
    if (!packet.flow.has_ports || (packet.traits & HG_TUNNELLED))
        return;
    unsigned bucket = hg_steering_bucket(worker->conf.steering, packet.flow.addresses, packet.flow.width);
    worker->nic_hash_is_wrong = bucket != frame->hash.rss % HG_STEERING_BUCKETS;
    worker->nic_hash_agreements += worker->nic_hash_agreements < AGREEMENTS_NEEDED;
}

uint64_t hg_steer_by_nic_hash(struct hg_worker *worker)
{
    struct hg_burst *burst = &worker->burst;
    if (worker->nic_hash_is_wrong)
        return 0;
    uint64_t hashed = 0;
    HG_FOR_EACH_FRAME (i, burst->owned) {
        burst->owners[i] = worker->conf.steering->workers[burst->frames[i]->hash.rss % HG_STEERING_BUCKETS];
        hashed |= (uint64_t)is_hashed_tcp(burst->frames[i]) << i;
    }
    if (hashed)
        check_nic(worker, burst->frames[rte_bsf64(hashed)]);
    return worker->nic_hash_is_wrong || worker->nic_hash_agreements < AGREEMENTS_NEEDED ? 0 : hashed;
}
