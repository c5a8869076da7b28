/* port: frames as they are, out of a port of the sensor's own. */
#include "sensor/sensor.h"

static unsigned leave_as_is(struct hg_sender *sender __rte_unused,
                            const struct hg_framing *framing __rte_unused, struct rte_mbuf *frame,
                            struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    pieces[0] = frame;
    return 1;
}

const struct hg_sensor_ops hg_port_ops = {.frame = leave_as_is};
