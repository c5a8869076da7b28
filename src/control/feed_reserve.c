#include "control/feed_reserve.h"

#include <string.h>

static bool has_same_feed(const struct hg_config *config, const struct hg_sensor_config *feed)
{
    for (unsigned i = 0; i < config->sensor_count; i++)
        if (strcmp(config->sensors[i].identity, feed->identity) == 0)
            return config->sensors[i].feed_size == feed->feed_size;
    return false;
}

int hg_feed_reserve_fill(struct hg_feed_reserve *reserve, const struct hg_config *running,
                         const struct hg_config *next, struct hg_error *error)
{
    for (unsigned i = 0; i < next->sensor_count; i++) {
        const struct hg_sensor_config *sensor = &next->sensors[i];
        if (sensor->kind != HG_SENSOR_FEED || has_same_feed(running, sensor))
            continue;
        struct hg_feed_queue *queue = hg_feed_queue_create(sensor->feed_size, error);
        if (!queue)
            return hg_error_locate(error, "sensor %s", sensor->identity);
        reserve->queues[reserve->count++] = queue;
    }
    return 0;
}

struct hg_feed_queue *hg_feed_reserve_take(struct hg_feed_reserve *reserve, uint32_t size)
{
    for (unsigned i = 0; i < reserve->count; i++) {
        struct hg_feed_queue *queue = reserve->queues[i];
        if (queue->size == size) {
            reserve->queues[i] = reserve->queues[--reserve->count];
            return queue;
        }
    }
    return NULL;
}

void hg_feed_reserve_clear(struct hg_feed_reserve *reserve)
{
    while (reserve->count)
        hg_feed_queue_destroy(reserve->queues[--reserve->count]);
}
