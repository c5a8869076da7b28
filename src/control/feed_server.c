#include "control/feed_server.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bsd/sys/queue.h>

#include "base/background.h"
#include "control/feed_cursor.h"
#include "queue/feed_memory.h"
#include "serve/feed_socket.h"
#include "serve/unix_socket.h"
#include "serve/untrusted_socket.h"

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

/* These bound what a flood of connections can cost. A reader that is turned away tries again. */
enum {
    ACCEPTS_PER_TICK = 32,
    MAX_ASKING = 64,
    MAX_IN_BACKGROUND = 2 * HG_MAX_SENSORS,
    BACKLOG = 2 * HG_MAX_SENSORS
};
static const struct timeval message_timeout = {.tv_sec = 2};

/* A resized feed keeps its connections for this long, while its reader finishes the old queue. */
#define TIME_TO_CHANGE_QUEUES (2 * HG_SECOND)

enum stage {
    ASKING,  /* It has not named a feed yet. */
    OFFERED, /* It has been sent the feed's memory. */
    SEALING, /* It has mapped that, and its cursor is being sealed. */
    READING,
    LEAVING, /* It has gone, but the lcore may still be using its cursor and socket. */
};

struct client {
    TAILQ_ENTRY(client) link;
    struct hg_feed_server *server;
    enum stage stage;
    struct event *readable;
    char *allowed;                 /* the sensors that it is restricted to, or NULL */
    struct hg_feed_queue *queue;   /* from OFFERED on */
    int cursor_memory;             /* while it is OFFERED, and else -1 */
    struct hg_cursor_job *sealing; /* while it is SEALING, and else NULL */
    struct hg_feed_reader reader;
    uint64_t token; /* while it is LEAVING */
};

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
    struct hg_socket_file file;
    struct event *acceptable;
    unsigned accepted;            /* since the last tick */
    TAILQ_HEAD(, client) clients; /* the oldest first */
    SLIST_HEAD(, closing_queue) closing;
};

static void free_client(struct hg_feed_server *server, struct client *client)
{
    TAILQ_REMOVE(&server->clients, client, link);
    event_free(client->readable);
    hg_untrusted_close(client->reader.socket);
    if (client->cursor_memory >= 0)
        close(client->cursor_memory);
    if (client->sealing)
        hg_feed_cursor_unmap(hg_cursor_job_end(client->sealing));
    if (client->reader.cursor)
        hg_feed_queue_release(client->queue, &client->reader);
    hg_feed_cursor_unmap(client->reader.cursor);
    free(client->allowed);
    free(client);
}

static void dismiss(struct client *client)
{
    if (client->stage != READING) {
        free_client(client->server, client);
        return;
    }
    event_del(client->readable);
    client->stage = LEAVING;
    client->queue->reader = NULL;
    client->token = rte_rcu_qsbr_start(client->server->control->dataplane->rcu);
}

static struct client *client_of(const struct hg_feed_server *server, const struct hg_feed_queue *queue)
{
    struct client *client;
    TAILQ_FOREACH (client, &server->clients, link)
        if (client->queue == queue) // NOLINT(clang-analyzer-unix.Malloc): it misreads TAILQ_REMOVE.
            break;
    return client;
}

static void publish_drops(const struct hg_control *control, const struct hg_sensor_entry *entry)
{
    struct hg_sensor_stats stats = hg_entry_stats(&control->sensor_table, entry);
    entry->sensor.feed->header->dropped = hg_sensor_stats_loss(&stats) - entry->sensor.feed->lost_before;
}

/* Sends the refusal. Returns false, as the handlers below do when the connection is to end. */
static bool refuse(const struct client *client, enum hg_feed_message_type type, const struct hg_error *error)
{
    struct hg_feed_message refusal = hg_feed_message_of(type, error->text);
    hg_send_with_descriptors(client->reader.socket, &refusal, sizeof refusal, NULL, 0);
    return false;
}

static struct hg_sensor_entry *find_feed(struct hg_sensor_table *table, const char *name,
                                         struct hg_error *error)
{
    const char *names[HG_MAX_SENSORS];
    unsigned count = 0;
    HG_FOR_EACH_SENSOR (entry, table) {
        if (entry->removed || entry->sensor.config.kind != HG_SENSOR_FEED)
            continue;
        if (strcmp(entry->sensor.config.target, name) == 0)
            return entry;
        names[count++] = entry->sensor.config.target;
    }
    const char *meant = hg_nearest(name, names, count);
    if (meant)
        hg_error_set(error, HG_FAILED, "there is no such feed; did you mean " HG_FEED_DEVICE_PREFIX "%s?",
                     meant);
    else
        hg_error_set(error, HG_FAILED, "there is no such feed; add it to headgate's sensors, and reload");
    return NULL;
}

