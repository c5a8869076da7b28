/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "base/vectors.h"
#include "datapath/nic_hash.h"
#include "datapath/parse_wide.h"
#include "datapath/passes.h"

#define FEWEST_FOR_VECTORS 8
#define VECTOR_PAUSE 31

static bool is_from_own_port(const struct hg_snapshot *snapshot, const struct rte_mbuf *frame)
{
    for (unsigned i = 0; i < snapshot->tunnel_mac_count; i++)
        if (frame->pkt_len >= 2 * HG_MAC &&
            memcmp(hg_bytes(frame) + HG_MAC, snapshot->tunnel_macs[i], HG_MAC) == 0)
            return true;
    return false;
}

static uint8_t fragment_traits(const struct hg_packet *packet, const struct hg_mbuf_priv *priv)
{
    bool later = packet->fragments[packet->fragment_count - 1].offset != 0;
    return priv->datagram.traits | HG_NOT_PLAIN | HG_FRAGMENT | (later ? HG_LATER_FRAGMENT : 0);
}

/* Finds the flow of a frame that is not plain. Returns false if it was dropped, held or handed over. */
static __rte_always_inline bool resolve_flow(struct hg_worker *worker, size_t i, bool first_visit)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_packet *packet = &burst->packets[i];
    struct rte_mbuf *frame = burst->frames[i];
    if (unlikely(is_from_own_port(worker->snapshot, frame))) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    bool is_aggregate = packet->is_aggregate;
    if (likely(!packet->fragment_count)) {
        burst->flows[i] = packet->flow;
        burst->traits[i] = packet->traits | HG_NOT_PLAIN;
    } else if (hg_match_fragment(worker, frame, packet, first_visit)) {
        burst->flows[i] = hg_tuple_of(&hg_priv_of(frame)->datagram.flow);
        burst->traits[i] = fragment_traits(packet, hg_priv_of(frame));
        is_aggregate = hg_priv_of(frame)->datagram.is_aggregate;
    } else {
        return false;
    }
    /* Only a first fragment shows a loop, so this waits until the others have its traits. */
    if (unlikely(is_aggregate)) {
        burst->aggregates |= hg_bit(i);
    } else if (unlikely(burst->traits[i] & HG_LOOPED)) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    if (burst->traits[i] & HG_UNCACHED)
        burst->uncached |= hg_bit(i);
    if (unlikely(!hg_tuple_is_ip(&packet->flow)))
        burst->not_ip |= hg_bit(i);
    return true;
}

/* Returns whether it is this worker. */
static inline bool find_owner(struct hg_worker *worker, size_t i, const struct hg_tuple *flow)
{
    const struct hg_steering *steering = worker->conf.steering;
    if (!steering)
        return true;
    worker->burst.owners[i] = steering->workers[hg_steering_bucket(steering, flow->addresses, flow->width)];
    return worker->burst.owners[i] == worker->conf.index;
}

/* What a flow lookup needs, in a copy that the compiler can keep in registers. */
struct flow_lookup {
    struct hg_secret secret;
    struct hg_flow_table table;
};

/* Until hg_track has run, a frame's entry is the first in its connection's home line. */
static __rte_always_inline void hash_and_prefetch(const struct flow_lookup *lookup, struct hg_burst *burst,
                                                  size_t i, const struct hg_tuple *flow)
{
    struct hg_signature signature = hg_sign(&lookup->secret, flow);
    struct hg_flow *home = hg_flow_home(&lookup->table, signature.value);
    rte_prefetch0(home);
    burst->entries[i] = home;
    burst->signatures[i] = signature.value;
    burst->directions[i] = (uint8_t)signature.direction;
}

static inline void prefetch_entries(const struct hg_burst *burst, uint64_t set)
{
    /* Under load the set is usually the whole burst, and then this loop has a third of the instructions. */
    if (set == UINT64_MAX) {
#pragma GCC unroll 8
        for (size_t i = 0; i < HG_BURST; i++)
            rte_prefetch0(burst->entries[i]);
        return;
    }
    HG_FOR_EACH_FRAME (i, set)
        rte_prefetch0(burst->entries[i]);
}

