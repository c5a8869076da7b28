/* The first pass: parse, give each frame to its owner, and start fetching its connection. */
#include "engine/passes.h"

static bool is_own_vxlan(const struct hg_snapshot *snapshot, const struct rte_mbuf *frame)
{
    for (unsigned i = 0; i < snapshot->tunnel_mac_count; i++)
        if (frame->pkt_len >= 2 * HG_MAC &&
            memcmp(hg_bytes(frame) + HG_MAC, snapshot->tunnel_macs[i], HG_MAC) == 0)
            return true;
    return false;
}

static uint8_t fragment_traits(const struct hg_packet *packet, const struct hg_note *note)
{
    bool later = packet->fragments[packet->fragment_count - 1].offset != 0;
    return note->datagram.traits | HG_PARSED | HG_FRAGMENT | (later ? HG_LATER : 0);
}

/* For a frame that is not plain. Returns false if it was dropped, held or handed over. */
static __rte_noinline bool examine(struct hg_worker *worker, struct hg_item *item, bool fresh)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    struct rte_mbuf *frame = item->frame;
    item->packet = (uint8_t)(item - worker->items);
    struct hg_packet *packet = &worker->packets[item->packet];
    hg_parse(&snapshot->parser, hg_bytes(frame), frame->pkt_len, packet);

    if (unlikely((packet->traits & HG_LOOPED) || is_own_vxlan(snapshot, frame))) {
        hg_worker_drop(worker, frame, HG_DROP_LOOP);
        return false;
    }
    if (likely(!packet->fragment_count)) {
        item->flow = packet->flow;
        item->traits = packet->traits | HG_PARSED;
        return true;
    }
    if (!hg_match_fragment(worker, frame, packet, fresh))
        return false;
    item->flow = hg_tuple_of(&hg_note_of(frame)->datagram.flow);
    item->traits = fragment_traits(packet, hg_note_of(frame));
    return true;
}

static inline bool hand_to_owner(struct hg_worker *worker, const struct hg_steering *steering,
                                 struct rte_mbuf *frame, const struct hg_tuple *flow)
{
    unsigned owner = steering->workers[hg_steering_bucket(steering, flow->addresses, flow->width)];
    if (owner == worker->post.index)
        return false;
    hg_lanes_add(&worker->handed, owner, frame);
    return true;
}

/* Fragments were compared as they came, before they could wait. */
static unsigned drop_copies(struct hg_worker *worker, unsigned count)
{
    uint64_t prints[HG_BURST];
    for (unsigned i = 0; i < count; i++) {
        const struct hg_item *item = &worker->items[i];
        prints[i] =
            hg_fingerprint(&worker->post.secret, hg_bytes(item->frame), &worker->packets[item->packet]);
        rte_prefetch0(hg_copies_set(&worker->copies, prints[i]));
    }
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct hg_item *item = &worker->items[i];
        if (!(item->traits & HG_FRAGMENT) &&
            hg_copies_seen(&worker->copies, prints[i], hg_arrival(worker, item->frame)))
            hg_worker_drop(worker, item->frame, HG_DROP_DUPLICATE);
        else if (kept++ != i)
            worker->items[kept - 1] = *item;
    }
    return kept;
}

static __rte_always_inline void sign(const struct hg_worker *worker, struct hg_item *item,
                                     const struct hg_tuple *flow)
{
    struct hg_signature signature = hg_sign(&worker->post.secret, flow);
    struct hg_flow *home = hg_flows_home(&worker->flows, signature.value);
    rte_prefetch0(home);
    item->entry = home;
    item->signature = signature.value;
    item->direction = (uint8_t)signature.direction;
}

static __rte_always_inline unsigned sort(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                                         bool fresh, const struct hg_steering *steering, bool parse_fully)
{
    struct hg_item *item = worker->items;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        struct hg_tuple flow;
        item->frame = frame;
        if (likely(!parse_fully && hg_parse_plain(hg_bytes(frame), frame->pkt_len, &flow))) {
            if (steering && hand_to_owner(worker, steering, frame, &flow))
                continue;
            item->flow = flow;
            item->traits = 0;
            sign(worker, item++, &flow);
        } else if (examine(worker, item, fresh) &&
                   !(steering && hand_to_owner(worker, steering, frame, &item->flow))) {
            sign(worker, item, &item->flow);
            item++;
        }
    }
    return (unsigned)(item - worker->items);
}

unsigned hg_sort(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh)
{
    const struct hg_steering *steering = worker->post.steering;
    /* An lcore without connections only needs to know whose a frame is. */
    bool parse_fully = worker->snapshot->parse_fully && worker->post.flows;
    if (steering || parse_fully)
        count = sort(worker, frames, count, fresh, steering, parse_fully);
    else
        count = sort(worker, frames, count, fresh, NULL, false);
    return worker->copies.sets ? drop_copies(worker, count) : count;
}
