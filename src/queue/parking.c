#include "queue/parking.h"

#include <stdlib.h>

#include "base/text.h"
#include "buffer/arrival.h"

/* A new connection evicts the oldest in its bucket, so a handshake outlasts some 80,000 SYNs of a flood. */
#define SLOTS 262144
#define SLOTS_PER_BUCKET 8
#define SLOTS_PER_SWEEP 2048

/*
 * A client sends its SYN again after a second. An answered SYN or a first packet with data may never come
 * again, so those wait for as long as a resolver does.
 */
#define LONE_SYN_WAIT_US 750000
#define OPENING_WAIT_US 5000000

/* The copies are written one after another, whatever their size, and the newest overwrite the oldest. */
#define LOG_SIZE (32u << 20)

struct slot {
    uint32_t connection;
    uint32_t since; /* microseconds; 0 while it is vacant */
};

struct frames {
    uint64_t positions[HG_MOST_PARKED]; /* how much had been written to the log before each */
    unsigned count;
    bool beyond_syns; /* one of them is no SYN */
};

struct copy {
    struct hg_stamp stamp; /* all zero for a frame that had none */
    uint32_t length;
    uint8_t bytes[];
};

struct hg_parking {
    unsigned occupied, sweep_cursor;
    uint64_t written;
    struct slot slots[SLOTS];
    struct frames frames[SLOTS];
    /* A copy that starts near the end runs on past it. */
    _Alignas(struct copy) uint8_t log[LOG_SIZE + sizeof(struct copy) + UINT16_MAX];
};

struct hg_parking *hg_parking_create(void)
{
    return hg_need(calloc(1, sizeof(struct hg_parking)));
}

bool hg_parking_in_use(const struct hg_parking *parking)
{
    return parking->occupied != 0;
}

static uint32_t now_us(const struct hg_tx *tx)
{
    return (uint32_t)(tx->now / HG_MICROSECOND) | 1;
}

static unsigned bucket_of(const struct rte_mbuf *frame)
{
    /* The sensor is mixed in, so that the groups' copies of a packet do not crowd one bucket. */
    return ((hg_tag_connection(frame) >> 8) + 257u * hg_tag_sensor(frame)) * SLOTS_PER_BUCKET % SLOTS;
}

/* Returns the slot of the frame's connection, or SLOTS if it has none. */
static unsigned find_slot(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    for (unsigned bucket = bucket_of(frame), at = bucket; at < bucket + SLOTS_PER_BUCKET; at++)
        if (parking->slots[at].connection == hg_tag_connection(frame) && parking->slots[at].since)
            return at;
    return SLOTS;
}

static bool is_lone_syn(const struct frames *held)
{
    return held->count == 1 && !held->beyond_syns;
}

enum hg_parked hg_parking_state(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    unsigned at = find_slot(parking, frame);
    if (at == SLOTS)
        return HG_NOTHING_PARKED;
    return is_lone_syn(&parking->frames[at]) ? HG_SYN_PARKED : HG_OPENING_PARKED;
}

/* Frees the slot. Its frames no longer count as parked, and lost of them are counted under the reason. */
static void free_slot(struct hg_tx *tx, unsigned at, unsigned lost, enum hg_group_drop reason)
{
    struct hg_parking *parking = tx->parking;
    uint64_t *dropped = tx->sensor_stats[(uint8_t)parking->slots[at].connection].dropped;
    dropped[HG_GROUP_DROP_PARKED] -= parking->frames[at].count;
    dropped[reason] += lost;
    parking->slots[at].since = 0;
    parking->occupied--;
}

static struct copy *copy_at(struct hg_parking *parking, uint64_t position)
{
    return (struct copy *)&parking->log[position % LOG_SIZE];
}

/* The copies have long left the cache, so in a flood most are not looked at. */
static void record_shed(struct hg_tx *tx, unsigned at)
{
    struct hg_parking *parking = tx->parking;
    bool has_budget = hg_spend_budget(tx->recorder, HG_BUDGET_OPENING, tx->now);
    if (!has_budget && !hg_is_capturing(tx->recorder))
        return;
    const struct frames *held = &parking->frames[at];
    struct hg_frame_view views[HG_MOST_PARKED];
    unsigned count = 0;
    for (unsigned i = 0; i < held->count; i++) {
        const struct copy *copy = copy_at(parking, held->positions[i]);
        if (parking->written - held->positions[i] <= LOG_SIZE)
            views[count++] = (struct hg_frame_view){copy->bytes, copy->length,
                                                    copy->stamp.seconds ? &copy->stamp : NULL, NULL};
    }
    hg_record_parked_drop(tx->recorder, views, count, parking->slots[at].connection, has_budget, tx->now);
}

