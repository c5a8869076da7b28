/* port: frames as they are, out of a port of the sensor's own. */
#include "sensor/sensor.h"

/* Intel NICs stop their queue at a shorter frame, which --decap can make of what a tunnel carries. */
#define MIN_TX_LENGTH 17

static unsigned pad_if_short(struct hg_tx *tx __rte_unused, const struct hg_encap *encap __rte_unused,
                             struct rte_mbuf *frame, struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    if (frame->data_len < MIN_TX_LENGTH) {
        size_t padding = MIN_TX_LENGTH - frame->data_len;
        memset(rte_pktmbuf_append(frame, (uint16_t)padding), 0, padding);
    }
    pieces[0] = frame;
    return 1;
}

const struct hg_sensor_ops hg_port_ops = {.encapsulate = pad_if_short};
