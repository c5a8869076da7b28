/*
 * The queues that a reload's new and resized feeds will need. Making one takes about a second for each
 * gigabyte, which the control thread cannot spare, so the reload's thread makes them beforehand.
 */
#pragma once

#include "config/config.h"
#include "queue/feed_queue.h"

struct hg_feed_reserve {
    unsigned count;
    struct hg_feed_queue *queues[HG_MAX_SENSORS];
};

/* Adds a queue for each feed that next has and running lacks in that size. Returns 0 or -1. */
int hg_feed_reserve_fill(struct hg_feed_reserve *reserve, const struct hg_config *running,
                         const struct hg_config *next, struct hg_error *error);

/* Takes out a queue of this size. Returns NULL if there is none. */
struct hg_feed_queue *hg_feed_reserve_take(struct hg_feed_reserve *reserve, uint32_t size);

/* Frees the queues that were not taken. */
void hg_feed_reserve_clear(struct hg_feed_reserve *reserve);
