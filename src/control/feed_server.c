#include "control/feed_server.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include <bsd/sys/queue.h>

#include "base/background.h"
#include "base/plural.h"
#include "control/feed_listener.h"

/* A resized feed keeps its connections for this long, while its reader finishes the old queue. */
#define TIME_TO_CHANGE_QUEUES (2 * HG_SECOND)

/* A queue that no sensor has any more, but that the lcore may still be using. */
struct closing_queue {
    SLIST_ENTRY(closing_queue) link;
    struct hg_feed_queue *queue;
    char name[HG_NAME_SIZE];
    bool was_down;
    uint64_t counted; /* how many of its frames count as lost already */
    uint64_t token;
};

struct hg_feed_server {
    struct hg_control *control;
    struct hg_feed_listener *listener;
    SLIST_HEAD(, closing_queue) closing;
};

struct hg_feed_server *hg_feed_server_open(struct hg_control *control, struct hg_error *error)
{
    struct hg_feed_listener *listener = hg_feed_listener_open(control, error);
    if (!listener)
        return NULL;
    struct hg_feed_server *server = hg_need(malloc(sizeof *server));
    *server = (struct hg_feed_server){.control = control, .listener = listener};
    return server;
}

void hg_feed_server_move(struct hg_feed_server *server, const char *control_path)
{
    if (server)
        hg_feed_listener_move(server->listener, control_path);
}

static void destroy_queue(void *queue)
{
    hg_feed_queue_destroy(queue);
}

/*
 * The lcore must have left the queue. Its reader is dismissed last, and then reads the rest by itself. If the
 * sensor was down, nothing will show whether it ever does, so the rest counts as lost.
 */
static void close_queue(struct hg_feed_server *server, struct hg_feed_queue *queue, const char *name,
                        bool was_down)
{
    bool has_reader = queue->reader != NULL;
    /* A reader that has just left gives back what it had read only now. */
    if (!has_reader)
        hg_feed_listener_disconnect(server->listener, queue);
    uint64_t lost = has_reader && !was_down ? 0 : hg_feed_queue_unread(queue);
    if (lost)
        warnx("sensor %s is closed without a reader: its last %" PRIu64 " frame%s %s lost", name, lost,
              hg_plural(lost), lost == 1 ? "is" : "are");
    server->control->sensor_table.past_lost += lost;
    queue->header->written = queue->written;
    hg_feed_listener_disconnect(server->listener, queue);
    hg_run_in_background(destroy_queue, queue);
}

/* Gives the sensor another queue, or none, and closes the present one once the lcore has left it. */
static void replace_queue(struct hg_feed_server *server, struct hg_sensor_entry *entry,
                          struct hg_feed_queue *next)
{
    struct hg_sensor *sensor = &entry->sensor;
    struct closing_queue *closing = hg_need(malloc(sizeof *closing));
    closing->queue = sensor->feed;
    closing->was_down = entry->health.down;
    /* These leave the sensor's stranded frames now, and status must not be without them for a moment. */
    closing->counted = closing->was_down ? hg_feed_queue_unread(closing->queue) : 0;
    server->control->sensor_table.past_lost += closing->counted;
    memcpy(closing->name, sensor->config.name, sizeof closing->name);
    sensor->feed = next;
    closing->token = hg_publish(server->control);
    SLIST_INSERT_HEAD(&server->closing, closing, link);
}

void hg_feed_server_resize(struct hg_feed_server *server)
{
    if (!server)
        return;
    struct hg_sensor_table *table = &server->control->sensor_table;
    HG_FOR_EACH_SENSOR (entry, table) {
        struct hg_sensor *sensor = &entry->sensor;
        if (entry->removed || sensor->config.kind != HG_SENSOR_FEED ||
            sensor->feed->size == sensor->config.feed_size)
            continue;
        struct hg_feed_queue *next =
            hg_need(hg_feed_reserve_take(&table->feed_reserve, sensor->config.feed_size));
        next->lost_before = sensor->feed->lost_before + sensor->feed->header->dropped;
        if (sensor->feed->reader && !entry->health.down)
            sensor->watch.reader_due_by = hg_dataplane_now(table->dataplane) + TIME_TO_CHANGE_QUEUES;
        replace_queue(server, entry, next);
    }
}

static void close_queues_that_lcores_have_left(struct hg_feed_server *server)
{
    struct hg_dataplane *dataplane = server->control->dataplane;
    for (struct closing_queue **link = &SLIST_FIRST(&server->closing), *closing; (closing = *link);) {
        if (!hg_dataplane_has_passed(dataplane, closing->token)) {
            link = &SLIST_NEXT(closing, link);
            continue;
        }
        *link = SLIST_NEXT(closing, link);
        server->control->sensor_table.past_lost -= closing->counted;
        close_queue(server, closing->queue, closing->name, closing->was_down);
        free(closing);
    }
}

void hg_feed_server_watch(struct hg_feed_server *server)
{
    if (!server)
        return;
    hg_feed_listener_watch(server->listener);
    HG_FOR_EACH_SENSOR (entry, &server->control->sensor_table) {
        struct hg_sensor *sensor = &entry->sensor;
        if (!sensor->feed)
            continue;
        hg_feed_publish_drops(server->control, entry);
        if (entry->retired || sensor->config.kind != HG_SENSOR_FEED)
            replace_queue(server, entry, NULL);
    }
    close_queues_that_lcores_have_left(server);
}

void hg_feed_server_close(struct hg_feed_server *server)
{
    if (!server)
        return;
    hg_feed_listener_watch(server->listener);
    hg_feed_listener_stop(server->listener);
    close_queues_that_lcores_have_left(server);
    HG_FOR_EACH_SENSOR (entry, &server->control->sensor_table) {
        if (!entry->sensor.feed)
            continue;
        hg_feed_publish_drops(server->control, entry);
        close_queue(server, entry->sensor.feed, entry->sensor.config.name, false);
        entry->sensor.feed = NULL;
    }
    hg_feed_listener_close(server->listener);
    free(server);
}
