/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "base/vectors.h"
#include "datapath/nic_hash.h"
#include "datapath/parse_wide.h"
#include "datapath/passes.h"

#define FEWEST_FOR_VECTORS 8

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

/* Finds the flow of a fully parsed frame. Returns false if it was dropped, held or handed over. */
static bool resolve_flow(struct hg_worker *worker, size_t i, bool first_visit)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_packet *packet = &burst->packets[i];
    struct rte_mbuf *frame = burst->frames[i];
    if (unlikely(is_from_own_port(worker->snapshot, frame))) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    bool is_aggregate = packet->is_aggregate;
    burst->flows[i] = packet->flow;
    burst->trusted[i] = packet->trusted;
    burst->traits[i] = packet->traits | HG_NOT_PLAIN;
    if (packet->fragment_count) {
        if (!hg_match_fragment(worker, frame, packet, first_visit))
            return false;
        burst->flows[i] = hg_tuple_of(&hg_priv_of(frame)->datagram.flow);
        burst->traits[i] = fragment_traits(packet, hg_priv_of(frame));
        is_aggregate = hg_priv_of(frame)->datagram.is_aggregate;
    }
    /* Only a first fragment shows a loop, so this waits until the others have its traits. */
    if (unlikely(is_aggregate)) {
        burst->aggregates |= hg_bit(i);
    } else if (unlikely(burst->traits[i] & HG_LOOPED)) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    if (unlikely(!hg_tuple_is_ip(&packet->flow)))
        burst->not_ip |= hg_bit(i);
    return true;
}

/* Returns the frames of the set that are in a simple tunnel, and fills in their tuples and traits. */
static __rte_noinline uint64_t parse_tunnels(struct hg_worker *worker, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_snapshot *snapshot = worker->snapshot;
    if (snapshot->reads_all_headers)
        return 0;
    HG_FOR_EACH_FRAME (i, snapshot->tunnel_mac_count ? set : 0)
        if (is_from_own_port(snapshot, burst->frames[i]))
            set &= ~hg_bit(i);
    struct rte_mbuf *const *frames = burst->frames;
    HG_FOR_EACH_FRAME (i, set) {
        uint8_t traits = hg_parse_simple_tunnel(&snapshot->parser, hg_bytes(frames[i]), frames[i]->pkt_len,
                                                &burst->flows[i], &burst->trusted[i]);
        if (likely(traits))
            burst->traits[i] = traits | HG_NOT_PLAIN;
        else
            set &= ~hg_bit(i);
    }
    return set;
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

/* Returns the frames of the set that are plain, and fills in their flows. */
static __rte_noinline uint64_t parse_plain(struct hg_worker *worker, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_parser *parser = &worker->snapshot->parser;
    struct rte_mbuf *const *frames = burst->frames;
    HG_FOR_EACH_FRAME (i, set) {
        struct hg_tuple flow;
        if (likely(hg_parse_plain(parser, hg_bytes(frames[i]), frames[i]->pkt_len, &flow)))
            burst->flows[i] = flow;
        else
            set &= ~hg_bit(i);
    }
    return set;
}

/* The frames that need no full parse. */
struct quickly_parsed {
    uint64_t by_vectors; /* these have their signatures and owners too */
    uint64_t staying;    /* those of them that this worker owns */
    uint64_t one_by_one;
};

static struct quickly_parsed parse_quickly(struct hg_worker *worker, uint64_t set)
{
    struct hg_wide_result wide = {0};
    uint64_t tunnels = 0;
    /* Where the last burst was nearly all tunnels, looking for plain frames first would be wasted. */
    if (worker->expects_tunnels)
        tunnels = parse_tunnels(worker, set);
    else if (hg_wide_vectors && hg_count_frames(set) >= FEWEST_FOR_VECTORS)
        wide = hg_parse_wide(worker, set);
    const uint64_t rest = set & ~tunnels & ~wide.examined, plain = rest ? parse_plain(worker, rest) : 0;
    worker->burst.plain = wide.plain | plain;
    if (!worker->expects_tunnels && set != worker->burst.plain)
        tunnels = parse_tunnels(worker, set & ~worker->burst.plain);
    worker->expects_tunnels = 4 * hg_count_frames(tunnels) > 3 * hg_count_frames(set);
    return (struct quickly_parsed){wide.plain, wide.staying, plain | tunnels};
}

/* Until hg_track has run, a frame's entry is the first in its connection's home line. */
static __rte_noinline void sign_and_prefetch(struct hg_worker *worker, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    if (hg_wide_vectors && hg_count_frames(set) >= FEWEST_FOR_VECTORS) {
        hg_sign_wide(worker, set);
        return;
    }
    const struct hg_secret secret = worker->conf.secret;
    const struct hg_flow_table table = *worker->flows.table;
    HG_FOR_EACH_FRAME (i, set) {
        struct hg_signature signature = hg_sign(&secret, &burst->flows[i]);
        burst->entries[i] = hg_flow_home(&table, signature.value);
        rte_prefetch0(burst->entries[i]);
        burst->signatures[i] = signature.value;
        burst->directions[i] = (uint8_t)signature.direction;
    }
}

void hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit)
{
    struct hg_burst *burst = &worker->burst;
    const bool tracks = worker->conf.flows.capacity != 0;
    burst->frames = frames;
    burst->owned = count ? UINT64_MAX >> (HG_BURST - count) : 0;
    burst->plain = burst->parsed = burst->not_ip = burst->aggregates = 0;
    burst->measured = burst->untagged = burst->with_control = 0;
    memset(burst->traits, 0, sizeof burst->traits);

    uint64_t leaving = 0;
    if (!tracks && first_visit) {
        leaving = hg_steer_by_nic_hash(worker);
        HG_FOR_EACH_FRAME (i, burst->owned & ~leaving)
            rte_prefetch0(hg_bytes(frames[i]));
    }
    struct quickly_parsed quick = {0};
    if (worker->snapshot->parser.link == HG_LINK_ETHERNET)
        quick = parse_quickly(worker, burst->owned & ~leaving);
    /* They are not those of the fragments that this burst may release. */
    burst->ipv4_headers = NULL;
    leaving |= quick.by_vectors & ~quick.staying;
    HG_FOR_EACH_FRAME (i, worker->conf.steering ? quick.one_by_one : 0)
        leaving |= (uint64_t)!find_owner(worker, i, &burst->flows[i]) << i;
    /* A later loop reads the results, because loading them right after these small stores would stall. */
    const uint64_t others = burst->owned & ~(leaving | quick.by_vectors | quick.one_by_one);
    HG_FOR_EACH_FRAME (i, others)
        hg_packet_of(worker, i);

    /* One loop hands over all kinds of frames, so that they stay in order. */
    uint64_t gone = leaving;
    HG_FOR_EACH_FRAME (i, leaving | others) {
        if (others & hg_bit(i)) {
            bool resolved = resolve_flow(worker, i, first_visit);
            if (likely(resolved && find_owner(worker, i, &burst->flows[i])))
                continue;
            gone |= hg_bit(i);
            if (!resolved)
                continue;
        }
        hg_batches_add(&worker->handover_batches, burst->owners[i], frames[i]);
    }
    burst->owned &= ~gone;
    burst->uncached = hg_frames_with_trait(burst, burst->owned & ~burst->plain, HG_UNCACHED);
    if (burst->owned & ~quick.by_vectors)
        sign_and_prefetch(worker, burst->owned & ~quick.by_vectors);
    hg_batches_flush(&worker->handover_batches, worker->conf.hand_over, worker->conf.context);
}
