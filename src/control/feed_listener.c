#include "control/feed_listener.h"

#include <err.h>
#include <errno.h>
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

enum stage {
    ASKING,  /* It has not named a feed yet. */
    OFFERED, /* It has been sent the feed's memory. */
    SEALING, /* It has mapped that, and its cursor is being sealed. */
    READING,
    LEAVING, /* It has gone, but the lcore may still be using its cursor and socket. */
};

struct client {
    TAILQ_ENTRY(client) link;
    struct hg_feed_listener *listener;
    enum stage stage;
    struct event *readable;
    char *allowed;                 /* the sensors that it is restricted to, or NULL */
    struct hg_feed_queue *queue;   /* from OFFERED on */
    int cursor_memory;             /* while it is OFFERED, and else -1 */
    struct hg_cursor_job *sealing; /* while it is SEALING, and else NULL */
    struct hg_feed_reader reader;
    uint64_t token; /* while it is LEAVING */
};

struct hg_feed_listener {
    struct hg_control *control;
    struct hg_socket_file file;
    struct event *acceptable;
    unsigned accepted;            /* since the last tick */
    TAILQ_HEAD(, client) clients; /* the oldest first */
};

static void free_client(struct hg_feed_listener *listener, struct client *client)
{
    TAILQ_REMOVE(&listener->clients, client, link);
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
        free_client(client->listener, client);
        return;
    }
    event_del(client->readable);
    client->stage = LEAVING;
    client->queue->reader = NULL;
    client->token = rte_rcu_qsbr_start(client->listener->control->dataplane->rcu);
}

static struct client *client_of(const struct hg_feed_listener *listener, const struct hg_feed_queue *queue)
{
    struct client *client;
    TAILQ_FOREACH (client, &listener->clients, link)
        if (client->queue == queue) // NOLINT(clang-analyzer-unix.Malloc): it misreads TAILQ_REMOVE.
            break;
    return client;
}

void hg_feed_publish_drops(const struct hg_control *control, const struct hg_sensor_entry *entry)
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
        struct hg_sensor_table *table = &client->listener->control->sensor_table;
        for (unsigned i = hg_sensor_table_find(table, strsep(&rest, ","), found, &ignored); i-- > 0;)
            allowed |= found[i] == entry;
    }
    free(names);
    return allowed;
}

static bool offer_feed(struct client *client, const char *name)
{
    struct hg_control *control = client->listener->control;
    struct hg_error error;
    const struct hg_sensor_entry *entry = find_feed(&control->sensor_table, name, &error);
    if (!entry)
        return refuse(client, HG_FEED_UNKNOWN, &error);
    if (!is_allowed(client, entry)) {
        hg_error_set(&error, HG_FAILED,
                     "this program may read only %.100s; name this feed in headgatectl run", client->allowed);
        return refuse(client, HG_FEED_REFUSED, &error);
    }
    if (client_of(client->listener, entry->sensor.feed)) {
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
    hg_feed_publish_drops(control, entry);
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

static void make_room_for_asking(struct hg_feed_listener *listener)
{
    struct client *client, *oldest = NULL;
    unsigned asking = 0;
    TAILQ_FOREACH (client, &listener->clients, link)
        if (client->stage == ASKING && !asking++)
            oldest = client;
    if (asking == MAX_ASKING)
        free_client(listener, oldest);
}

static void on_acceptable(evutil_socket_t listening, short what __rte_unused, void *argument)
{
    struct hg_feed_listener *listener = argument;
    bool has_room = hg_background_count() < MAX_IN_BACKGROUND;
    int socket = has_room ? accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1;
    if (socket < 0 || ++listener->accepted == ACCEPTS_PER_TICK)
        event_del(listener->acceptable);
    if (socket < 0)
        return;
    make_room_for_asking(listener);
    struct client *client = hg_need(malloc(sizeof *client));
    *client = (struct client){
        .listener = listener,
        .readable =
            hg_need(event_new(listener->control->events, socket, EV_READ | EV_PERSIST, on_readable, client)),
        .cursor_memory = -1,
        .reader.socket = socket,
    };
    TAILQ_INSERT_TAIL(&listener->clients, client, link);
    event_add(client->readable, &message_timeout);
}

void hg_feed_listener_stop(struct hg_feed_listener *listener)
{
    hg_socket_file_remove(&listener->file);
    int socket = event_get_fd(listener->acceptable);
    event_free(listener->acceptable);
    hg_untrusted_close(socket);
}

/* Gives up the present socket, if there is one, only once the new one is there. */
static int listen_beside(struct hg_feed_listener *listener, const char *control_path, struct hg_error *error)
{
    struct hg_socket_file file;
    char *path = hg_format("%s" HG_FEED_SOCKET_SUFFIX, control_path);
    int socket = hg_socket_file_bind(&file, path, SOCK_SEQPACKET, error);
    if (socket < 0)
        hg_error_locate(error, "the feed socket %.200s, beside --control", path);
    free(path);
    if (socket < 0)
        return -1;
    /* From Linux 6.16 on, this spares the background threads the descriptors that readers could send. */
    setsockopt(socket, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int));
    listen(socket, BACKLOG);
    if (listener->acceptable)
        hg_feed_listener_stop(listener);
    listener->file = file;
    listener->acceptable =
        hg_need(event_new(listener->control->events, socket, EV_READ | EV_PERSIST, on_acceptable, listener));
    event_add(listener->acceptable, NULL);
    return 0;
}

struct hg_feed_listener *hg_feed_listener_open(struct hg_control *control, struct hg_error *error)
{
    struct hg_feed_listener *listener = hg_need(calloc(1, sizeof *listener));
    listener->control = control;
    TAILQ_INIT(&listener->clients);
    if (listen_beside(listener, control->config->control, error) == 0)
        return listener;
    free(listener);
    return NULL;
}

void hg_feed_listener_move(struct hg_feed_listener *listener, const char *control_path)
{
    struct hg_error error;
    if (listen_beside(listener, control_path, &error))
        warnx("%s; the old one stays", error.text);
}

void hg_feed_listener_watch(struct hg_feed_listener *listener)
{
    listener->accepted = 0;
    event_add(listener->acceptable, NULL);
    struct client *client, *next;
    TAILQ_FOREACH_SAFE (client, &listener->clients, link, next) {
        if (client->stage == SEALING && hg_cursor_job_is_done(client->sealing))
            start_reading(client);
        else if (client->stage == LEAVING &&
                 hg_dataplane_has_passed(listener->control->dataplane, client->token))
            free_client(listener, client);
    }
}

void hg_feed_listener_disconnect(struct hg_feed_listener *listener, const struct hg_feed_queue *queue)
{
    struct client *client = client_of(listener, queue);
    if (client)
        free_client(listener, client);
}

void hg_feed_listener_close(struct hg_feed_listener *listener)
{
    struct client *client, *next;
    TAILQ_FOREACH_SAFE (client, &listener->clients, link, next)
        free_client(listener, client);
    free(listener);
}
