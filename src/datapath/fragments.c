/*
 * Gives a fragment the flow and the verdicts of its datagram. A packet in a tunnel can be fragmented
 * at several levels, which are matched from the innermost out. At the lcore that owns a level, a
 * first fragment records what it shows and a later one looks that up. The mbuf's private data carries
 * the result between lcores.
 */
#include "datapath/passes.h"

/* A fragment's own headers are all that is known of it if its first fragment never came. */
static void set_flow_from_headers(struct hg_mbuf_priv *priv, const struct hg_packet *packet)
{
    struct hg_datagram *datagram = &priv->datagram;
    hg_tuple_keep(&datagram->flow, &packet->flow);
    datagram->traits = packet->traits;
    datagram->wrapper_levels = 0;
    datagram->is_duplicate = datagram->is_aggregate = false;
    datagram->has_macs = packet->flow_macs != NULL;
    if (packet->flow_macs)
        memcpy(datagram->macs, packet->flow_macs, sizeof datagram->macs);
    priv->has_flow = true;
    priv->has_verdicts = false;
}

static void set_flow_from_datagram(struct hg_mbuf_priv *priv, const struct hg_datagram *datagram)
{
    priv->datagram = *datagram;
    priv->has_flow = true;
}

static void fill_in_flow_and_verdicts(struct hg_worker *worker, struct rte_mbuf *frame,
                                      const struct hg_packet *packet)
{
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!priv->has_flow)
        set_flow_from_headers(priv, packet);
    if (!priv->has_verdicts)
        hg_apply_rules_to_datagram(worker, frame, packet);
    priv->has_verdicts = true;
    if (packet->is_aggregate) {
        priv->datagram.is_aggregate = true;
        priv->datagram.is_duplicate = false;
    }
}

void hg_release_fragment(void *context, void *fragment, const struct hg_datagram *datagram)
{
    struct hg_worker *worker = context;
    if (datagram)
        set_flow_from_datagram(hg_priv_of(fragment), datagram);
    worker->released[worker->released_end++ % HG_RELEASED_SLOTS] = fragment;
}

static bool is_duplicate(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet)
{
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!worker->snapshot->dedup_window || priv->dedup_checked || packet->is_aggregate)
        return false;
    priv->dedup_checked = true;
    return hg_is_duplicate(worker, frame, packet);
}

/* Returns false if the fragment is now held. */
static bool match_level(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                        const struct hg_fragment *level)
{
    bool foreign = (packet->traits & HG_FOREIGN) && level->addresses > packet->trusted.addresses;
    uint64_t signature = hg_sign_datagram(&worker->conf.secret, level, foreign);
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    if (!level->offset) {
        fill_in_flow_and_verdicts(worker, frame, packet);
        if (priv->datagram.wrapper_levels || level < packet->fragments + packet->wrapper_levels)
            priv->datagram.wrapper_levels++;
        hg_datagrams_first(&worker->datagrams, signature, level, &priv->datagram, worker->now);
        return true;
    }

    /* The verdicts come from the first fragment, except in a foreign tunnel, whose outer header decides. */
    priv->has_verdicts = !foreign;
    const struct hg_datagram *datagram =
        hg_datagrams_later(&worker->datagrams, signature, level, frame, hg_buffer_cost(frame), worker->now);
    if (datagram)
        set_flow_from_datagram(priv, datagram);
    return datagram != NULL;
}

bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool first_visit)
{
    const struct hg_steering *steering = worker->conf.steering;
    struct hg_mbuf_priv *priv = hg_priv_of(frame);
    /* An RX lcore that went by the NIC's hash has not looked at the frame. */
    first_visit |= (frame->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0;
    frame->ol_flags &= ~RTE_MBUF_F_RX_RSS_HASH;
    /* An agent may adopt other settings, and so see other levels, while a frame is on its way. */
    if (first_visit || priv->levels > packet->fragment_count) {
        priv->levels = packet->fragment_count;
        priv->has_flow = priv->has_verdicts = priv->dedup_checked = false;
    }

    while (priv->levels) {
        const struct hg_fragment *level = &packet->fragments[priv->levels - 1];
        unsigned owner =
            steering && !steering->fragments_stay
                ? steering->fragment_owners[hg_steering_bucket(steering, level->addresses, level->width)]
                : worker->conf.index;
        if (owner != worker->conf.index) {
            hg_batches_add(&worker->handover_batches, owner, frame);
            return false;
        }
        if (is_duplicate(worker, frame, packet)) {
            /*
             * Two mirror sessions give their wrappers different ids, so the other fragments of this
             * copy look new. Record it at the wrapper's levels before it is dropped.
             */
            set_flow_from_headers(priv, packet);
            priv->datagram.is_duplicate = true;
            priv->levels = packet->wrapper_levels;
            continue;
        }
        priv->levels--;
        if (!match_level(worker, frame, packet, level))
            return false;
    }
    if (priv->has_flow && priv->datagram.is_duplicate && !packet->is_aggregate) {
        hg_worker_drop(worker, frame, HG_DROP_DUPLICATE);
        return false;
    }
    fill_in_flow_and_verdicts(worker, frame, packet);
    return true;
}
