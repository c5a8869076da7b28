#include "queue/parking.h"

#include "base/memory.h"
#include "base/ways.h"
#include "buffer/arrival.h"

/* A new connection evicts the oldest in its bucket, so a handshake outlasts some 80,000 SYNs of a flood. */
#define BUCKETS 32768
#define BUCKETS_PER_SWEEP 256

/*
 * A client sends its SYN again after a second. An answered SYN or a first packet with data may never come
 * again, so those wait for as long as a resolver does.
 */
#define LONE_SYN_WAIT_US 750000
#define OPENING_WAIT_US 5000000

/* The copies are written one after another, whatever their size, and the newest overwrite the oldest. */
#define LOG_SIZE (32u << 20)
#define LOG_PREFETCH_DISTANCE 2048

/* A slot's state is the time of its last frame in microseconds, with these in place of the lowest bits. */
enum {
    FRAME_COUNT = 3,
    BEYOND_SYNS = 4, /* one of the frames is no SYN */
    NOT_TIME = FRAME_COUNT | BEYOND_SYNS,
};

static_assert(HG_MOST_PARKED <= FRAME_COUNT, "a state can count the frames");

/* Each way is the slot of one connection. A flood reads only the first cache line, and writes the second. */
struct bucket {
    uint32_t names[HG_WAYS]; /* 0 while the slot is vacant */
    uint32_t states[HG_WAYS];
    uint64_t positions[HG_MOST_PARKED][HG_WAYS]; /* how much had been written to the log before each frame */
};

struct copy {
    struct hg_stamp stamp; /* all zero for a frame that had none */
    uint32_t length;
    uint8_t bytes[];
};

struct hg_parking {
    unsigned occupied, sweep_cursor;
    uint64_t written;
    struct bucket buckets[BUCKETS] __rte_cache_aligned;
    /* A copy that starts near the end runs on past it. */
    _Alignas(struct copy) uint8_t log[LOG_SIZE + sizeof(struct copy) + UINT16_MAX];
};

struct hg_parking *hg_parking_create(void)
{
    return hg_need(hg_zeroed_table(sizeof(struct hg_parking)));
}

void hg_parking_free(struct hg_parking *parking)
{
    hg_release_zeroed(parking, sizeof *parking);
}

bool hg_parking_in_use(const struct hg_parking *parking)
{
    return parking->occupied != 0;
}

static uint32_t now_us(const struct hg_tx *tx)
{
    return (uint32_t)(tx->now / HG_MICROSECOND) & ~(uint32_t)NOT_TIME;
}

static uint32_t waited_us(uint32_t state, uint32_t now)
{
    return now - (state & ~(uint32_t)NOT_TIME);
}

static bool is_lone_syn(uint32_t state)
{
    return (state & NOT_TIME) == 1;
}

static unsigned bucket_index(const struct rte_mbuf *frame)
{
    /* The sensor is mixed in, so that the groups' copies of a packet do not crowd one bucket. */
    return ((uint32_t)hg_tag_signature(frame) + 257u * hg_tag_sensor(frame)) % BUCKETS;
}

/* Tells the connections in a bucket apart. It is never 0, and the sensor is its low byte. */
static uint32_t name_of(const struct rte_mbuf *frame)
{
    return 1u << 31 | (uint32_t)(hg_tag_signature(frame) / BUCKETS) << 8 | hg_tag_sensor(frame);
}

void hg_parking_prefetch(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    const struct bucket *bucket = &parking->buckets[bucket_index(frame)];
    rte_prefetch0(bucket->names);
    rte_prefetch0(bucket->positions[0]);
}

enum hg_parked hg_parking_state(const struct hg_parking *parking, const struct rte_mbuf *frame)
{
    const struct bucket *bucket = &parking->buckets[bucket_index(frame)];
    unsigned way = hg_way_holding(bucket->names, name_of(frame));
    if (way == HG_WAYS)
        return HG_NOTHING_PARKED;
    return is_lone_syn(bucket->states[way]) ? HG_SYN_PARKED : HG_OPENING_PARKED;
}

/* Frees the slot. Its frames no longer count as parked, and lost of them are counted under the reason. */
static void free_slot(struct hg_tx *tx, struct bucket *bucket, unsigned way, unsigned lost,
                      enum hg_group_drop reason)
{
    uint64_t *dropped = tx->sensor_stats[(uint8_t)bucket->names[way]].dropped;
    dropped[HG_GROUP_DROP_PARKED] -= bucket->states[way] & FRAME_COUNT;
    dropped[reason] += lost;
    bucket->names[way] = 0;
    tx->parking->occupied--;
}

static struct copy *copy_at(struct hg_parking *parking, uint64_t position)
{
    return (struct copy *)&parking->log[position % LOG_SIZE];
}

