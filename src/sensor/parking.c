#include "sensor/parking.h"

#include <stdlib.h>

#include "base/text.h"

#define BAYS 65536
#define BAYS_PER_VISIT 512
#define LONGEST_WAIT (750 * HG_MILLISECOND)

struct bay {
    uint32_t connection;
    uint8_t count, lengths[HG_MOST_PARKED];
    uint64_t since;
};

struct hg_parking {
    unsigned occupied, hand;
    struct bay bays[BAYS];
    uint8_t bytes[BAYS][256];
};

struct hg_parking *hg_parking_create(void)
{
    return hg_need(calloc(1, sizeof(struct hg_parking)));
}

bool hg_parking_in_use(const struct hg_parking *parking)
{
    return parking->occupied != 0;
}

static unsigned bay_for(const struct rte_mbuf *frame)
{
    /* With the sensor mixed in, so that two groups' copies of a packet do not push each other out. */
    return ((hg_tag_connection(frame) >> 8) + 257u * hg_tag_sensor(frame)) % BAYS;
}

bool hg_parking_holds(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    const struct bay *bay = &parking->bays[bay_for(frame)];
    return bay->count && bay->connection == hg_tag_connection(frame);
}

/* Returns the sensor's drops, for the caller to say where the frames went. */
static uint64_t *vacate(struct hg_sender *sender, struct bay *bay)
{
    uint64_t *dropped = sender->tallies[(uint8_t)bay->connection].dropped;
    dropped[HG_GROUP_DROP_PARKED] -= bay->count;
    bay->count = 0;
    sender->parking->occupied--;
    return dropped;
}

static void shed(struct hg_sender *sender, struct bay *bay)
{
    unsigned count = bay->count;
    vacate(sender, bay)[HG_GROUP_DROP_SHED] += count;
}

void hg_park(struct hg_sender *sender, struct rte_mbuf *frame)
{
    struct hg_parking *parking = sender->parking;
    unsigned index = bay_for(frame), used = 0;
    struct bay *bay = &parking->bays[index];
    bool joins = hg_parking_holds(parking, frame);
    for (unsigned i = 0; joins && i < bay->count; i++)
        used += bay->lengths[i];
    if (used + frame->data_len >= sizeof parking->bytes[0] || (joins && bay->count == HG_MOST_PARKED)) {
        hg_sender_drop(sender, frame, HG_GROUP_DROP_SHED);
        return;
    }

    if (!joins) {
        if (bay->count)
            shed(sender, bay);
        *bay = (struct bay){.connection = hg_tag_connection(frame), .since = sender->now};
        parking->occupied++;
    }
    memcpy(parking->bytes[index] + used, hg_bytes(frame), frame->data_len);
    bay->lengths[bay->count++] = (uint8_t)frame->data_len;
    hg_sender_drop(sender, frame, HG_GROUP_DROP_PARKED);
}

unsigned hg_unpark(struct hg_sender *sender, const struct rte_mbuf *frame,
                   struct rte_mbuf *parked[HG_MOST_PARKED])
{
    if (!hg_parking_holds(sender->parking, frame))
        return 0;
    struct bay *bay = &sender->parking->bays[bay_for(frame)];
    const uint8_t *bytes = sender->parking->bytes[bay_for(frame)];
    unsigned waiting = bay->count, count = 0;
    for (unsigned i = 0; i < waiting; bytes += bay->lengths[i++]) {
        parked[count] = hg_buffer_of(&sender->pools, bytes, bay->lengths[i]);
        if (parked[count])
            hg_tag_like(parked[count++], frame);
    }
    vacate(sender, bay)[HG_GROUP_DROP_NO_BUFFER] += waiting - count;
    return count;
}

void hg_parking_expire(struct hg_sender *sender)
{
    struct hg_parking *parking = sender->parking;
    for (unsigned i = 0; i < BAYS_PER_VISIT && parking->occupied; i++) {
        struct bay *bay = &parking->bays[parking->hand++ % BAYS];
        if (bay->count && sender->now - bay->since > LONGEST_WAIT)
            shed(sender, bay);
    }
}
