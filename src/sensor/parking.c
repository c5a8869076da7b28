#include "sensor/parking.h"

#include <stdlib.h>

#include "base/text.h"

/* A newcomer pushes out the oldest of its row, so a handshake outlasts some 20,000 SYNs of a flood. */
#define BAYS 65536
#define BAYS_PER_ROW 8
#define BAYS_PER_VISIT 512
#define LONGEST_WAIT_US 750000

struct bay {
    uint32_t connection;
    uint32_t since; /* microseconds; 0 while it is vacant */
};

struct frames {
    uint16_t count, used, lengths[HG_MOST_PARKED];
    uint8_t bytes[502]; /* enough for an IPv6 handshake with options, in a tunnel */
};

struct hg_parking {
    unsigned occupied, hand;
    struct bay bays[BAYS];
    struct frames frames[BAYS];
};

struct hg_parking *hg_parking_create(void)
{
    return hg_need(calloc(1, sizeof(struct hg_parking)));
}

bool hg_parking_in_use(const struct hg_parking *parking)
{
    return parking->occupied != 0;
}

static uint32_t stamp(const struct hg_sender *sender)
{
    return (uint32_t)(sender->now / HG_MICROSECOND) | 1;
}

static unsigned row_for(const struct rte_mbuf *frame)
{
    /* With the sensor mixed in, so that the groups' copies of a packet do not crowd one row. */
    return ((hg_tag_connection(frame) >> 8) + 257u * hg_tag_sensor(frame)) * BAYS_PER_ROW % BAYS;
}

/* The bay of the frame's connection, or BAYS. */
static unsigned find(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    for (unsigned row = row_for(frame), at = row; at < row + BAYS_PER_ROW; at++)
        if (parking->bays[at].connection == hg_tag_connection(frame) && parking->bays[at].since)
            return at;
    return BAYS;
}

unsigned hg_parking_count(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    unsigned at = find(parking, frame);
    return at < BAYS ? parking->frames[at].count : 0;
}

/* Counts this many of the bay's frames as lost for the reason. */
static void vacate(struct hg_sender *sender, unsigned at, unsigned lost, enum hg_group_drop reason)
{
    struct hg_parking *parking = sender->parking;
    uint64_t *dropped = sender->tallies[(uint8_t)parking->bays[at].connection].dropped;
    dropped[HG_GROUP_DROP_PARKED] -= parking->frames[at].count;
    dropped[reason] += lost;
    parking->bays[at].since = 0;
    parking->occupied--;
}

static void shed(struct hg_sender *sender, unsigned at)
{
    vacate(sender, at, sender->parking->frames[at].count, HG_GROUP_DROP_SHED);
}

/* Gives the frame's connection a vacant bay, or else the one that has been taken longest. */
static unsigned claim(struct hg_sender *sender, const struct rte_mbuf *frame)
{
    struct hg_parking *parking = sender->parking;
    struct bay *bays = parking->bays;
    uint32_t now = stamp(sender);
    unsigned row = row_for(frame), best = row;
    for (unsigned at = row + 1; at < row + BAYS_PER_ROW && bays[best].since; at++)
        if (!bays[at].since || now - bays[at].since > now - bays[best].since)
            best = at;
    if (bays[best].since)
        shed(sender, best);
    bays[best] = (struct bay){.connection = hg_tag_connection(frame), .since = now};
    parking->frames[best].count = parking->frames[best].used = 0;
    parking->occupied++;
    return best;
}

void hg_park(struct hg_sender *sender, struct rte_mbuf *frame)
{
    struct hg_parking *parking = sender->parking;
    unsigned at = find(parking, frame);
    if (at == BAYS && frame->data_len <= sizeof parking->frames[0].bytes)
        at = claim(sender, frame);
    struct frames *held = &parking->frames[at];
    if (at == BAYS || held->count == HG_MOST_PARKED || frame->data_len > sizeof held->bytes - held->used) {
        hg_sender_drop(sender, frame, HG_GROUP_DROP_SHED);
        return;
    }
    memcpy(held->bytes + held->used, hg_bytes(frame), frame->data_len);
    held->used += frame->data_len;
    held->lengths[held->count++] = frame->data_len;
    hg_sender_drop(sender, frame, HG_GROUP_DROP_PARKED);
}

unsigned hg_unpark(struct hg_sender *sender, const struct rte_mbuf *frame,
                   struct rte_mbuf *parked[HG_MOST_PARKED])
{
    unsigned at = find(sender->parking, frame), count = 0;
    if (at == BAYS)
        return 0;
    const struct frames *held = &sender->parking->frames[at];
    const uint8_t *bytes = held->bytes;
    for (unsigned i = 0; i < held->count; bytes += held->lengths[i++]) {
        parked[count] = hg_buffer_of(&sender->pools, bytes, held->lengths[i]);
        if (parked[count])
            hg_tag_like(parked[count++], frame);
    }
    vacate(sender, at, held->count - count, HG_GROUP_DROP_NO_BUFFER);
    return count;
}

void hg_parking_expire(struct hg_sender *sender)
{
    struct hg_parking *parking = sender->parking;
    for (unsigned i = 0; i < BAYS_PER_VISIT && parking->occupied; i++) {
        unsigned at = parking->hand++ % BAYS;
        if (parking->bays[at].since && stamp(sender) - parking->bays[at].since > LONGEST_WAIT_US)
            shed(sender, at);
    }
}
