/*
 * Takes a fragment through its levels of fragmentation, from the innermost out. Each level has an owner,
 * where a first fragment tells what it knows and a later one learns it. The note carries that along.
 */
#include "engine/passes.h"

/* From the fragment's own headers, which is all there is for one whose first fragment never came. */
static void describe(struct hg_note *note, const struct hg_packet *packet)
{
    struct hg_datagram *datagram = &note->datagram;
    hg_tuple_keep(&datagram->flow, &packet->flow);
    datagram->traits = packet->traits;
    datagram->has_macs = packet->flow_macs != NULL;
    if (packet->flow_macs)
        memcpy(datagram->macs, packet->flow_macs, sizeof datagram->macs);
    note->described = true;
    note->judged = false;
}

static void learn(struct hg_note *note, const struct hg_datagram *datagram)
{
    note->datagram = *datagram;
    note->described = true;
}

static void complete(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    struct hg_note *note = hg_note_of(frame);
    if (!note->described)
        describe(note, packet);
    if (!note->judged)
        hg_judge_datagram(worker, frame, packet);
    note->judged = true;
}

void hg_release_fragment(void *context, void *fragment, const struct hg_datagram *datagram)
{
    struct hg_worker *worker = context;
    if (datagram)
        learn(hg_note_of(fragment), datagram);
    worker->released[worker->released_end++ % HG_RELEASED_SLOTS] = fragment;
}

static bool is_copy(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    struct hg_note *note = hg_note_of(frame);
    if (!worker->copies.sets || note->compared)
        return false;
    note->compared = true;
    uint64_t print = hg_fingerprint(&worker->post.secret, hg_bytes(frame), packet);
    return hg_copies_seen(&worker->copies, print, hg_arrival(worker, frame));
}

/* Returns false if the fragment is now held. */
static bool match_level(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                        const struct hg_fragment *level)
{
    bool foreign = (packet->traits & HG_FOREIGN) && level->addresses > packet->judged.addresses;
    uint64_t signature = hg_sign_datagram(&worker->post.secret, level, foreign);
    struct hg_note *note = hg_note_of(frame);
    if (!level->offset) {
        complete(worker, frame, packet);
        hg_datagrams_first(&worker->datagrams, signature, level, &note->datagram, worker->now);
        return true;
    }

    /* The verdict comes with the datagram, except that a foreign tunnel is judged by its own header. */
    note->judged = !foreign;
    const struct hg_datagram *datagram =
        hg_datagrams_later(&worker->datagrams, signature, level, frame, hg_buffer_cost(frame), worker->now);
    if (datagram)
        learn(note, datagram);
    return datagram != NULL;
}

bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool fresh)
{
    const struct hg_steering *steering = worker->post.steering;
    struct hg_note *note = hg_note_of(frame);
    /* An agent may adopt other settings, and so see other levels, while a frame is on its way. */
    if (fresh || note->levels > packet->fragment_count) {
        note->levels = packet->fragment_count;
        note->described = note->judged = note->compared = false;
    }

    while (note->levels) {
        const struct hg_fragment *level = &packet->fragments[note->levels - 1];
        unsigned owner =
            steering ? steering->resolvers[hg_steering_bucket(steering, level->addresses, level->width)]
                     : worker->post.index;
        if (owner != worker->post.index) {
            hg_lanes_add(&worker->handed, owner, frame);
            return false;
        }
        if (is_copy(worker, frame, packet)) {
            hg_worker_drop(worker, frame, HG_DROP_DUPLICATE);
            return false;
        }
        note->levels--;
        if (!match_level(worker, frame, packet, level))
            return false;
    }
    complete(worker, frame, packet);
    return true;
}
