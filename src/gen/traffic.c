/* Makes a frame in three steps: whose turn it is, what that connection says next, and the bytes. */
#include "gen/traffic.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/hash.h"
#include "gen/layout.h"

#define CLIENTS 0x0a000000u
#define SERVERS 0xac100000u
#define ENDLESS UINT64_MAX
#define WINDOW 0xffffu
#define SHORTEST_FRAME (HG_TRAFFIC_MIN_SIZE - HG_FCS_SIZE)
#define CACHE_LINE 64

/* A connection's identity has, from the lowest bit: its client, server, client port, service and opener. */
#define CLIENT_OF(id) (CLIENTS | ((id)&0x3fffff))
#define SERVER_OF(id) (SERVERS | ((id) >> 22 & 0xfffff))
#define CLIENT_PORT_OF(id) (0x8000 | ((id) >> 42 & 0x7fff))
#define SERVICE_OF(id) services[(id) >> 57 & 7]
#define SERVICE_BITS (UINT64_C(7) << 57)
#define OPENER_OF(id) ((id) >> 63)
#define CLIENT_BITS (UINT64_C(0x7fff) << 42 | 0x3fffff)
#define FIRST_SERVER (UINT64_C(1) << 22)

static const struct {
    uint16_t port;
    uint8_t protocol;
} services[8] = {{80, IPPROTO_TCP},  {443, IPPROTO_TCP},  {22, IPPROTO_TCP},  {25, IPPROTO_TCP},
                 {445, IPPROTO_TCP}, {8080, IPPROTO_TCP}, {443, IPPROTO_UDP}, {5004, IPPROTO_UDP}};

/* The three packets that open a TCP connection, and the three that close it. */
#define HANDSHAKE 3
static const struct control_segment {
    uint8_t side, flags;
    int8_t seq, ack; /* beside the stream's first byte, or its end */
} opening[HANDSHAKE] = {{0, TH_SYN, -1, 0}, {1, TH_SYN | TH_ACK, -1, 0}, {0, TH_ACK, 0, 0}},
  closing[HANDSHAKE] = {{0, TH_FIN | TH_ACK, 0, 0}, {1, TH_FIN | TH_ACK, 0, 1}, {0, TH_ACK, 1, 1}};

struct turn {
    uint64_t id;
    uint64_t step, steps; /* this packet's place in the connection, and how many it has in all */
};

struct segment {
    unsigned side; /* 0 from the client */
    unsigned flags, payload;
    uint32_t seq, ack; /* from the start of each stream */
};

static inline struct turn next_turn(struct hg_traffic *traffic)
{
    struct hg_lane *lane = &traffic->lanes[traffic->turns[traffic->turn]];
    traffic->turn = traffic->turn + 1 == HG_TRAFFIC_TURNS ? 0 : traffic->turn + 1;
    uint64_t slot = lane->cursor;
    struct turn turn = {hg_scramble(lane->seed + slot * HG_GOLDEN), lane->round, ENDLESS};
    if (++lane->cursor == lane->slots) {
        lane->cursor = 0;
        lane->round++;
    }
    if (lane->octaves) {
        /* Slots are spread evenly over the octaves, so lengths have a Pareto tail. They are even. */
        turn.steps = (8 + (turn.id & 6)) << (lane->least_octave + (turn.id >> 3 & (lane->octaves - 1)));
        turn.id = hg_scramble(turn.id + turn.step / turn.steps);
        turn.step %= turn.steps;
    }
    /* The service depends on the slot, so that the branch on the protocol is predictable. */
    turn.id = (turn.id & ~SERVICE_BITS) | (slot << 57 & SERVICE_BITS);
    if (traffic->options.mix == HG_MIX_SYN_FLOOD)
        turn.id = (turn.id & CLIENT_BITS) | FIRST_SERVER;
    return turn;
}

/* The sides alternate, and both go through the cycle of sizes, from a place that the identity picks. */
static inline struct segment data_segment(const struct hg_traffic *traffic, uint64_t id, uint64_t number)
{
    uint64_t place = number / 2 + (id & 0xff);
    const uint32_t *offset = &traffic->offsets[place % HG_TRAFFIC_SIZES];
    uint32_t start = (uint32_t)(place / HG_TRAFFIC_SIZES) * traffic->offsets[HG_TRAFFIC_SIZES] + offset[0];
    unsigned payload = offset[1] - offset[0], answers = number & 1;
    return (struct segment){answers, TH_PUSH | TH_ACK, payload, start, start + answers * payload};
}

static inline struct segment tcp_segment(const struct hg_traffic *traffic, struct turn turn)
{
    uint64_t number = turn.step - HANDSHAKE, data = turn.steps - 2 * HANDSHAKE;
    if (number < data) {
        struct segment segment = data_segment(traffic, turn.id, number);
        segment.side ^= OPENER_OF(turn.id);
        return segment;
    }
    bool opens = turn.step < HANDSHAKE;
    const struct control_segment *control = opens ? &opening[turn.step] : &closing[number - data];
    uint32_t place = data_segment(traffic, turn.id, opens ? 0 : data).seq;
    return (struct segment){control->side, control->flags, 0, place + control->seq, place + control->ack};
}

/* Words of 16 and 32 bits may both be added up. Each step adds the two halves, with the carry. */
static inline uint16_t checksum(uint64_t sum)
{
    uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;
    return ~(half + (half << 16 | half >> 16)) >> 16;
}

