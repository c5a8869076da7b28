#include "queue/parking.h"

#include <stdlib.h>

#include "base/text.h"
#include "buffer/arrival.h"

/* A new connection evicts the oldest in its bucket, so a handshake outlasts some 20,000 SYNs of a flood. */
#define SLOTS 65536
#define SLOTS_PER_BUCKET 8
#define SLOTS_PER_SWEEP 512
#define LONGEST_WAIT_US 750000

struct slot {
    uint32_t connection;
    uint32_t since; /* microseconds; 0 while it is vacant */
};

struct frames {
    uint16_t count, used, lengths[HG_MOST_PARKED];
    struct hg_stamp stamps[HG_MOST_PARKED]; /* all zero for a frame that had none */
    uint8_t bytes[502];                     /* enough for an IPv6 handshake with options, in a tunnel */
};

struct hg_parking {
    unsigned occupied, sweep_cursor;
    struct slot slots[SLOTS];
    struct frames frames[SLOTS];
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

unsigned hg_parking_count(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    unsigned at = find_slot(parking, frame);
    return at < SLOTS ? parking->frames[at].count : 0;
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

static void shed_slot(struct hg_tx *tx, unsigned at)
{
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
    parking->frames[best].count = parking->frames[best].used = 0;
    parking->occupied++;
    return best;
}

void hg_park(struct hg_tx *tx, struct rte_mbuf *frame)
{
    struct hg_parking *parking = tx->parking;
    unsigned at = find_slot(parking, frame);
    if (at == SLOTS && frame->data_len <= sizeof parking->frames[0].bytes)
        at = claim_slot(tx, frame);
    struct frames *held = &parking->frames[at];
    if (at == SLOTS || held->count == HG_MOST_PARKED || frame->data_len > sizeof held->bytes - held->used) {
        hg_tx_drop(tx, frame, HG_GROUP_DROP_SHED);
        return;
    }
    memcpy(held->bytes + held->used, hg_bytes(frame), frame->data_len);
    held->used += frame->data_len;
    held->stamps[held->count] = hg_is_stamped(frame) ? *hg_stamp_of(frame) : (struct hg_stamp){0};
    held->lengths[held->count++] = frame->data_len;
    hg_tx_drop(tx, frame, HG_GROUP_DROP_PARKED);
}

unsigned hg_unpark(struct hg_tx *tx, const struct rte_mbuf *frame, struct rte_mbuf *parked[HG_MOST_PARKED])
{
    unsigned at = find_slot(tx->parking, frame), count = 0;
    if (at == SLOTS)
        return 0;
    const struct frames *held = &tx->parking->frames[at];
    const uint8_t *bytes = held->bytes;
    for (unsigned i = 0; i < held->count; bytes += held->lengths[i++]) {
        parked[count] = hg_buffer_of(&tx->pools, bytes, held->lengths[i]);
        if (parked[count] && held->stamps[i].seconds)
            hg_stamp(parked[count], held->stamps[i]);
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
        if (parking->slots[at].since && now_us(tx) - parking->slots[at].since > LONGEST_WAIT_US)
            shed_slot(tx, at);
    }
}
