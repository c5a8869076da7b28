/* agent: a headgate-agent on another host. The TX queue itself wraps the frames that fit the path's MTU. */
#include "sensor/sensor.h"

static unsigned wrap_in_pieces(struct hg_tx *tx, const struct hg_encap *encap, struct rte_mbuf *frame,
                               struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    struct hg_piece_label label = {.stream = tx->stream, .frame = tx->frames_cut[hg_tag_sensor(frame)]++};
    return hg_wrap_in_pieces(frame, &encap->wrapper, encap->mtu, label, &tx->pools, pieces);
}

const struct hg_sensor_ops hg_agent_ops = {.encapsulate = wrap_in_pieces};
