/*
 * Writes to the sensors that have a ring or a feed. In a pipeline each has one TX lcore. In parallel mode
 * every lcore writes to all of them under a lock, so that no frame has to change lcores for it. Taking a lock
 * costs cache misses, so a busy lcore first gathers some bursts for each sensor. Only the lcore itself may
 * call these.
 */
#pragma once

#include <rte_spinlock.h>

#include "datapath/snapshot.h"

struct hg_slot_lock {
    rte_spinlock_t lock;
} __rte_cache_aligned;

/* The most frames that an lcore gathers for one sensor, and for all together, each beside one more burst. */
#define HG_MOST_GATHERED_EACH 256u
#define HG_MOST_GATHERED 2048

struct hg_gathered {
    struct hg_slot_lock *locks; /* by slot; NULL if no other lcore writes to this one's sensors */
    unsigned total;
    uint16_t counts[HG_MAX_SENSORS];
    struct rte_mbuf *frames[HG_MAX_SENSORS][HG_MOST_GATHERED_EACH + HG_BURST];
};

struct hg_lcore;

/* Takes up to a burst of frames for the sensor in this slot. */
void hg_send_to_slot(struct hg_lcore *lcore, unsigned slot, struct rte_mbuf *frames[], unsigned count);

/* Publishes what waits for this lcore's rings and feeds. With reclaim, it also frees what has been read. */
void hg_service_sensor_rings(struct hg_lcore *lcore, bool reclaim);
