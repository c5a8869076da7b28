/* ring: an rte_ring that a secondary process finds by its name. */
#include "sensor/sensor.h"

static int open_ring(struct hg_sensor *sensor, struct hg_error *error)
{
    if (!sensor->ring)
        sensor->ring = hg_shared_ring_create(sensor->config.target, sensor->socket, error);
    return sensor->ring ? 0 : -1;
}

const struct hg_sensor_ops hg_ring_ops = {.open = open_ring, .shared = true, .needs_arrival = true};
