/* ring: an rte_ring that a secondary process finds by its name. */
#include "base/text.h"
#include "sensor/sensor.h"

/* A process is found as soon as it attaches, which is a little before it reads. */
#define READER_START_TIME HG_SECOND
/* A reader's last reads may be noticed only after its exit. Any later ones are another process's. */
#define LAST_READS_TIME (100 * HG_MILLISECOND)

static int open_ring(struct hg_sensor *sensor, struct hg_error *error)
{
    if (!sensor->ring)
        sensor->ring = hg_shared_ring_create(sensor->config.target, sensor->socket, error);
    return sensor->ring ? 0 : -1;
}

const char *hg_ring_fault(struct hg_sensor *sensor, uint64_t now)
{
    struct hg_sensor_watch *watch = &sensor->watch;
    uint32_t unread = hg_shared_ring_unread(sensor->ring);
    uint64_t position = hg_shared_ring_position(sensor->ring);
    if (sensor->has_reader || !watch->reader_seen_at) {
        watch->reader_seen_at = now;
        watch->has_unknown_reader = false;
    } else if (position != watch->stall.position && now - watch->reader_seen_at > LAST_READS_TIME) {
        watch->has_unknown_reader = true;
    }

    const char *stalled = hg_stall_fault(&watch->stall, unread != 0, position, now);
    watch->has_unknown_reader &= !stalled;
    if (sensor->has_reader || watch->has_unknown_reader || !sensor->config.health)
        return stalled;
    /* If frames wait already, the next reader can prove itself by reading them. */
    watch->stall.excused_until = unread ? 0 : now + READER_START_TIME;
    return HG_NO_READER;
}

const struct hg_sensor_ops hg_ring_ops = {
    .open = open_ring, .fault = hg_ring_fault, .shared = true, .needs_arrival = true};
