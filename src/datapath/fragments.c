/*
 * Takes a fragment through its levels of fragmentation, from the innermost out. Each level has an owner,
 * where a first fragment tells what it knows and a later one learns it. The note carries that along.
 */
#include "datapath/passes.h"

/* From the fragment's own headers, which is all there is for one whose first fragment never came. */
static void describe(struct hg_mbuf_priv *priv, const struct hg_packet *packet)
{
    struct hg_datagram *datagram = &priv->datagram;
    hg_tuple_keep(&datagram->flow, &packet->flow);
    datagram->traits = packet->traits;
    datagram->has_macs = packet->flow_macs != NULL;
    if (packet->flow_macs)
        memcpy(datagram->macs, packet->flow_macs, sizeof datagram->macs);
    priv->described = true;
    priv->has_verdicts = false;
}

static void learn(struct hg_mbuf_priv *priv, const struct hg_datagram *datagram)
{
    priv->datagram = *datagram;
    priv->described = true;
}

static void complete(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!priv->described)
        describe(priv, packet);
    if (!priv->has_verdicts)
        hg_apply_rules_to_datagram(worker, frame, packet);
    priv->has_verdicts = true;
}

void hg_release_fragment(void *context, void *fragment, const struct hg_datagram *datagram)
{
    struct hg_worker *worker = context;
    if (datagram)
        learn(hg_priv_of(fragment), datagram);
    worker->released[worker->released_end++ % HG_RELEASED_SLOTS] = fragment;
}

static bool is_duplicate(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!worker->dedup.sets || priv->compared)
        return false;
    priv->compared = true;
    uint64_t fingerprint = hg_fingerprint(&worker->conf.secret, hg_bytes(frame), packet);
    return hg_dedup_seen(&worker->dedup, fingerprint, hg_arrival(worker, frame));
}

/* Returns false if the fragment is now held. */
static bool match_level(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                        const struct hg_fragment *level)
{
    bool foreign = (packet->traits & HG_FOREIGN) && level->addresses > packet->trusted.addresses;
    uint64_t signature = hg_sign_datagram(&worker->conf.secret, level, foreign);
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!level->offset) {
        complete(worker, frame, packet);
        hg_datagrams_first(&worker->datagrams, signature, level, &priv->datagram, worker->now);
        return true;
    }

    /* The verdict comes with the datagram, except that a foreign tunnel is judged by its own header. */
    priv->has_verdicts = !foreign;
    const struct hg_datagram *datagram =
        hg_datagrams_later(&worker->datagrams, signature, level, frame, hg_buffer_cost(frame), worker->now);
    if (datagram)
        learn(priv, datagram);
    return datagram != NULL;
}

bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool fresh)
{
    const struct hg_steering *steering = worker->conf.steering;
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    /* An agent may adopt other settings, and so see other levels, while a frame is on its way. */
    if (fresh || priv->levels > packet->fragment_count) {
        priv->levels = packet->fragment_count;
        priv->described = priv->has_verdicts = priv->compared = false;
    }

    while (priv->levels) {
        const struct hg_fragment *level = &packet->fragments[priv->levels - 1];
        unsigned owner =
            steering ? steering->fragment_owners[hg_steering_bucket(steering, level->addresses, level->width)]
                     : worker->conf.index;
        if (owner != worker->conf.index) {
            hg_batches_add(&worker->handed, owner, frame);
            return false;
        }
        if (is_duplicate(worker, frame, packet)) {
            hg_worker_drop(worker, frame, HG_DROP_DUPLICATE);
            return false;
        }
        priv->levels--;
        if (!match_level(worker, frame, packet, level))
            return false;
    }
    complete(worker, frame, packet);
    return true;
}
