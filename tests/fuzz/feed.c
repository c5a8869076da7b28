/*
 * Both sides of a feed. The first byte chooses who is not to be trusted: a reader that writes its cursor, a
 * reader that sends messages, or a primary that sends an offer and writes the memory.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agents/libpcap/capture.h"
#include "base/background.h"
#include "confine.h"
#include "control/feed_server.h"
#include "queue/feed_memory.h"
#include "serve/feed_socket.h"
#include "service.h"

enum { MAX_STEPS = 200, CONNECTIONS = 4, OFFERED_SIZE = HG_FEED_MIN_SIZE };

static struct hg_control *control;
static struct hg_sensor_stats stats[1];
static struct hg_tx tx;

void fuzz_set_up(void)
{
    struct rte_ring *unused;
    char *socket = fuzz_scratch_path("control");
    char *yaml = hg_format("{control: '%s', sensors: ['feed:f,count=2,size=64k']}", socket);
    control = fuzz_service(HG_DAEMON, yaml, &unused);
    tx = (struct hg_tx){
        .pools = control->dataplane->pools[0], .sensor_stats = stats, .parking = hg_parking_create()};
    free(yaml);
    free(socket);
}

static uint64_t take_number(struct fuzz_bytes *input, unsigned bytes)
{
    uint64_t number = 0;
    while (bytes--)
        number = number << 8 | fuzz_byte(input);
    return number;
}

/* A queue and its reader. Once that has lied, its frames may be overwritten while it reads them. */
struct pair {
    struct hg_feed_queue *queue;
    struct hg_feed_reader reader;
    struct hg_feed_mapping mapping;
    bool lied, any_lied;
    uint64_t sent, read;
};

static void attach_reader(struct pair *pair)
{
    struct hg_feed_message offer = hg_feed_message_of(HG_FEED_OFFER, "");
    struct hg_error error;
    int cursor = hg_feed_cursor_create();
    hg_feed_queue_describe(pair->queue, &offer);
    fuzz_check(hg_feed_map(&pair->mapping, &offer, pair->queue->memory, cursor, &error) == 0);
    pair->reader = (struct hg_feed_reader){hg_need((void *)hg_feed_cursor_map(cursor)), -1};
    pair->queue->reader = &pair->reader;
    pair->lied = false;
    close(cursor);
}

static void detach_reader(struct pair *pair)
{
    pair->queue->reader = NULL;
    hg_feed_queue_release(pair->queue, &pair->reader);
    munmap((void *)pair->reader.cursor, sizeof *pair->reader.cursor);
    hg_feed_unmap(&pair->mapping);
}

/* Every byte of a frame is the same, and depends on its length. */
static uint8_t filling_of(uint32_t length)
{
    return (uint8_t)(length % 251);
}

static void send_burst(struct pair *pair, struct fuzz_bytes *input)
{
    struct rte_mbuf *frames[HG_BURST];
    unsigned count = 1 + fuzz_byte(input) % HG_BURST, age = fuzz_byte(input);
    uint32_t first_length = (uint32_t)take_number(input, 2);
    for (unsigned i = 0; i < count; i++) {
        uint32_t length = (first_length + i) % (HG_MAX_FRAME + 1);
        frames[i] = hg_need(hg_buffer_take(&tx.pools, length));
        memset(hg_bytes(frames[i]), filling_of(length), length);
        hg_tag(frames[i], 0, i % 4, age);
    }
    tx.more_waiting = fuzz_byte(input) & 1;
    hg_feed_queue_send(pair->queue, &tx, frames, count);
    pair->sent += count;
}

static void read_records(struct pair *pair, unsigned most)
{
    int waiting = hg_feed_count_waiting(&pair->mapping);
    fuzz_check(pair->lied || waiting >= 0);
    for (; waiting > 0 && most > 0; waiting--, most--) {
        struct hg_feed_record record;
        const uint8_t *frame = hg_feed_peek(&pair->mapping, &record);
        fuzz_check(pair->lied || frame);
        if (!frame)
            return;
        if (!pair->lied && record.length)
            fuzz_check(frame[0] == filling_of(record.length) &&
                       memcmp(frame, frame + 1, record.length - 1) == 0);
        hg_feed_advance(&pair->mapping, &record);
        pair->read++;
    }
}