static bool is_allowed(const struct client *client, const struct hg_sensor_entry *entry)
{
    char *names = client->allowed ? hg_need(strdup(client->allowed)) : NULL;
    bool allowed = !names;
    for (char *rest = names; rest && !allowed;) {
        struct hg_sensor_entry *found[HG_MAX_SENSORS];
        struct hg_error ignored;
        struct hg_sensor_table *table = &client->server->control->sensor_table;
        for (unsigned i = hg_sensor_table_find(table, strsep(&rest, ","), found, &ignored); i-- > 0;)
            allowed |= found[i] == entry;
    }
    free(names);
    return allowed;
}

static bool offer_feed(struct client *client, const char *name)
{
    struct hg_control *control = client->server->control;
    struct hg_error error;
    const struct hg_sensor_entry *entry = find_feed(&control->sensor_table, name, &error);
    if (!entry)
        return refuse(client, HG_FEED_UNKNOWN, &error);
    if (!is_allowed(client, entry)) {
        hg_error_set(&error, HG_FAILED,
                     "this program may read only %.100s; name this feed in headgatectl run", client->allowed);
        return refuse(client, HG_FEED_REFUSED, &error);
    }
    if (client_of(client->server, entry->sensor.feed)) {
        hg_error_set(
            &error, HG_FAILED,
            "it has a reader, and a feed takes only one; stop that one, or add a feed in another group");
        return refuse(client, HG_FEED_BUSY, &error);
    }
    if ((client->cursor_memory = hg_feed_cursor_create()) < 0) {
        hg_error_set(&error, HG_FAILED, "headgate cannot make memory for a reader: %s; raise its limits",
                     strerror(errno));
        return refuse(client, HG_FEED_REFUSED, &error);
    }
    client->stage = OFFERED;
    client->queue = entry->sensor.feed;
    publish_drops(control, entry);
    struct hg_feed_message offer = hg_feed_message_of(HG_FEED_OFFER, "");
    hg_feed_queue_describe(client->queue, &offer);
    return hg_send_with_descriptors(client->reader.socket, &offer, sizeof offer,
                                    (int[]){client->queue->memory, client->cursor_memory}, 2);
}

/* What else the reader says or does can wait until the job is done. */
static bool start_sealing(struct client *client)
{
    event_remove_timer(client->readable);
    event_del(client->readable);
    client->sealing = hg_cursor_job_start(client->cursor_memory);
    client->cursor_memory = -1;
    client->stage = SEALING;
    return true;
}

static void start_reading(struct client *client)
{
    client->reader.cursor = hg_cursor_job_end(client->sealing);
    client->sealing = NULL;
    if (!client->reader.cursor) {
        dismiss(client);
        return;
    }
    client->stage = READING;
    client->queue->reader = &client->reader;
    event_add(client->readable, NULL);
}

static void start_sealed_readers(struct hg_feed_server *server)
{
    struct client *client, *next;
    TAILQ_FOREACH_SAFE (client, &server->clients, link, next)
        if (client->stage == SEALING && hg_cursor_job_is_done(client->sealing))
            start_reading(client);
}

static bool handle_message(struct client *client, const struct hg_feed_message *message, size_t length)
{
    struct hg_error error;
    if (hg_feed_message_check(message, length, "reader", &error))
        return refuse(client, HG_FEED_REFUSED, &error);
    if (client->stage == ASKING && message->type == HG_FEED_RESTRICT && !client->allowed) {
        client->allowed = hg_need(strdup(message->text));
        return true;
    }
    if (client->stage == ASKING && message->type == HG_FEED_OPEN)
        return offer_feed(client, message->text);
    return client->stage == OFFERED && message->type == HG_FEED_MAPPED && start_sealing(client);
}

static void on_readable(evutil_socket_t socket, short what, void *argument)
{
    struct hg_feed_message message;
    ssize_t length = hg_untrusted_receive(socket, &message, sizeof message);
    if (length < 0 && errno == EAGAIN && !(what & EV_TIMEOUT))
        return;
    if (length <= 0 || !handle_message(argument, &message, (size_t)length))
        dismiss(argument);
}

static void make_room_for_asking(struct hg_feed_server *server)
{
    struct client *client, *oldest = NULL;
    unsigned asking = 0;
    TAILQ_FOREACH (client, &server->clients, link)
        if (client->stage == ASKING && !asking++)
            oldest = client;
    if (asking == MAX_ASKING)
        free_client(server, oldest);
}

