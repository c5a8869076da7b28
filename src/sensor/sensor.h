/* The kinds of sensor, behind one interface. Each is fed through a ring, a feed's queue or a port. */
#pragma once

#include "queue/feed_queue.h"
#include "sensor/capture_files.h"
#include "sensor/io_thread.h"
#include "sensor/sensor_config.h"
#include "sensor/stall.h"

#define HG_NO_READER "nothing reads it"

/* What a kind's fault function remembers between its calls. It is all zero for a new sensor. */
struct hg_sensor_watch {
    struct hg_stall stall;
    uint64_t lost; /* frames that count as delivered, but that no reader will ever get */

    uint64_t reader_seen_at; /* when a ring last had a known reader */
    bool has_unknown_reader;
    uint64_t reader_due_by; /* until when a resized feed waits for its reader to come over */
    uint64_t failed_at;     /* when an I/O thread's write last failed */
    unsigned misses_left;   /* checks that may find no listener on a tap before it is down */
    uint64_t unheard;       /* frames written during those checks */
};

struct hg_sensor {
    struct hg_sensor_config config;
    uint8_t slot; /* its number in tags and connection tables */
    int socket;
    bool may_open_later; /* a refusal would keep other sensors from starting; set before each call of open */

    /* These are for a sensor that is fed out of a port. A suricata: sensor keeps its ring port in port. */
    uint16_t port, ethertype;
    uint8_t port_mac[6];

    /* These are for a sensor that is fed through a ring. The ring stays with the slot after it is closed. */
    struct hg_shared_ring *ring;
    uint64_t reclaimed_counted;    /* how many of the ring's reclaimed buffers are counted as lost */
    struct hg_io_thread io_thread; /* the thread that reads it, if no other process does */
    bool has_reader;    /* a secondary process may be reading the ring; set before each call of fault */
    unsigned interface; /* a tap's index */
    struct hg_capture_files files;

    struct hg_sensor_watch watch;

    struct hg_feed_queue *feed; /* a feed has this instead of a ring, until it is closed */
};

struct hg_sensor_ops {
    /* Makes the ring and what is behind it. Returns 0 or -1. NULL for a sensor behind a port. */
    int (*open)(struct hg_sensor *sensor, struct hg_error *error);

    /* If not NULL, removes what open left behind for a sensor that was never used after all. */
    void (*undo)(const struct hg_sensor *sensor);

    /* If not NULL, is called whenever a start or a reload has put the sensor's config into effect. */
    void (*configure)(struct hg_sensor *sensor);

    /*
     * Returns why the sensor does not work or is not read, or NULL. It is called every few milliseconds,
     * first right after open, and must not block. NULL for a sensor behind a port.
     */
    const char *(*fault)(struct hg_sensor *sensor, uint64_t now);

    hg_encap_fn *encapsulate; /* for a sensor behind a port */

    bool shared;        /* another process reads the ring */
    bool needs_arrival; /* it gets each frame's time and original length */
};

extern const struct hg_sensor_ops hg_agent_ops, hg_ring_ops, hg_suricata_ops, hg_tap_ops, hg_vxlan_ops,
    hg_port_ops, hg_pcap_ops, hg_feed_ops;

/* Returns the operations of a kind. TX lcores call encapsulate, and the control thread the others. */
const struct hg_sensor_ops *hg_sensor_ops(enum hg_sensor_kind kind);

/* The fault function of a ring that a secondary process reads. */
const char *hg_ring_fault(struct hg_sensor *sensor, uint64_t now);

/* Whether this kind is fed through a ring, rather than through a feed's queue or a port. Any thread. */
static inline bool hg_sensor_has_ring(enum hg_sensor_kind kind)
{
    return hg_sensor_ops(kind)->open != NULL && kind != HG_SENSOR_FEED;
}

/* Returns, for a snapshot, how to encapsulate the sensor's frames. mtu is that of the path to it. */
struct hg_encap hg_sensor_encap(const struct hg_sensor *sensor, unsigned mtu);