static void write_cursor(struct pair *pair, struct fuzz_bytes *input)
{
    uint8_t how = fuzz_byte(input);
    uint64_t value = how & 1 ? take_number(input, 8) : pair->queue->written + (int8_t)fuzz_byte(input);
    *(how & 2 ? &pair->mapping.cursor->wake_at : &pair->mapping.cursor->read) = value;
    pair->lied |= !(how & 2);
    pair->any_lied |= pair->lied;
}

static void take_step(struct pair *pair, struct fuzz_bytes *input)
{
    switch (fuzz_byte(input) % 6) {
    case 0:
    case 1:
        send_burst(pair, input);
        break;
    case 2:
        read_records(pair, fuzz_byte(input));
        break;
    case 3:
        write_cursor(pair, input);
        break;
    case 4:
        hg_feed_queue_flush(pair->queue, &tx);
        hg_feed_queue_reclaim(pair->queue);
        break;
    default:
        detach_reader(pair);
        attach_reader(pair);
    }
}

/* Every frame is counted, an honest reader gets only whole frames, and honest ones get each frame once. */
static void distrust_the_cursor(struct fuzz_bytes input)
{
    struct hg_error error;
    unsigned free_buffers = rte_mempool_avail_count(tx.pools.plain);
    uint32_t size = HG_FEED_MIN_SIZE + 331u * fuzz_byte(&input);
    struct pair pair = {.queue = hg_need(hg_feed_queue_create(size, &error))};
    stats[0] = (struct hg_sensor_stats){0};
    attach_reader(&pair);
    for (unsigned step = 0; input.size && step < MAX_STEPS; step++)
        take_step(&pair, &input);

    hg_feed_queue_flush(pair.queue, &tx);
    detach_reader(&pair);
    attach_reader(&pair);
    read_records(&pair, UINT_MAX);
    detach_reader(&pair);
    fuzz_check(hg_feed_queue_unread(pair.queue) == 0);
    fuzz_check(pair.any_lied || pair.read == stats[0].delivered);
    for (; hg_parking_in_use(tx.parking); tx.now += HG_SECOND)
        hg_parking_expire(&tx);
    uint64_t counted = stats[0].delivered;
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        counted += stats[0].dropped[reason];
    fuzz_check(counted == pair.sent && rte_mempool_avail_count(tx.pools.plain) == free_buffers);
    hg_feed_queue_destroy(pair.queue);
}

static void let_the_server_work(void)
{
    /* A reader that has written and left takes three rounds: to be read, dismissed and freed. */
    for (unsigned round = 0; round < 3; round++) {
        while (hg_background_count())
            sched_yield();
        hg_feed_server_watch(control->feed_server);
        event_base_loop(control->events, EVLOOP_NONBLOCK);
    }
}

/* Most messages are well formed but for their type and text. Returns the length to send. */
static size_t take_message(struct fuzz_bytes *input, struct hg_feed_message *message)
{
    uint8_t kind = fuzz_byte(input);
    struct fuzz_bytes text = fuzz_until(input, "\n");
    *message = hg_feed_message_of(kind % 8, "");
    if (kind < 0xe0) {
        memcpy(message->text, text.data, RTE_MIN(text.size, sizeof message->text));
        return sizeof *message;
    }
    memcpy(message, text.data, RTE_MIN(text.size, sizeof *message));
    return kind & 1 ? sizeof *message : RTE_MIN(text.size, sizeof *message);
}

/* Returns the type of the answer that waits, or 0. Every answer is well formed. */
static unsigned take_answer(int socket)
{
    struct hg_feed_message answer;
    struct hg_error error;
    ssize_t length = recv(socket, &answer, sizeof answer, MSG_DONTWAIT);
    fuzz_check(length <= 0 || hg_feed_message_check(&answer, (size_t)length, "primary", &error) == 0);
    return length > 0 ? answer.type : 0;
}

