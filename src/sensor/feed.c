/* feed: a queue in shared memory, for any libpcap program. control/feed_server.c closes it. */
#include "sensor/sensor.h"

static int open_feed(struct hg_sensor *sensor, struct hg_error *error)
{
    /*
     * A reload may bring a feed back before it was closed. The sensor's counters then restart from 0, but the
     * count of drops that its reader sees must go on.
     */
    if (sensor->feed)
        sensor->feed->lost_before = -sensor->feed->header->dropped;
    else
        sensor->feed = hg_feed_queue_create(sensor->config.feed_size, error);
    return sensor->feed ? 0 : -1;
}

static const char *feed_fault(struct hg_sensor *sensor, uint64_t now)
{
    const struct hg_feed_queue *feed = sensor->feed;
    bool has_reader = feed->reader, frames_wait = has_reader && hg_feed_queue_unread(feed);
    const char *stalled = hg_stall_fault(&sensor->watch.stall, frames_wait, feed->read, now);
    if (has_reader)
        sensor->watch.reader_due_by = 0;
    return has_reader || now < sensor->watch.reader_due_by ? stalled : HG_NO_READER;
}

const struct hg_sensor_ops hg_feed_ops = {.open = open_feed, .fault = feed_fault, .needs_arrival = true};
