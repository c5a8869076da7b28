/* Gets tagged frames to the lcore that serves their sensor, and there into its ring or its port. */
#include "engine/lcore.h"

static void note_jam(struct hg_jams *jams, const struct rte_ring *ring)
{
    for (unsigned i = 0; i < jams->count; i++)
        if (jams->rings[i] == ring)
            return;
    jams->rings[jams->count++] = ring;
}

bool hg_still_jammed(struct hg_jams *jams)
{
    while (jams->count && rte_ring_count(jams->rings[jams->count - 1]) <= HG_LINK_MARK)
        jams->count--;
    return jams->count != 0;
}

static unsigned push(struct rte_ring *ring, struct hg_jams *jams, struct rte_mbuf *frames[], unsigned count)
{
    unsigned room, pushed = rte_ring_enqueue_burst(ring, (void *const *)frames, count, &room);
    if (unlikely(room < HG_LINK_SLOTS - HG_LINK_MARK))
        note_jam(jams, ring);
    return pushed;
}

void hg_hand_over(void *context, unsigned owner, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    for (unsigned i = push(lcore->crew->inboxes[owner], &lcore->jammed_inboxes, frames, count); i < count;
         i++)
        hg_worker_drop(&lcore->worker, frames[i], HG_DROP_QUEUE_FULL);
}

static void take_lane(void *context, unsigned lane, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    if (lane < HG_PORT_DESTINATIONS) {
        hg_lend(lcore->worker.snapshot->rings[lane], &lcore->sender, frames, count);
    } else if (lane < HG_DESTINATIONS) {
        hg_outlet_send(lcore->outlet_of[lane - HG_PORT_DESTINATIONS], &lcore->sender, frames, count);
    } else {
        struct rte_ring *outbox = lcore->crew->outboxes[lane - HG_DESTINATIONS];
        for (unsigned i = push(outbox, &lcore->jammed_outboxes, frames, count); i < count; i++)
            hg_sender_drop(&lcore->sender, frames[i], HG_GROUP_DROP_QUEUE_FULL);
    }
}

void hg_route(void *context, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_lcore *lcore = context;
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    if (lcore->sole_lane >= 0) {
        take_lane(lcore, (unsigned)lcore->sole_lane, frames, count);
    } else if (snapshot->sole_destination >= 0) {
        take_lane(lcore, lcore->lane_of[snapshot->sole_destination], frames, count);
    } else {
        for (unsigned i = 0; i < count; i++)
            hg_lanes_add(&lcore->lanes, lcore->lane_of[snapshot->destinations[hg_tag_sensor(frames[i])]],
                         frames[i]);
        hg_lanes_flush(&lcore->lanes, take_lane, lcore);
    }
}

unsigned hg_flush_outlets(struct hg_lcore *lcore)
{
    unsigned moved = 0;
    for (unsigned i = 0; i < lcore->outlet_count; i++) {
        struct hg_outlet *outlet = lcore->outlets[i];
        void *probe;
        while (lcore->urgent[i] && outlet->urgent_count < HG_URGENT_SLOTS &&
               rte_ring_sc_dequeue(lcore->urgent[i], &probe) == 0)
            hg_outlet_send_urgent(outlet, probe, lcore->sender.now);
        if (!hg_outlet_is_empty(outlet))
            moved += hg_outlet_flush(outlet, &lcore->sender);
    }
    return moved;
}

void hg_tend_rings(struct hg_lcore *lcore, bool collect)
{
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    for (unsigned slot = 0; slot < snapshot->slots; slot++) {
        if (!snapshot->rings[slot] || lcore->lane_of[slot] != slot)
            continue;
        hg_lend_publish(snapshot->rings[slot], &lcore->sender);
        if (collect)
            hg_lend_collect(snapshot->rings[slot]);
    }
}