static __rte_noinline void record_shed(struct hg_tx *tx, const struct bucket *bucket, unsigned way,
                                       bool has_budget)
{
    struct hg_parking *parking = tx->parking;
    struct hg_frame_view views[HG_MOST_PARKED];
    unsigned count = 0;
    for (unsigned i = 0; i < (bucket->states[way] & FRAME_COUNT); i++) {
        const struct copy *copy = copy_at(parking, bucket->positions[i][way]);
        if (parking->written - bucket->positions[i][way] <= LOG_SIZE)
            views[count++] =
                (struct hg_frame_view){copy->bytes, copy->length, copy->stamp.seconds ? &copy->stamp : NULL};
    }
    hg_record_parked_drop(tx->recorder, views, count, (uint8_t)bucket->names[way], has_budget, tx->now);
}

static inline void shed_slot(struct hg_tx *tx, struct bucket *bucket, unsigned way)
{
    /* The copies have long left the cache, so in a flood most are not looked at. */
    bool has_budget = tx->recorder && hg_spend_budget(tx->recorder, HG_BUDGET_OPENING, tx->now);
    if (has_budget || hg_is_capturing(tx->recorder))
        record_shed(tx, bucket, way, has_budget);
    free_slot(tx, bucket, way, bucket->states[way] & FRAME_COUNT, HG_GROUP_DROP_SHED);
}

/* Returns a vacant slot, for which it may shed the oldest. */
static unsigned make_room(struct hg_tx *tx, struct bucket *bucket, uint32_t now)
{
    unsigned way = hg_way_holding(bucket->names, 0);
    if (way < HG_WAYS)
        return way;
    uint32_t waits[HG_WAYS];
    for (way = 0; way < HG_WAYS; way++)
        waits[way] = waited_us(bucket->states[way], now);
    way = hg_way_of_highest(waits);
    shed_slot(tx, bucket, way);
    return way;
}

/* Returns the copy's position. */
static uint64_t append_copy(struct hg_parking *parking, const struct rte_mbuf *frame)
{
    uint64_t position = parking->written;
    struct copy *copy = copy_at(parking, position);
    rte_prefetch0(copy_at(parking, position + LOG_PREFETCH_DISTANCE));
    copy->stamp = hg_is_stamped(frame) ? *hg_stamp_of(frame) : (struct hg_stamp){0};
    copy->length = frame->data_len;
    memcpy(copy->bytes, rte_pktmbuf_mtod(frame, const void *), frame->data_len);
    parking->written += RTE_ALIGN_CEIL(sizeof *copy + frame->data_len, _Alignof(struct copy));
    return position;
}

void hg_park(struct hg_tx *tx, const struct rte_mbuf *frame)
{
    struct hg_parking *parking = tx->parking;
    struct bucket *bucket = &parking->buckets[bucket_index(frame)];
    uint32_t name = name_of(frame), now = now_us(tx), held = 0;
    unsigned way = hg_way_holding(bucket->names, name);
    if (way < HG_WAYS) {
        held = bucket->states[way] & NOT_TIME;
    } else {
        way = make_room(tx, bucket, now);
        bucket->names[way] = name;
        parking->occupied++;
    }
    if ((held & FRAME_COUNT) == HG_MOST_PARKED) {
        hg_tx_count_drop(tx, frame, HG_GROUP_DROP_SHED);
        return;
    }
    bucket->positions[held & FRAME_COUNT][way] = append_copy(parking, frame);
    bucket->states[way] = now | (held + 1) | (hg_tag_age(frame) ? BEYOND_SYNS : 0);
    hg_tx_count_drop(tx, frame, HG_GROUP_DROP_PARKED);
}

unsigned hg_unpark(struct hg_tx *tx, const struct rte_mbuf *frame, struct rte_mbuf *parked[HG_MOST_PARKED])
{
    struct hg_parking *parking = tx->parking;
    struct bucket *bucket = &parking->buckets[bucket_index(frame)];
    unsigned way = hg_way_holding(bucket->names, name_of(frame));
    if (way == HG_WAYS)
        return 0;
    if (parking->written - bucket->positions[0][way] > LOG_SIZE) {
        shed_slot(tx, bucket, way);
        return 0;
    }
    unsigned held = bucket->states[way] & FRAME_COUNT, count = 0;
    for (unsigned i = 0; i < held; i++) {
        const struct copy *copy = copy_at(parking, bucket->positions[i][way]);
        parked[count] = hg_buffer_of(&tx->pools, copy->bytes, copy->length);
        if (parked[count] && copy->stamp.seconds)
            hg_stamp(parked[count], copy->stamp);
        if (parked[count])
            hg_tag_like(parked[count++], frame);
    }
    free_slot(tx, bucket, way, held - count, HG_GROUP_DROP_NO_BUFFER);
    return count;
}

void hg_parking_expire(struct hg_tx *tx)
{
    struct hg_parking *parking = tx->parking;
    const uint32_t now = now_us(tx);
    for (unsigned i = 0; i < BUCKETS_PER_SWEEP && parking->occupied; i++) {
        struct bucket *bucket = &parking->buckets[parking->sweep_cursor++ % BUCKETS];
        for (unsigned way = 0; way < HG_WAYS; way++) {
            uint32_t state = bucket->states[way], waited = bucket->names[way] ? waited_us(state, now) : 0;
            if (waited > LONE_SYN_WAIT_US && (waited > OPENING_WAIT_US || is_lone_syn(state)))
                shed_slot(tx, bucket, way);
        }
    }
}