/* Finds the plain frames in a set, and hashes those that stay. Returns those that have another owner. */
static __rte_noinline uint64_t parse_plain_frames(struct hg_worker *worker, uint64_t set,
                                                  struct flow_lookup lookup)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_parser *parser = &worker->snapshot->parser;
    uint64_t leaving = 0;
    burst->measured = 0;
    if (worker->bursts_without_vectors) {
        worker->bursts_without_vectors--;
    } else if (hg_wide_vectors && hg_count_frames(set) >= FEWEST_FOR_VECTORS) {
        struct hg_wide_result result = hg_parse_wide(worker, set);
        prefetch_entries(burst, result.staying);
        burst->plain = result.plain;
        leaving = result.plain & ~result.staying;
        /* Where most frames are IPv6 or in tunnels, the vectors' work is wasted. */
        if (hg_count_frames(result.plain) < hg_count_frames(set) / 4)
            worker->bursts_without_vectors = VECTOR_PAUSE;
        set &= ~result.judged;
    }
    HG_FOR_EACH_FRAME (i, set) {
        struct hg_tuple flow;
        if (unlikely(!hg_parse_plain(parser, hg_bytes(burst->frames[i]), burst->frames[i]->pkt_len, &flow))) {
            set &= ~hg_bit(i);
            continue;
        }
        burst->flows[i] = flow;
        leaving |= (uint64_t)!find_owner(worker, i, &flow) << i;
        if (lookup.table.slots)
            hash_and_prefetch(&lookup, burst, i, &flow);
    }
    burst->plain |= set;
    return leaving;
}

static __rte_noinline void hash_others(struct hg_worker *worker, uint64_t set, struct flow_lookup lookup)
{
    struct hg_burst *burst = &worker->burst;
    if (hg_wide_vectors && hg_count_frames(set) >= FEWEST_FOR_VECTORS) {
        uint64_t hashed = hg_sign_wide(worker, set);
        prefetch_entries(burst, hashed);
        set &= ~hashed;
    }
    HG_FOR_EACH_FRAME (i, set)
        hash_and_prefetch(&lookup, burst, i, &burst->flows[i]);
}

void hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit)
{
    struct hg_burst *burst = &worker->burst;
    const bool tracks = worker->conf.flows.capacity != 0;
    const struct flow_lookup lookup = {worker->conf.secret,
                                       tracks ? *worker->flows.table : (struct hg_flow_table){0}};
    burst->frames = frames;
    burst->owned = count ? UINT64_MAX >> (HG_BURST - count) : 0;
    burst->plain = burst->parsed = burst->uncached = burst->not_ip = burst->aggregates = 0;
    memset(burst->traits, 0, sizeof burst->traits);

    uint64_t leaving = 0;
    if (!tracks && first_visit) {
        leaving = hg_steer_by_nic_hash(worker);
        HG_FOR_EACH_FRAME (i, burst->owned & ~leaving)
            rte_prefetch0(hg_bytes(frames[i]));
    }
    if (worker->snapshot->parser.link == HG_LINK_ETHERNET)
        leaving |= parse_plain_frames(worker, burst->owned & ~leaving, lookup);
    /* A later loop reads the results, because loading them right after these small stores would stall. */
    const uint64_t others = burst->owned & ~burst->plain & ~leaving;
    HG_FOR_EACH_FRAME (i, others)
        hg_packet_of(worker, i);

    /* One loop hands over plain frames and the others, so that they stay in order. */
    uint64_t gone = leaving;
    HG_FOR_EACH_FRAME (i, leaving | others) {
        if (others & hg_bit(i)) {
            bool resolved = resolve_flow(worker, i, first_visit);
            if (likely(resolved && find_owner(worker, i, &burst->flows[i]))) {
                continue;
            }
            gone |= hg_bit(i);
            if (!resolved)
                continue;
        }
        hg_batches_add(&worker->handover_batches, burst->owners[i], frames[i]);
    }
    burst->owned &= ~gone;
    if (others & ~gone)
        hash_others(worker, others & ~gone, lookup);
    hg_batches_flush(&worker->handover_batches, worker->conf.hand_over, worker->conf.context);
}
