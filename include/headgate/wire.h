/* What a daemon and an agent send each other. Numbers are in network order. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include <headgate/limits.h>

#define HG_WIRE_VERSION 1
#define HG_DEFAULT_MTU 1500

/* With the wrapping EtherType, the original frame follows. With the next one, a struct hg_wire_control. */
struct hg_wire_ethernet {
    uint8_t destination[6], source[6];
    uint16_t type;
} __attribute__((packed));

enum hg_wire_type { HG_WIRE_PROBE = 1, HG_WIRE_ANSWER = 2, HG_WIRE_PIECE = 3 };

struct hg_wire_control {
    struct hg_wire_ethernet ethernet;
    uint8_t version, type;
    uint16_t length; /* from the version to the end, without Ethernet's padding */
} __attribute__((packed));

struct hg_wire_prefix {
    uint8_t width, length, bytes[16];
} __attribute__((packed));

struct hg_wire_tunnel_port {
    uint8_t kind; /* an agent passes over a kind that it does not know */
    uint16_t port;
} __attribute__((packed));

/* Daemon to agent. The home prefixes follow, then the tunnel ports, then zeros up to the length under test.
 */
struct hg_wire_probe {
    struct hg_wire_control control;
    uint32_t session; /* a new value restarts the agent's count of this daemon's frames */
    uint64_t sent;    /* frames sent to this agent in the session */
    uint8_t key, inner, home_count, tunnel_port_count;
    struct hg_wire_prefix home[];
} __attribute__((packed));

enum hg_wire_state { HG_WIRE_READY = 1, HG_WIRE_NOT_READY = 2, HG_WIRE_STOPPING = 3 };

/* Agent to daemon. */
struct hg_wire_answer {
    struct hg_wire_control control;
    uint32_t session; /* these two repeat the latest probe */
    uint64_t sent;
    uint16_t probe_length; /* of the probe that this answers; 0 if none asked for it */
    uint8_t state, reserved;
    uint32_t boot;               /* changes when the agent restarts */
    uint64_t arrived;            /* frames from this daemon */
    uint64_t delivered, dropped; /* totals over the frames of all daemons */
} __attribute__((packed));

/* An agent whose boot starts with this byte appends its losses to an answer, unless they are all 0. */
#define HG_WIRE_REPORTS_LOSS 0x4c

struct hg_wire_long_answer {
    struct hg_wire_answer answer;
    uint64_t lost; /* frames that arrived, from any daemon, and that a sensor should have got but did not */
    uint64_t waiting;  /* frames in its sensors' queues, which are lost if the agent dies */
    uint64_t stranded; /* those of them whose sensor is down */
} __attribute__((packed));

/* Daemon to agent: the bytes of a frame from offset on follow. */
struct hg_wire_piece {
    struct hg_wire_control control;
    uint16_t stream; /* pieces with the same source and stream arrive in order */
    uint16_t frame;  /* counts the frames cut in this stream */
    uint16_t offset, total;
} __attribute__((packed));

static_assert(sizeof(struct hg_wire_probe) + HG_MAX_HOME_PREFIXES * sizeof(struct hg_wire_prefix) +
                      HG_MAX_TUNNEL_PORTS * sizeof(struct hg_wire_tunnel_port) <=
                  HG_DEFAULT_MTU,
              "a probe must cross an ordinary link");