static void shed_slot(struct hg_tx *tx, unsigned at)
{
    if (tx->recorder)
        record_shed(tx, at);
    free_slot(tx, at, tx->parking->frames[at].count, HG_GROUP_DROP_SHED);
}

/* Gives the frame's connection a free slot, or else the oldest slot in its bucket. */
static unsigned claim_slot(struct hg_tx *tx, const struct rte_mbuf *frame)
{
    struct hg_parking *parking = tx->parking;
    struct slot *slots = parking->slots;
    uint32_t now = now_us(tx);
    unsigned bucket = bucket_of(frame), best = bucket;
    for (unsigned at = bucket + 1; at < bucket + SLOTS_PER_BUCKET && slots[best].since; at++)
        if (!slots[at].since || now - slots[at].since > now - slots[best].since)
            best = at;
    if (slots[best].since)
        shed_slot(tx, best);
    slots[best] = (struct slot){.connection = hg_tag_connection(frame), .since = now};
    parking->frames[best] = (struct frames){0};
    parking->occupied++;
    return best;
}

void hg_park(struct hg_tx *tx, struct rte_mbuf *frame)
{
    struct hg_parking *parking = tx->parking;
    unsigned at = find_slot(parking, frame);
    if (at == SLOTS)
        at = claim_slot(tx, frame);
    struct frames *held = &parking->frames[at];
    if (held->count == HG_MOST_PARKED) {
        hg_tx_drop(tx, frame, HG_GROUP_DROP_SHED);
        return;
    }
    struct copy *copy = copy_at(parking, parking->written);
    copy->stamp = hg_is_stamped(frame) ? *hg_stamp_of(frame) : (struct hg_stamp){0};
    copy->length = frame->data_len;
    memcpy(copy->bytes, hg_bytes(frame), frame->data_len);
    held->beyond_syns |= hg_tag_age(frame) > 0;
    held->positions[held->count++] = parking->written;
    parking->written += RTE_ALIGN_CEIL(sizeof *copy + frame->data_len, _Alignof(struct copy));
    parking->slots[at].since = now_us(tx);
    hg_tx_drop(tx, frame, HG_GROUP_DROP_PARKED);
}

unsigned hg_unpark(struct hg_tx *tx, const struct rte_mbuf *frame, struct rte_mbuf *parked[HG_MOST_PARKED])
{
    struct hg_parking *parking = tx->parking;
    unsigned at = find_slot(parking, frame), count = 0;
    if (at == SLOTS)
        return 0;
    const struct frames *held = &parking->frames[at];
    if (parking->written - held->positions[0] > LOG_SIZE) {
        shed_slot(tx, at);
        return 0;
    }
    for (unsigned i = 0; i < held->count; i++) {
        const struct copy *copy = copy_at(parking, held->positions[i]);
        parked[count] = hg_buffer_of(&tx->pools, copy->bytes, copy->length);
        if (parked[count] && copy->stamp.seconds)
            hg_stamp(parked[count], copy->stamp);
        if (parked[count])
            hg_tag_like(parked[count++], frame);
    }
    free_slot(tx, at, held->count - count, HG_GROUP_DROP_NO_BUFFER);
    return count;
}

void hg_parking_expire(struct hg_tx *tx)
{
    struct hg_parking *parking = tx->parking;
    for (unsigned i = 0; i < SLOTS_PER_SWEEP && parking->occupied; i++) {
        unsigned at = parking->sweep_cursor++ % SLOTS;
        uint32_t waited = parking->slots[at].since ? now_us(tx) - parking->slots[at].since : 0;
        if (waited > LONE_SYN_WAIT_US && (waited > OPENING_WAIT_US || is_lone_syn(&parking->frames[at])))
            shed_slot(tx, at);
    }
}
