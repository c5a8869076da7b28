/*
 * Synthetic traffic: two-way conversations with right checksums and sequence numbers, between clients in
 * 10.0.0.0/10 and servers in 172.16.0.0/12. A frame is computed from its connection's number and its place
 * in it, so any number of connections takes no memory. Pure: it needs no DPDK, and no port.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <headgate/limits.h>

enum hg_mix {
    HG_MIX_UNIFORM,   /* endless connections that take turns */
    HG_MIX_REALISTIC, /* they open and close; a tenth are long and carry four fifths of the packets */
    HG_MIX_ELEPHANTS, /* three more, endless ones carry 62% of the packets; the others are short */
    HG_MIX_SYN_FLOOD, /* every packet is a SYN from a new client, to one server */
    HG_MIX_CHURN,     /* every packet is the first of a new connection, between any hosts */
    HG_MIX_COUNT
};

enum hg_wrap {
    HG_WRAP_NONE,
    HG_WRAP_VLAN,
    HG_WRAP_QINQ,
    HG_WRAP_VXLAN,
    HG_WRAP_GRE,
    HG_WRAP_GTPU,
    HG_WRAP_COUNT
};

extern const char *const hg_mix_names[HG_MIX_COUNT];
extern const char *const hg_wrap_names[HG_WRAP_COUNT];

/* Sizes count the frame check sequence, as in RFC 2544; the frames in memory lack it. */
#define HG_FCS_SIZE 4
#define HG_TRAFFIC_IMIX 0
#define HG_TRAFFIC_MIN_SIZE 64
#define HG_TRAFFIC_MAX_SIZE (HG_MAX_FRAME + HG_FCS_SIZE)

/* No header or other byte that differs from zero lies beyond this. */
#define HG_TRAFFIC_HEAD 128
#define HG_TRAFFIC_BURST 32

struct hg_traffic_options {
    enum hg_mix mix;
    enum hg_wrap wrap; /* a tunnel runs over IPv4, between 192.168.0.1 and 192.168.0.2 */
    bool ipv6;         /* fd00::/96 before the same addresses */
    unsigned size;     /* of frames with data, or as much more as their headers need; or HG_TRAFFIC_IMIX */
    uint32_t flows;    /* connections alive at any time, at least 1 */
    uint64_t seed;
};

#define HG_TRAFFIC_SIZES 12
#define HG_TRAFFIC_TURNS 50

/* Connections of one kind. Each slot holds one after another, and sends one packet a round. */
struct hg_lane {
    uint64_t seed, round, slots, cursor;
    uint8_t least_octave, octaves; /* of a connection's length; no octaves means endless */
};

/* One thread's at a time. */
struct hg_traffic {
    uint8_t heads[2][HG_TRAFFIC_HEAD]; /* the constant bytes, towards the server and back */
    struct hg_traffic_options options;
    uint8_t network, transport;             /* where these headers start */
    uint32_t outer_sum;                     /* of the constant words of a tunnel's IP header */
    uint32_t offsets[HG_TRAFFIC_SIZES + 1]; /* a TCP stream's bytes before each segment of a cycle */
    uint8_t turn, turns[HG_TRAFFIC_TURNS];  /* which lane sends */
    struct hg_lane lanes[2];
};

/* Prepares a generator. The same options always give the same frames. */
void hg_traffic_init(struct hg_traffic *traffic, const struct hg_traffic_options *options);

/*
 * Makes the next frames, at most HG_TRAFFIC_BURST. It writes up to HG_TRAFFIC_HEAD bytes of each, however
 * short it is. The checksums count on the rest being zero, as it stays in a zeroed buffer that is reused.
 */
void hg_traffic_make(struct hg_traffic *traffic, uint8_t *const frames[], uint16_t lengths[], unsigned count);
