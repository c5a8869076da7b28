#include "history/writer.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/buffer.h>

#include <headgate/history.h>

#include "base/files.h"
#include "base/list.h"
#include "history/community_id.h"
#include "history/files.h"
#include "record/recorder.h"
#include "serve/escape.h"

#define QUEUE_SIZE (4u << 20)
#define RECORDS_PER_TURN 256
#define TURNS_FOR_A_FULL_QUEUE 256
#define IDLE_SLEEP_US 20000
#define LONGEST_CLOSE_SECONDS 3
#define MOST_WAITING_EVENTS 32768

struct hg_history {
    unsigned lcores;
    struct hg_message_queue *queues; /* NULL until the thread has been started */
    pthread_t thread;
    atomic_bool closing;

    /* The lock is never held while the disk is used. */
    pthread_mutex_t lock;
    char *path;
    uint64_t size;
    json_t *events;
    uint64_t written, skipped;
    char *fault;

    /* The thread's own. */
    struct hg_history_files files;
    struct evbuffer *lines;
};

struct hg_history *hg_history_create(unsigned lcores)
{
    struct hg_history *history = hg_need(malloc(sizeof *history));
    *history = (struct hg_history){.lcores = lcores,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .events = json_array(),
                                   .files.descriptor = -1,
                                   .lines = hg_need(evbuffer_new())};
    return history;
}

int hg_history_check(const char *path, uint64_t size, struct hg_error *error)
{
    struct hg_history_files files = {hg_format("%s", path), size, -1};
    bool refused = hg_history_files_open(&files, error) && errno != ENOSPC && errno != EDQUOT &&
                   errno != EIO && errno != EROFS;
    hg_history_files_close(&files);
    free(files.path);
    return refused ? -1 : 0;
}

static json_t *record_of(uint64_t time, const char *event)
{
    return json_pack("{ss ss si}", "time", hg_history_time(time).text, "event", event, "version",
                     HG_HISTORY_VERSION);
}

json_t *hg_history_ends(const struct hg_tuple *tuple)
{
    static const char *const keys[2][2] = {{"src_ip", "src_port"}, {"dest_ip", "dest_port"}};
    const uint16_t ports[2] = {be32toh(tuple->ports) >> 16, (uint16_t)be32toh(tuple->ports)};
    json_t *object = json_object();
    for (size_t side = 0; side < 2; side++) {
        char text[HG_PREFIX_TEXT_SIZE];
        struct hg_prefix address = hg_prefix_of(tuple->addresses + side * tuple->width, tuple->width);
        json_object_set_new(object, keys[side][0], json_string(hg_prefix_format(&address, text)));
        if (tuple->has_ports)
            json_object_set_new(object, keys[side][1], json_integer(ports[side]));
    }
    return object;
}

json_t *hg_history_protocol(uint8_t protocol)
{
    static const char *const names[UINT8_MAX + 1] = {
        [IPPROTO_ICMP] = "ICMP", [IPPROTO_TCP] = "TCP", [IPPROTO_UDP] = "UDP",
        [IPPROTO_GRE] = "GRE",   [IPPROTO_ESP] = "ESP", [IPPROTO_ICMPV6] = "IPv6-ICMP",
        [IPPROTO_SCTP] = "SCTP"};
    return names[protocol] ? json_string(names[protocol]) : json_sprintf("%u", protocol);
}

static json_t *connection_json(const struct hg_connection_record *record)
{
    static const char *const text_keys[HG_TEXT_COUNT] = {"group", "sensor", "from_sensor", "rule_origin",
                                                         "rule"};
    const struct hg_connection *connection = &record->connection;
    struct hg_tuple tuple = hg_connection_tuple(connection);
    json_t *object = record_of(record->time, "connection");
    json_object_update_new(object, hg_history_ends(&tuple));
    json_object_set_new(object, "proto", hg_history_protocol(connection->protocol));
    if (connection->has_icmp_type) {
        json_object_set_new(object, "icmp_type", json_integer(connection->icmp_type));
        json_object_set_new(object, "icmp_code", json_integer(connection->icmp_code));
    }
    char id[HG_COMMUNITY_ID_SIZE];
    if (hg_community_id(connection, id))
        json_object_set_new(object, "community_id", json_string(id));
    json_object_set_new(object, "reason", json_string(record->reason));
    const char *text = record->texts;
    for (unsigned i = 0; i < HG_TEXT_COUNT; i++, text += strlen(text) + 1)
        if (*text)
            json_object_set_new(object, text_keys[i], hg_json_text(text));
    return object;
}

static void add_line(struct hg_history *history, const json_t *record)
{
    char *line = hg_need(json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII));
    evbuffer_add_printf(history->lines, "%s\n", line);
    free(line);
}

static uint64_t count_lines(const char *lines, size_t length)
{
    uint64_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += lines[i] == '\n';
    return count;
}

static void write_lines(struct hg_history *history)
{
    size_t length = evbuffer_get_length(history->lines);
    if (!length)
        return;
    struct hg_error error;
    const char *lines = (char *)evbuffer_pullup(history->lines, -1);
    size_t done = hg_history_files_append(&history->files, lines, length, &error);
    char *fault = done < length ? hg_format("%s", error.text) : NULL;
    if (fault && !history->fault)
        warnx("the history is skipping records: %s", fault);
    else if (!fault && history->fault)
        warnx("the history is being written again");
    uint64_t written = count_lines(lines, done), skipped = count_lines(lines + done, length - done);
    evbuffer_drain(history->lines, length);

    pthread_mutex_lock(&history->lock);
    history->written += written;
    history->skipped += skipped;
    RTE_SWAP(history->fault, fault);
    pthread_mutex_unlock(&history->lock);
    free(fault);
}