static inline void write_network(const struct hg_traffic *traffic, uint8_t *header, uint32_t source,
                                 uint32_t target, uint8_t protocol, unsigned payload, uint16_t serial)
{
    if (traffic->options.ipv6) {
        put16(header + 4, payload);
        header[6] = protocol;
        put32(header + 20, source);
        put32(header + 36, target);
        return;
    }
    uint32_t sizes = (IPV4_SIZE + payload) << 16 | serial;
    uint64_t constants = IPV4_START + DONT_FRAGMENT + (HOP_LIMIT << 8);
    put32(header + 2, sizes);
    header[9] = protocol;
    put16(header + 10, checksum(constants + sizes + protocol + source + target));
    put32(header + 12, source);
    put32(header + 16, target);
}

static inline void write_tunnel(const struct hg_traffic *traffic, uint8_t *frame, unsigned length,
                                uint64_t id)
{
    put16(frame + ETHERNET_SIZE + 2, length - ETHERNET_SIZE);
    put16(frame + ETHERNET_SIZE + 10, checksum(traffic->outer_sum + length - ETHERNET_SIZE));
    if (traffic->options.wrap == HG_WRAP_GRE)
        return;
    put16(frame + OUTER_PAYLOAD + 4, length - OUTER_PAYLOAD);
    if (traffic->options.wrap == HG_WRAP_VXLAN)
        put16(frame + OUTER_PAYLOAD, CLIENT_PORT_OF(id));
    else
        put16(frame + OUTER_PAYLOAD + UDP_SIZE + 2, length - traffic->network);
}

static inline void write_tcp(uint8_t *header, uint64_t sum, uint64_t id, struct segment segment)
{
    uint32_t seq = segment.seq + (uint32_t)(id >> 32 * segment.side);
    uint32_t ack = segment.flags & TH_ACK ? segment.ack + (uint32_t)(id >> 32 * !segment.side) : 0;
    uint32_t control = (TCP_SIZE / 4 << 12 | segment.flags) << 16 | WINDOW;
    put32(header + 4, seq);
    put32(header + 8, ack);
    put32(header + 12, control);
    put16(header + 16, checksum(sum + seq + ack + control));
}

/* The payload starts with the packet's number, so that no two are alike. */
static inline void write_udp(uint8_t *header, uint64_t sum, unsigned length, uint32_t number)
{
    uint16_t check = checksum(sum + length + number);
    put32(header + 4, length << 16 | (check ? check : 0xffff)); /* zero would mean that there is none */
    put32(header + UDP_SIZE, number);
}

static inline unsigned write_frame(const struct hg_traffic *restrict traffic, uint8_t *restrict frame,
                                   struct turn turn, struct segment segment)
{
    uint8_t protocol = SERVICE_OF(turn.id).protocol;

    /* The address above the port. Directions are random, so they are swapped without a branch. */
    uint64_t client = CLIENT_OF(turn.id) << 16 | CLIENT_PORT_OF(turn.id);
    uint64_t server = SERVER_OF(turn.id) << 16 | SERVICE_OF(turn.id).port;
    uint64_t swap = (client ^ server) & -(uint64_t)segment.side;
    uint32_t source = (client ^ swap) >> 16, target = (server ^ swap) >> 16;
    uint32_t ports = (uint32_t)(client ^ swap) << 16 | (uint16_t)(server ^ swap);

    memcpy(frame, traffic->heads[segment.side], CACHE_LINE);
    if (traffic->transport + TCP_SIZE > CACHE_LINE)
        memcpy(frame + CACHE_LINE, traffic->heads[segment.side] + CACHE_LINE, HG_TRAFFIC_HEAD - CACHE_LINE);

    /* A UDP datagram is as long as the TCP segment would be. */
    unsigned datagram = TCP_SIZE + segment.payload, length = traffic->transport + datagram;
    if (traffic->options.wrap >= HG_WRAP_VXLAN)
        write_tunnel(traffic, frame, length, turn.id);
    write_network(traffic, frame + traffic->network, source, target, protocol, datagram, turn.step);

    uint8_t *header = frame + traffic->transport;
    uint64_t sum = (uint64_t)source + target + ports + protocol + datagram;
    sum += traffic->options.ipv6 ? 2 * IPV6_PREFIX : 0;
    put32(header, ports);
    if (protocol == IPPROTO_TCP)
        write_tcp(header, sum, turn.id, segment);
    else
        write_udp(header, sum, datagram, turn.step);
    return length < SHORTEST_FRAME ? SHORTEST_FRAME : length;
}

/* Each step runs over the whole burst, so that the CPU overlaps the long chains of arithmetic. */
void hg_traffic_make(struct hg_traffic *restrict traffic, uint8_t *const frames[], uint16_t lengths[],
                     unsigned count)
{
    struct turn turns[HG_TRAFFIC_BURST];
    struct segment segments[HG_TRAFFIC_BURST];
    for (unsigned i = 0; i < count; i++)
        turns[i] = next_turn(traffic);
    for (unsigned i = 0; i < count; i++)
        segments[i] = SERVICE_OF(turns[i].id).protocol == IPPROTO_TCP
                          ? tcp_segment(traffic, turns[i])
                          : data_segment(traffic, turns[i].id, turns[i].step);
    for (unsigned i = 0; i < count; i++)
        lengths[i] = write_frame(traffic, frames[i], turns[i], segments[i]);
}