/* Whatever some connections have said, a reader gets the feed once they have closed. */
static void distrust_the_messages(struct fuzz_bytes input)
{
    struct hg_feed_message message;
    int sockets[CONNECTIONS];
    for (unsigned i = 0; i < CONNECTIONS; i++)
        fuzz_check((sockets[i] = hg_feed_connect(control->config->control)) >= 0);
    for (unsigned step = 0; input.size && step < 4 * CONNECTIONS; step++) {
        int socket = sockets[fuzz_byte(&input) % CONNECTIONS];
        size_t length = take_message(&input, &message);
        hg_send_with_descriptors(socket, &message, length, NULL, 0);
        let_the_server_work();
        take_answer(socket);
    }
    for (unsigned i = 0; i < CONNECTIONS; i++)
        close(sockets[i]);
    let_the_server_work();

    int reader = hg_feed_connect(control->config->control);
    message = hg_feed_message_of(HG_FEED_OPEN, "f0");
    hg_send_with_descriptors(reader, &message, sizeof message, NULL, 0);
    let_the_server_work();
    fuzz_check(take_answer(reader) == HG_FEED_OFFER);
    close(reader);
    let_the_server_work();
}

static void check_frame(u_char *user, const struct pcap_pkthdr *header, const u_char *frame)
{
    const struct hg_capture *capture = (struct hg_capture *)user;
    const struct hg_feed_mapping *mapping = &capture->connection.mapping;
    /* The program gets a copy, which the primary cannot change. */
    fuzz_check(frame == capture->frame && header->caplen <= sizeof capture->frame);
    fuzz_check(header->caplen <= header->len && header->caplen <= HG_FEED_MAX_FRAME);
    fuzz_check(header->ts.tv_usec < 1000000 && mapping->offset < mapping->size);
}

/* Sends an offer of memory that may be too short or unsealed. Returns that memory. */
static int send_offer(int socket, struct fuzz_bytes *input)
{
    struct hg_feed_message offer;
    uint8_t faults = fuzz_byte(input);
    size_t length = take_message(input, &offer);
    offer.size += faults & 1 ? (uint32_t)take_number(input, 4) : OFFERED_SIZE;
    offer.first_offset += (uint32_t)take_number(input, 2);
    int memory = memfd_create("fuzz", MFD_ALLOW_SEALING), cursor = hg_feed_cursor_create();
    fuzz_check(ftruncate(memory, hg_feed_memory_size(OFFERED_SIZE) >> (faults >> 1 & 1)) == 0);
    fcntl(memory, F_ADD_SEALS, faults & 4 ? 0 : F_SEAL_SHRINK);
    hg_send_with_descriptors(socket, &offer, length, (int[]){memory, cursor}, faults & 8 ? 1 : 2);
    close(cursor);
    return memory;
}

/* The library hands over only frames that fit, or else fails with a message. */
static void distrust_the_primary(struct fuzz_bytes input)
{
    static struct hg_capture capture;
    int ends[2];
    fuzz_check(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    capture = (struct hg_capture){
        .snap_length = UINT_MAX,
        .connection = {.name = "f", .selectable = -1, .socket = ends[0], .timer = -1, .connector = -1}};
    int memory = send_offer(ends[1], &input);
    /* Without its socket, the library would look for a real primary. */
    for (unsigned step = 0; capture.connection.socket >= 0 && step < MAX_STEPS; step++) {
        int count = hg_capture_dispatch(&capture, 100, false, check_frame, (u_char *)&capture);
        fuzz_check(count >= 0 || (count == PCAP_ERROR && *capture.connection.error.text));
        if (!input.size)
            break;
        off_t place = (off_t)take_number(&input, 2) * 8 % hg_feed_memory_size(OFFERED_SIZE);
        unsigned width = 1 + fuzz_byte(&input) % 8;
        uint64_t value = take_number(&input, width);
        /* Memory that can shrink does so, which a library that had accepted it would not survive. */
        if (ftruncate(memory, 0))
            fuzz_check(pwrite(memory, &value, sizeof value, place) > 0);
    }
    hg_feed_close(&capture.connection);
    close(memory);
    close(ends[1]);
}

void fuzz_run(struct fuzz_bytes input)
{
    void (*const cases[])(struct fuzz_bytes) = {distrust_the_cursor, distrust_the_messages,
                                                distrust_the_primary};
    cases[fuzz_byte(&input) % RTE_DIM(cases)](input);
}