static void on_acceptable(evutil_socket_t listener, short what __rte_unused, void *argument)
{
    struct hg_feed_server *server = argument;
    bool has_room = hg_background_count() < MAX_IN_BACKGROUND;
    int socket = has_room ? accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (socket < 0 || ++server->accepted == ACCEPTS_PER_TICK)
        event_del(server->acceptable);
    if (socket < 0)
        return;
    make_room_for_asking(server);
    struct client *client = hg_need(malloc(sizeof *client));
    *client = (struct client){
        .server = server,
        .readable =
            hg_need(event_new(server->control->events, socket, EV_READ | EV_PERSIST, on_readable, client)),
        .cursor_memory = -1,
        .reader.socket = socket,
    };
    TAILQ_INSERT_TAIL(&server->clients, client, link);
    event_add(client->readable, &message_timeout);
}

static void stop_listening(struct hg_feed_server *server)
{
    hg_socket_file_remove(&server->file);
    int listener = event_get_fd(server->acceptable);
    event_free(server->acceptable);
    hg_untrusted_close(listener);
}

/* Gives up the present socket, if there is one, only once the new one is there. */
static int listen_beside(struct hg_feed_server *server, const char *control_path, struct hg_error *error)
{
    struct hg_socket_file file;
    char *path = hg_format("%s" HG_FEED_SOCKET_SUFFIX, control_path);
    int listener = hg_socket_file_bind(&file, path, SOCK_SEQPACKET, error);
    if (listener < 0)
        hg_error_locate(error, "the feed socket %.200s, beside --control", path);
    free(path);
    if (listener < 0)
        return -1;
    /* From Linux 6.16 on, this spares the background threads the descriptors that readers could send. */
    setsockopt(listener, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int));
    listen(listener, BACKLOG);
    if (server->acceptable)
        stop_listening(server);
    server->file = file;
    server->acceptable =
        hg_need(event_new(server->control->events, listener, EV_READ | EV_PERSIST, on_acceptable, server));
    event_add(server->acceptable, NULL);
    return 0;
}

struct hg_feed_server *hg_feed_server_open(struct hg_control *control, struct hg_error *error)
{
    struct hg_feed_server *server = hg_need(calloc(1, sizeof *server));
    server->control = control;
    TAILQ_INIT(&server->clients);
    if (listen_beside(server, control->config->control, error) == 0)
        return server;
    free(server);
    return NULL;
}

void hg_feed_server_move(struct hg_feed_server *server, const char *control_path)
{
    struct hg_error error;
    if (server && listen_beside(server, control_path, &error))
        warnx("%s; the old one stays", error.text);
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
    struct client *client = client_of(server, queue);
    if (client && client->stage != READING) {
        free_client(server, client);
        client = NULL;
    }
    uint64_t lost = client && !was_down ? 0 : hg_feed_queue_unread(queue);
    if (lost)
        warnx("sensor %s is closed without a reader: its last %" PRIu64 " frames are lost", name, lost);
    server->control->sensor_table.past_lost += lost;
    queue->header->written = queue->written;
    if (client)
        free_client(server, client);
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

static void free_what_lcores_have_left(struct hg_feed_server *server)
{
    struct hg_dataplane *dataplane = server->control->dataplane;
    struct client *client, *next_client;
    TAILQ_FOREACH_SAFE (client, &server->clients, link, next_client)
        if (client->stage == LEAVING && hg_dataplane_has_passed(dataplane, client->token))
            free_client(server, client);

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
    server->accepted = 0;
    event_add(server->acceptable, NULL);
    start_sealed_readers(server);
    HG_FOR_EACH_SENSOR (entry, &server->control->sensor_table) {
        struct hg_sensor *sensor = &entry->sensor;
        if (!sensor->feed)
            continue;
        publish_drops(server->control, entry);
        if (entry->retired || sensor->config.kind != HG_SENSOR_FEED)
            replace_queue(server, entry, NULL);
    }
    free_what_lcores_have_left(server);
}

void hg_feed_server_close(struct hg_feed_server *server)
{
    if (!server)
        return;
    stop_listening(server);
    start_sealed_readers(server);
    free_what_lcores_have_left(server);
    HG_FOR_EACH_SENSOR (entry, &server->control->sensor_table) {
        if (!entry->sensor.feed)
            continue;
        publish_drops(server->control, entry);
        close_queue(server, entry->sensor.feed, entry->sensor.config.name, false);
        entry->sensor.feed = NULL;
    }
    struct client *client, *next;
    TAILQ_FOREACH_SAFE (client, &server->clients, link, next)
        free_client(server, client);
    free(server);
}
