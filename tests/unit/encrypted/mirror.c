#include "mirror.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_SEGMENT = 1448, MOST_DELAYED = 64 };

/* Its numbers count from the start of each stream. */
struct packet {
    enum side side;
    uint32_t start, end, acknowledged;
    uint8_t flags;
};

struct run {
    const struct conversation *conversation;
    mishap_fn *next_mishap;
    void *context;
    struct hg_follower follower;
    struct outcome outcome;
    uint32_t sent[2], seen_acknowledged[2];
    unsigned clock, delayed_count;
    struct {
        struct packet packet;
        unsigned due;
    } delayed[MOST_DELAYED];
};

static const char *fault_of_shunting(const struct run *run, struct packet packet)
{
    const struct conversation *conversation = run->conversation;
    if (packet.flags & HG_TCP_CONTROL)
        return "a SYN or FIN was shunted";
    if (memchr(conversation->streams[packet.side].needed + packet.start, true, packet.end - packet.start))
        return "a byte that the sensor needs was shunted";
    for (enum side side = CLIENT; conversation->kind != QUIC && side <= SERVER; side++)
        if (run->seen_acknowledged[side] < conversation->streams[side].handshake_length)
            return "a packet was shunted before the sensor saw the handshake acknowledged";
    return NULL;
}

/* The payload is on the heap, where ASan guards its ends. */
static void show(struct run *run, struct packet packet)
{
    const struct conversation *conversation = run->conversation;
    uint32_t length = packet.end - packet.start;
    uint8_t *payload = malloc(length ? length : 1);
    struct hg_payload segment = {
        .bytes = memcpy(payload, conversation->streams[packet.side].bytes + packet.start, length),
        .length = length,
        .sequence =
            conversation->streams[packet.side].first_sequence + packet.start - !!(packet.flags & HG_TCP_SYN),
        .acknowledgement = conversation->streams[!packet.side].first_sequence + packet.acknowledged,
        .tcp_flags = packet.flags};
    unsigned direction = packet.side ^ (conversation->random & 1);
    bool shunted = conversation->kind == QUIC ? hg_follow_udp(&run->follower, direction, &segment)
                                              : hg_follow_tcp(&run->follower, direction, &segment);
    free(payload);
    run->outcome.sent += length;
    run->outcome.shunted += shunted ? length : 0;
    run->outcome.shunted_packets += shunted;
    if (shunted && !run->outcome.fault)
        run->outcome.fault = fault_of_shunting(run, packet);
    if (!shunted && packet.acknowledged > run->seen_acknowledged[!packet.side])
        run->seen_acknowledged[!packet.side] = packet.acknowledged;
}

static void show_due(struct run *run, unsigned now)
{
    for (unsigned i = run->delayed_count; i-- > 0;) {
        if (run->delayed[i].due <= now) {
            show(run, run->delayed[i].packet);
            run->delayed[i] = run->delayed[--run->delayed_count];
        }
    }
}

static void delay(struct run *run, struct packet packet, uint8_t strength)
{
    if (run->delayed_count == MOST_DELAYED)
        return;
    run->delayed[run->delayed_count].packet = packet;
    run->delayed[run->delayed_count++].due = run->clock + 1 + strength % 32;
}

static void show_in_pieces(struct run *run, struct packet packet, uint32_t size)
{
    struct packet piece = packet;
    do {
        piece.end = packet.end - piece.start > size ? piece.start + size : packet.end;
        show(run, piece);
    } while ((piece.start = piece.end) < packet.end);
}

static void send_packet(struct run *run, enum side side, uint32_t end, uint8_t flags)
{
    struct packet packet = {side, run->sent[side], end, run->sent[!side], flags};
    bool is_stream = run->conversation->kind != QUIC;
    uint8_t strength;
    enum mishap mishap = run->next_mishap(run->context, &strength);
    run->sent[side] = end;
    if (mishap == UNREADABLE)
        hg_follow_unreadable(&run->follower);
    else if (mishap == TINY && is_stream)
        show_in_pieces(run, packet, 1 + strength % 8);
    else if (mishap != LOST && mishap != LATE)
        show(run, packet);
    if (mishap == REPEATED_IN_PART && is_stream && !(flags & HG_TCP_CONTROL))
        packet.start -= packet.start < strength ? packet.start : strength;
    if (mishap == LATE || mishap == REPEATED || mishap == REPEATED_IN_PART)
        delay(run, packet, strength);
    show_due(run, run->clock++);
}

/* Writes that follow each other share segments, and every segment is acknowledged. */
static void send_stream(struct run *run)
{
    const struct write *writes = run->conversation->writes,
                       *last = writes + run->conversation->write_count - 1;
    send_packet(run, CLIENT, 0, HG_TCP_SYN);
    send_packet(run, SERVER, 0, HG_TCP_SYN | HG_TCP_ACK);
    for (const struct write *write = writes; write <= last; write++) {
        enum side side = write->side;
        bool more_follows = write < last && write[1].side == side;
        for (uint32_t left; (left = write->end - run->sent[side]) >= (more_follows ? LONGEST_SEGMENT : 1);) {
            send_packet(run, side, run->sent[side] + (left < LONGEST_SEGMENT ? left : LONGEST_SEGMENT),
                        HG_TCP_ACK);
            send_packet(run, !side, run->sent[!side], HG_TCP_ACK);
        }
    }
    for (enum side side = CLIENT; side <= SERVER; side++)
        send_packet(run, side, run->sent[side], HG_TCP_FIN | HG_TCP_ACK);
}

struct outcome mirror(const struct conversation *conversation, mishap_fn *next_mishap, void *context)
{
    struct run run = {.conversation = conversation, .next_mishap = next_mishap, .context = context};
    if (conversation->kind == QUIC)
        for (unsigned i = 0; i < conversation->write_count; i++)
            send_packet(&run, conversation->writes[i].side, conversation->writes[i].end, 0);
    else
        send_stream(&run);
    show_due(&run, UINT32_MAX);
    return run.outcome;
}
