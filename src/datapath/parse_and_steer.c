/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "datapath/passes.h"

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
    if (likely(!packet->fragment_count)) {
        burst->flows[i] = packet->flow;
        burst->traits[i] = packet->traits | HG_NOT_PLAIN;
    } else if (hg_match_fragment(worker, frame, packet, first_visit)) {
        burst->flows[i] = hg_tuple_of(&hg_priv_of(frame)->datagram.flow);
        burst->traits[i] = fragment_traits(packet, hg_priv_of(frame));
    } else {
        return false;
    }
    /* Only a first fragment shows a loop, so this waits until the others have its traits. */
    if (unlikely(burst->traits[i] & HG_LOOPED)) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    if (burst->traits[i] & HG_UNCACHED)
        burst->uncached |= hg_bit(i);
    if (unlikely(!hg_tuple_is_ip(&packet->flow)))
        burst->not_ip |= hg_bit(i);
    return true;
}

static inline bool hand_to_owner(struct hg_worker *worker, const struct hg_steering *steering,
                                 struct rte_mbuf *frame, const struct hg_tuple *flow)
{
    unsigned owner = steering->workers[hg_steering_bucket(steering, flow->addresses, flow->width)];
    if (owner == worker->conf.index)
        return false;
    hg_batches_add(&worker->handover_batches, owner, frame);
    return true;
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

/* Returns the frames that are not plain. If lookup is given, plain frames are hashed at once. */
static __rte_always_inline uint64_t parse_plain_frames(const struct hg_parser *parser, struct hg_burst *burst,
                                                       struct rte_mbuf *frames[], size_t count,
                                                       const struct flow_lookup *lookup)
{
    uint64_t others = 0;
    for (size_t i = 0; i < count; i++) {
        struct hg_tuple flow;
        if (unlikely(!hg_parse_plain(parser, hg_bytes(frames[i]), frames[i]->pkt_len, &flow))) {
            others |= hg_bit(i);
            continue;
        }
        burst->flows[i] = flow;
        if (lookup)
            hash_and_prefetch(lookup, burst, i, &flow);
    }
    return others;
}

void hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool first_visit)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_steering *steering = worker->conf.steering;
    const bool tracks = worker->conf.flows.capacity != 0;
    const struct flow_lookup lookup = {worker->conf.secret,
                                       tracks ? *worker->flows.table : (struct hg_flow_table){0}};
    burst->frames = frames;
    burst->owned = count ? UINT64_MAX >> (HG_BURST - count) : 0;
    burst->uncached = burst->not_ip = 0;
    memset(burst->traits, 0, sizeof burst->traits);

    uint64_t others = burst->owned;
    const struct hg_parser *parser = &worker->snapshot->parser;
    if (parser->link == HG_LINK_ETHERNET)
        others = tracks ? parse_plain_frames(parser, burst, frames, count, &lookup)
                        : parse_plain_frames(parser, burst, frames, count, NULL);
    burst->plain = burst->owned & ~others;
    /* A later loop reads the results, because loading them right after these small stores would stall. */
    burst->parsed = 0;
    HG_FOR_EACH_FRAME (i, others)
        hg_packet_of(worker, i);

    /* One loop hands over plain frames and the others, so that they stay in order. */
    HG_FOR_EACH_FRAME (i, steering ? burst->owned : others) {
        bool is_plain = !(others & hg_bit(i));
        if ((!is_plain && !resolve_flow(worker, i, first_visit)) ||
            (steering && hand_to_owner(worker, steering, frames[i], &burst->flows[i])))
            burst->owned &= ~hg_bit(i);
        else if (!is_plain)
            hash_and_prefetch(&lookup, burst, i, &burst->flows[i]);
    }
    hg_batches_flush(&worker->handover_batches, worker->conf.hand_over, worker->conf.context);
}
