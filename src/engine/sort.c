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
static __rte_always_inline bool examine(struct hg_worker *worker, struct hg_item *item, bool fresh)
{
    const struct hg_snapshot *snapshot = worker->snapshot;
    const struct hg_packet *packet = &worker->packets[item->packet];
    struct rte_mbuf *frame = item->frame;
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
static unsigned drop_copies(struct hg_worker *worker, unsigned count, const uint64_t prints[])
{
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

/* What signing needs, in a copy that the compiler can keep in registers. */
struct signer {
    struct hg_secret secret;
    struct hg_flow_table table;
};

static __rte_always_inline void sign(const struct signer *signer, struct hg_item *item,
                                     const struct hg_tuple *flow)
{
    struct hg_signature signature = hg_sign(&signer->secret, flow);
    struct hg_flow *home = hg_flow_home(&signer->table, signature.value);
    rte_prefetch0(home);
    item->entry = home;
    item->signature = signature.value;
    item->direction = (uint8_t)signature.direction;
}

/* Returns whether all were plain. Those that are get signed at once, if there is a signer. */
static __rte_always_inline bool parse(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                                      const struct signer *signer, bool fully)
{
    bool all_plain = true;
    for (struct hg_item *item = worker->items; item < worker->items + count; item++) {
        struct rte_mbuf *frame = *frames++;
        struct hg_tuple flow;
        item->frame = frame;
        if (likely(!fully && hg_parse_plain(hg_bytes(frame), frame->pkt_len, &flow))) {
            item->flow = flow;
            item->traits = 0;
            if (signer)
                sign(signer, item, &flow);
            continue;
        }
        /* The rest waits for the next loop, since reading back at once what was written in parts stalls. */
        item->packet = (uint8_t)(item - worker->items);
        item->traits = HG_PARSED;
        hg_parse(&worker->snapshot->parser, hg_bytes(frame), frame->pkt_len, &worker->packets[item->packet]);
        all_plain = false;
    }
    return all_plain;
}

/* Leaves the items that this worker is to place, and signs those that are not signed. Returns their number.
 */
static unsigned keep_own(struct hg_worker *worker, unsigned count, bool fresh, struct signer signer,
                         bool plain_are_signed)
{
    const struct hg_steering *steering = worker->post.steering;
    const bool dense = hg_flows_dense(&worker->flows), dedups = worker->copies.sets != NULL;
    uint64_t prints[HG_BURST];
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        struct hg_item *item = &worker->items[i];
        if ((item->traits && !examine(worker, item, fresh)) ||
            (steering && hand_to_owner(worker, steering, item->frame, &item->flow)))
            continue;
        if (kept != i)
            item = memcpy(&worker->items[kept], item, sizeof *item);
        if (item->traits || !plain_are_signed)
            sign(&signer, item, &item->flow);
        if (dense)
            rte_prefetch0(item->entry + 2);
        if (dedups) {
            prints[kept] =
                hg_fingerprint(&signer.secret, hg_bytes(item->frame), &worker->packets[item->packet]);
            rte_prefetch0(hg_copies_set(&worker->copies, prints[kept]));
        }
        kept++;
    }
    return dedups ? drop_copies(worker, kept, prints) : kept;
}

unsigned hg_sort(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count, bool fresh)
{
    struct signer signer = {.secret = worker->post.secret};
    if (worker->post.flows)
        signer.table = *worker->flows.table;
    /* An lcore without connections only needs to know whose a frame is. */
    bool fully = worker->snapshot->parse_fully && worker->post.flows;
    bool at_once = !fully && !worker->post.steering && !hg_flows_dense(&worker->flows);
    if (!at_once)
        parse(worker, frames, count, NULL, fully);
    else if (parse(worker, frames, count, &signer, false))
        return count;
    return keep_own(worker, count, fresh, signer, at_once);
}