/* Returns the events that wait, and follows a reload's change of the file. */
static json_t *take_events(struct hg_history *history, bool *is_off)
{
    struct hg_history_files *files = &history->files;
    json_t *events = json_array();
    pthread_mutex_lock(&history->lock);
    RTE_SWAP(history->events, events);
    *is_off = !history->path;
    bool changed = history->path &&
                   (!files->path || strcmp(files->path, history->path) != 0 || files->size != history->size);
    if (changed) {
        free(files->path);
        files->path = hg_format("%s", history->path);
        files->size = history->size;
    }
    pthread_mutex_unlock(&history->lock);
    if (changed)
        hg_history_files_close(files);
    return events;
}

/* Returns whether more records wait. */
static bool add_connections(struct hg_history *history, struct hg_message_queue *queue)
{
    const struct hg_connection_record *record;
    for (unsigned i = 0; (record = hg_message_peek(queue)) && i < RECORDS_PER_TURN; i++) {
        json_t *object = connection_json(record);
        hg_message_release(queue);
        add_line(history, object);
        json_decref(object);
    }
    return record != NULL;
}

static void *write_history(void *argument)
{
    struct hg_history *history = argument;
    hg_message_queues_populate(history->queues, history->lcores);
    for (unsigned busy_turns = 0;;) {
        bool closing = history->closing, more = false, is_off = false;
        for (unsigned lcore = 0; lcore < history->lcores; lcore++)
            more |= add_connections(history, &history->queues[lcore]);
        /* Events wait for the older records in the queues, so that the files stay in the order of time. */
        busy_turns = more ? (busy_turns + 1) % TURNS_FOR_A_FULL_QUEUE : 0;
        json_t *events = !busy_turns || !history->files.path ? take_events(history, &is_off) : NULL, *event;
        size_t index;
        json_array_foreach (events, index, event)
            add_line(history, event);
        json_decref(events);
        if (history->files.path)
            write_lines(history);
        if (is_off)
            hg_history_files_close(&history->files);
        if (closing && !more)
            return NULL;
        if (!more)
            usleep(IDLE_SLEEP_US);
    }
}

void hg_history_configure(struct hg_history *history, const char *path, uint64_t size)
{
    pthread_mutex_lock(&history->lock);
    free(history->path);
    history->path = path ? hg_absolute_path(path) : NULL;
    history->size = size;
    if (path && !history->queues) {
        history->queues = hg_message_queues_create(history->lcores, QUEUE_SIZE);
        if (pthread_create(&history->thread, NULL, write_history, history))
            errx(HG_FAILED, "cannot start the history's thread; raise the limit on tasks");
        pthread_setname_np(history->thread, "hg.history");
    }
    pthread_mutex_unlock(&history->lock);
}

struct hg_message_queue *hg_history_queues(const struct hg_history *history)
{
    return history->path ? history->queues : NULL;
}

void hg_history_add(struct hg_history *history, const char *event, json_t *fields)
{
    json_t *record = record_of(hg_wall_clock_now(), event);
    json_object_update_new(record, fields);
    pthread_mutex_lock(&history->lock);
    if (history->path && json_array_size(history->events) < MOST_WAITING_EVENTS)
        json_array_append(history->events, record);
    else
        history->skipped += history->path != NULL;
    json_decref(record);
    pthread_mutex_unlock(&history->lock);
}

bool hg_history_skips_bulk_event(struct hg_history *history)
{
    pthread_mutex_lock(&history->lock);
    bool skips = json_array_size(history->events) >= MOST_WAITING_EVENTS / 2;
    history->skipped += skips;
    pthread_mutex_unlock(&history->lock);
    return skips;
}

json_t *hg_history_stats(struct hg_history *history)
{
    pthread_mutex_lock(&history->lock);
    uint64_t skipped =
        history->skipped + hg_message_queues_skipped(history->queues, history->queues ? history->lcores : 0);
    json_t *stats =
        json_pack("{sI sI}", "records", (json_int_t)history->written, "skipped", (json_int_t)skipped);
    if (history->path)
        json_object_set_new(stats, "file", hg_json_text(history->path));
    if (history->path && history->fault)
        json_object_set_new(stats, "fault", hg_json_text(history->fault));
    pthread_mutex_unlock(&history->lock);
    return stats;
}

void hg_history_close(struct hg_history *history)
{
    struct timespec limit = {.tv_sec = time(NULL) + LONGEST_CLOSE_SECONDS};
    history->closing = true;
    if (history->queues && pthread_timedjoin_np(history->thread, NULL, &limit)) {
        warnx("the history's last records are not written: its disk does not answer");
        return;
    }
    if (history->queues)
        hg_message_queues_free(history->queues, history->lcores);
    hg_history_files_close(&history->files);
    evbuffer_free(history->lines);
    json_decref(history->events);
    free(history->files.path);
    free(history->path);
    free(history->fault);
    free(history);
}
