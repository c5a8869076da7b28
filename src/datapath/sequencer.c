/*
 * The table remembers how far each direction of a recent connection has come. Forgetting a connection does no
 * harm: its next segment waits until the other direction shows where it stands.
 *
 * Only one direction of a connection ever waits. Each is read in order, so once both have a frame here,
 * nothing unread can be due before both of them.
 */
#include "datapath/sequencer.h"

#include "base/memory.h"
#include "base/vectors.h"
#include "datapath/segments.h"

/* The table starts small, so that few connections take few cache lines and pages. */
#define FEWEST_BUCKETS 1024u
#define MOST_BUCKETS 65536u
#define CACHED_BUCKETS 8192u
#define WAYS 4u

/* Waiting frames lie in a ring in the order of their arrival, and those that leave early leave gaps. */
#define PLACES (4u * HG_MOST_WAITING)

/* Beyond this, connections that are met in mid-stream pass unordered, to leave room for the known ones. */
#define CROWDED (3u * HG_MOST_WAITING / 4)

/* Pointers are copied this many at a time, because a branch on their number would often be mispredicted. */
#define COPY_STEP 16u

/* A SYN may carry data that the SYN-ACK does not acknowledge. */
#define MOST_SYN_DATA UINT16_MAX

/* The low bits of a tag, all clear for an established connection in order. Shift the first three by the side.
 */
enum state {
    UNSEEN = 1 << 0,       /* nothing is known of this direction */
    SENT_SYN = 1 << 2,     /* and nothing since */
    SENT_SYN_ACK = 1 << 4, /* and the handshake's last ACK has not passed */
    HAS_WAITING = 1 << 6,
    STATE_BITS = (1 << 7) - 1,
};

/* What a segment must wait for. Of two that face each other, the one with the lower value goes first. */
enum obstacle { NOTHING, HANDSHAKE_ACK, SYN, ACKNOWLEDGED_DATA };

/* A word for each way of a bucket. Sums wrap only in the unsigned type. */
typedef uint32_t way_words __attribute__((vector_size(4 * WAYS)));
typedef int32_t way_ints __attribute__((vector_size(4 * WAYS)));

struct bucket {
    uint32_t tags[WAYS];    /* 0 if vacant */
    uint32_t next[2][WAYS]; /* the sequence number that each direction has reached */
    uint16_t last[WAYS];    /* the place of the newest waiting frame, which links to the oldest */
    uint16_t homes[WAYS];   /* the bucket that it would have in the largest table */
} __rte_cache_aligned;

struct connection {
    struct bucket *bucket;
    unsigned way;
};

struct waiting {
    struct rte_mbuf *frame; /* NULL once it has left */
    uint64_t since;
    struct hg_segment segment;
    uint32_t connection; /* its bucket's number times WAYS, plus its way */
    uint16_t later;      /* the place of the next frame of its connection */
};

struct hg_sequencer {
    struct bucket buckets[MOST_BUCKETS];
    struct hg_secret secret;
    struct hg_order_stats *stats;
    unsigned bucket_mask, victim;
    unsigned oldest, newest_end, load; /* of the waiting frames; the first two count on past PLACES */
    unsigned ready_first, ready_end;
    struct rte_mbuf *ready[HG_MOST_WAITING + 3 * HG_BURST]; /* the last burst is for copies that go too far */
    struct waiting places[PLACES];
};

struct hg_sequencer *hg_sequencer_create(const struct hg_secret *secret, struct hg_order_stats *stats)
{
    struct hg_sequencer *sequencer = hg_need(hg_zeroed_table(sizeof *sequencer));
    sequencer->secret = *secret;
    sequencer->stats = stats;
    sequencer->bucket_mask = FEWEST_BUCKETS - 1;
    return sequencer;
}

void hg_sequencer_destroy(struct hg_sequencer *sequencer)
{
    if (sequencer)
        hg_release_zeroed(sequencer, sizeof *sequencer);
}

#define TAG_OF(word) (((word) & ~(uint32_t)STATE_BITS) | (STATE_BITS + 1))

static inline uint32_t tag_of(uint64_t hash)
{
    return TAG_OF((uint32_t)hash);
}

static inline uint16_t home_of(uint64_t hash)
{
    return (uint16_t)(hash >> 32);
}

static inline struct bucket *bucket_of(struct hg_sequencer *sequencer, uint64_t hash)
{
    return &sequencer->buckets[home_of(hash) & sequencer->bucket_mask];
}

/* A bit for each way in which a comparison held. */
static __rte_always_inline unsigned ways_in(way_ints held)
{
#ifdef __SSE__
    typedef float floats __attribute__((vector_size(16)));
    return (unsigned)__builtin_ia32_movmskps((floats)held);
#else
    return (held[0] & 1) | (held[1] & 2) | (held[2] & 4) | (held[3] & 8);
#endif
}

/* A bit for each way whose tag is this one, but for the ignored bits. */
static inline unsigned matching_ways(const struct bucket *bucket, uint32_t tag, uint32_t ignored)
{
    return ways_in((*(const way_words *)bucket->tags & ~ignored) == tag);
}

static inline bool is_after(uint32_t number, uint32_t other)
{
    return (int32_t)(number - other) > 0;
}

static uint32_t number_of(const struct hg_sequencer *sequencer, struct connection connection)
{
    return (uint32_t)(connection.bucket - sequencer->buckets) * WAYS + connection.way;
}

static uint32_t *state_of(struct connection connection)
{
    return &connection.bucket->tags[connection.way];
}

static uint32_t *next_of(struct connection connection, unsigned side)
{
    return &connection.bucket->next[side][connection.way];
}

/* Records that a direction has come at least this far. */
static void advance(struct connection connection, unsigned side, uint32_t number)
{
    if (*state_of(connection) & UNSEEN << side || is_after(number, *next_of(connection, side)))
        *next_of(connection, side) = number;
    *state_of(connection) &= ~((uint32_t)UNSEEN << side);
}

/* A segment that is first in its direction shows that whatever came before it has passed, or never will. */
static void take_as_first(struct connection connection, const struct hg_segment *segment)
{
    if (!(segment->flags & HG_TCP_SYN))
        advance(connection, segment->side, segment->sequence);
}

static bool repeats_syn(struct connection connection, const struct hg_segment *segment)
{
    return !(*state_of(connection) & UNSEEN << segment->side) &&
           *next_of(connection, segment->side) == segment->end;
}

static enum obstacle obstacle_of(struct connection connection, const struct hg_segment *segment)
{
    unsigned peer = !segment->side;
    uint32_t state = *state_of(connection), reached = *next_of(connection, peer);
    if (!(segment->flags & HG_TCP_ACK))
        return NOTHING;
    if (segment->flags & HG_TCP_SYN) {
        bool follows_syn = state & SENT_SYN << peer && reached - segment->acknowledged <= MOST_SYN_DATA;
        return follows_syn || repeats_syn(connection, segment) ? NOTHING : SYN;
    }
    if (state & UNSEEN << peer || is_after(segment->acknowledged, reached))
        return ACKNOWLEDGED_DATA;
    /* A server that speaks first acknowledges nothing new, but it has had the client's ACK. */
    return state & SENT_SYN_ACK << segment->side ? HANDSHAKE_ACK : NOTHING;
}

/* A SYN begins its direction anew, since the ports of a closed connection may be used again. */
static void record_syn(struct connection connection, const struct hg_segment *segment)
{
    unsigned side = segment->side, peer = !side;
    uint32_t *state = state_of(connection);
    if (!(segment->flags & HG_TCP_ACK)) {
        *state = (*state & (~(uint32_t)STATE_BITS | HAS_WAITING)) | SENT_SYN << side | UNSEEN << peer;
    } else {
        if (obstacle_of(connection, segment) == SYN)
            *state |= UNSEEN << peer;
        *state = (*state & ~((uint32_t)UNSEEN << side)) | SENT_SYN_ACK << side;
    }
    *next_of(connection, side) = segment->end;
}

static void pass(struct hg_sequencer *sequencer, struct connection connection,
                 const struct hg_segment *segment, struct rte_mbuf *frame)
{
    if (!(segment->flags & HG_TCP_SYN)) {
        advance(connection, segment->side, segment->end);
        *state_of(connection) &= ~(uint32_t)(SENT_SYN | SENT_SYN << 1 | SENT_SYN_ACK | SENT_SYN_ACK << 1);
    } else if (!repeats_syn(connection, segment)) {
        record_syn(connection, segment);
    }
    sequencer->ready[sequencer->ready_end++] = frame;
}

/* The connection's oldest waiting frame, or NULL. */
static struct waiting *first_waiting(struct hg_sequencer *sequencer, struct connection connection)
{
    if (!(*state_of(connection) & HAS_WAITING))
        return NULL;
    return &sequencer->places[sequencer->places[connection.bucket->last[connection.way]].later];
}

static void release_first(struct hg_sequencer *sequencer, struct connection connection)
{
    struct waiting *last = &sequencer->places[connection.bucket->last[connection.way]];
    struct waiting *first = &sequencer->places[last->later];
    last->later = first->later;
    pass(sequencer, connection, &first->segment, first->frame);
    sequencer->load -= hg_buffer_cost(first->frame);
    first->frame = NULL;
    if (first == last)
        *state_of(connection) &= ~(uint32_t)HAS_WAITING;
    else
        take_as_first(connection, &sequencer->places[last->later].segment);
}

static void release_unobstructed(struct hg_sequencer *sequencer, struct connection connection)
{
    for (const struct waiting *first; (first = first_waiting(sequencer, connection));) {
        /* A SYN from the other side may have reset what was known of this one. */
        take_as_first(connection, &first->segment);
        if (obstacle_of(connection, &first->segment) != NOTHING)
            return;
        release_first(sequencer, connection);
    }
}

/* Later frames do not wait again for what this one has acknowledged. */
static void give_up_on_first(struct hg_sequencer *sequencer, struct connection connection)
{
    struct hg_segment segment = first_waiting(sequencer, connection)->segment;
    sequencer->stats->gave_up++;
    release_first(sequencer, connection);
    advance(connection, !segment.side, segment.acknowledged);
    release_unobstructed(sequencer, connection);
}

/* Frees the oldest place. A frame that still lies there is the first of its connection. */
static void free_oldest_place(struct hg_sequencer *sequencer)
{
    const struct waiting *oldest = &sequencer->places[sequencer->oldest++ % PLACES];
    if (oldest->frame)
        give_up_on_first(sequencer, (struct connection){&sequencer->buckets[oldest->connection / WAYS],
                                                        oldest->connection % WAYS});
}

static void hold(struct hg_sequencer *sequencer, struct connection connection,
                 const struct hg_segment *segment, struct rte_mbuf *frame, uint64_t now)
{
    uint16_t place = sequencer->newest_end++ % PLACES, *last = &connection.bucket->last[connection.way];
    sequencer->places[place] = (struct waiting){.frame = frame,
                                                .since = now,
                                                .segment = *segment,
                                                .connection = number_of(sequencer, connection),
                                                .later = place};
    if (*state_of(connection) & HAS_WAITING) {
        sequencer->places[place].later = sequencer->places[*last].later;
        sequencer->places[*last].later = place;
    }
    *last = place;
    *state_of(connection) |= HAS_WAITING;
    sequencer->load += hg_buffer_cost(frame);
    sequencer->stats->waited++;
    while (sequencer->load > HG_MOST_WAITING || sequencer->newest_end - sequencer->oldest == PLACES)
        free_oldest_place(sequencer);
}

static void move_connection(struct hg_sequencer *sequencer, struct connection from, struct connection to)
{
    unsigned last = from.bucket->last[from.way];
    *state_of(to) = *state_of(from);
    *state_of(from) = 0;
    for (unsigned side = 0; side < 2; side++)
        *next_of(to, side) = *next_of(from, side);
    to.bucket->last[to.way] = (uint16_t)last;
    to.bucket->homes[to.way] = from.bucket->homes[from.way];
    if (!(*state_of(to) & HAS_WAITING))
        return;
    unsigned place = last;
    do {
        sequencer->places[place].connection = number_of(sequencer, to);
        place = sequencer->places[place].later;
    } while (place != last);
}

static void double_table(struct hg_sequencer *sequencer)
{
    unsigned count = sequencer->bucket_mask + 1;
    sequencer->bucket_mask += count;
    for (struct bucket *bucket = sequencer->buckets; bucket < sequencer->buckets + count; bucket++)
        for (unsigned way = 0; way < WAYS; way++)
            if (bucket->tags[way] && bucket->homes[way] & count)
                move_connection(sequencer, (struct connection){bucket, way},
                                (struct connection){bucket + count, way});
}

/* Takes a vacant way. Once the table cannot grow, it takes one without waiting frames, or else any. */
static struct connection add_connection(struct hg_sequencer *sequencer, uint64_t hash)
{
    while (sequencer->bucket_mask + 1 < MOST_BUCKETS && !matching_ways(bucket_of(sequencer, hash), 0, 0))
        double_table(sequencer);
    struct bucket *bucket = bucket_of(sequencer, hash);
    unsigned vacant = matching_ways(bucket, 0, 0);
    struct connection connection = {bucket, vacant ? rte_bsf32(vacant) : sequencer->victim++ % WAYS};
    for (unsigned tries = 1; tries < WAYS && *state_of(connection) & HAS_WAITING; tries++)
        connection.way = (connection.way + 1) % WAYS;
    while (*state_of(connection) & HAS_WAITING)
        give_up_on_first(sequencer, connection);
    *state_of(connection) = tag_of(hash) | UNSEEN | UNSEEN << 1;
    bucket->homes[connection.way] = home_of(hash);
    return connection;
}

static __rte_noinline void add_segment(struct hg_sequencer *sequencer, uint64_t hash,
                                       const struct hg_segment segment, struct rte_mbuf *frame, uint64_t now)
{
    struct bucket *bucket = bucket_of(sequencer, hash);
    unsigned ways = matching_ways(bucket, tag_of(hash), STATE_BITS);
    if (!ways && sequencer->load > CROWDED && (segment.flags & (HG_TCP_SYN | HG_TCP_ACK)) == HG_TCP_ACK) {
        sequencer->ready[sequencer->ready_end++] = frame;
        return;
    }
    struct connection connection =
        ways ? (struct connection){bucket, rte_bsf32(ways)} : add_connection(sequencer, hash);
    const struct waiting *first = first_waiting(sequencer, connection);
    if (first && first->segment.side == segment.side) {
        hold(sequencer, connection, &segment, frame, now);
        return;
    }

    take_as_first(connection, &segment);
    while (first && obstacle_of(connection, &first->segment) <= obstacle_of(connection, &segment)) {
        release_first(sequencer, connection);
        /* If that was a SYN, it may have reset what was known of this direction. */
        take_as_first(connection, &segment);
        first = first_waiting(sequencer, connection);
    }
    if (first || obstacle_of(connection, &segment) == NOTHING) {
        pass(sequencer, connection, &segment, frame);
        release_unobstructed(sequencer, connection);
    } else {
        hold(sequencer, connection, &segment, frame, now);
    }
}

/* The numbers from least to most, which may wrap, in a form that one signed comparison can test. */
struct range {
    way_words offset;
    way_ints highest;
};

#define EACH_WAY(value)                                                                                      \
    {                                                                                                        \
        value, value, value, value                                                                           \
    }
#define RANGE(least, most)                                                                                   \
    {                                                                                                        \
        EACH_WAY((uint32_t)INT32_MIN - (least)), EACH_WAY((int32_t)((uint32_t)INT32_MIN + (most) - (least))) \
    }

static __rte_always_inline way_ints lies_outside(way_words numbers, const struct range *range)
{
    return (way_ints)(numbers + range->offset) > range->highest;
}

/* How a kind of segment usually passes. It does what add_segment would, but no branch depends on the kind. */
struct step {
    way_words ignored_state, state_before, state_after;
    struct range unacknowledged; /* how much of what the other direction has sent */
    struct range advance;        /* how far the segment takes its own direction */
} __rte_cache_aligned;

#define SYN_STEP(side, peer)                                                                                 \
    {                                                                                                        \
        .ignored_state = EACH_WAY(STATE_BITS & ~HAS_WAITING),                                                \
        .state_after = EACH_WAY(SENT_SYN << (side) | UNSEEN << (peer)),                                      \
        .unacknowledged = RANGE(0, UINT32_MAX), .advance = RANGE(1, UINT32_MAX)                              \
    }
#define SYN_ACK_STEP(side, peer)                                                                             \
    {                                                                                                        \
        .state_before = EACH_WAY(SENT_SYN << (peer) | UNSEEN << (side)),                                     \
        .state_after = EACH_WAY(SENT_SYN << (peer) | SENT_SYN_ACK << (side)),                                \
        .unacknowledged = RANGE(0, MOST_SYN_DATA), .advance = RANGE(0, UINT32_MAX)                           \
    }
#define ACK_STEP(side, peer)                                                                                 \
    {                                                                                                        \
        .ignored_state = EACH_WAY(SENT_SYN << (side) | SENT_SYN_ACK << (peer)),                              \
        .unacknowledged = RANGE(0, INT32_MAX), .advance = RANGE(0, INT32_MAX)                                \
    }
/* No connection has this state. */
#define NO_STEP                                                                                              \
    {                                                                                                        \
        .state_before = EACH_WAY(STATE_BITS)                                                                 \
    }

/* By a segment's SYN and ACK flags and its side. */
static const struct step steps[] = {
    [0] = NO_STEP,
    [1] = NO_STEP,
    [HG_TCP_SYN] = SYN_STEP(0, 1),
    [HG_TCP_SYN | 1] = SYN_STEP(1, 0),
    [HG_TCP_ACK] = ACK_STEP(0, 1),
    [HG_TCP_ACK | 1] = ACK_STEP(1, 0),
    [HG_TCP_SYN | HG_TCP_ACK] = SYN_ACK_STEP(0, 1),
    [HG_TCP_SYN | HG_TCP_ACK | 1] = SYN_ACK_STEP(1, 0),
};

/* Tries the segment's step on all the ways at once. Returns false, and changes nothing, if it fits none. */
static __rte_always_inline bool take_step(struct bucket *bucket, uint64_t hash,
                                          const struct hg_segment *segment)
{
    size_t side = segment->side;
    const struct step *step = &steps[((size_t)segment->flags & (HG_TCP_SYN | HG_TCP_ACK)) | side];
    /* The compiler would otherwise work out each address from the start of its table. */
    __asm__("" : "+r"(bucket), "+r"(step));
    way_words *tags = (way_words *)bucket->tags, *own = (way_words *)bucket->next[side];
    way_words state = *tags ^ TAG_OF((way_words)EACH_WAY((uint32_t)hash)), advance = segment->end - *own;
    way_words unacknowledged = *(const way_words *)bucket->next[side ^ 1] - segment->acknowledged;
    way_ints outside =
        lies_outside(unacknowledged, &step->unacknowledged) | lies_outside(advance, &step->advance);
    way_ints fits = ((state & ~step->ignored_state) | (way_words)outside) == step->state_before;
    *tags ^= (state ^ step->state_after) & (way_words)fits;
    *own += advance & (way_words)fits;
    return ways_in(fits);
}

/* It may read COPY_STEP pointers past the last. */
static __rte_always_inline void make_ready(struct hg_sequencer *sequencer, struct rte_mbuf *const frames[],
                                           unsigned count)
{
    struct rte_mbuf **to = sequencer->ready + sequencer->ready_end;
    sequencer->ready_end += count;
    for (unsigned i = 0; i <= count; i += COPY_STEP)
        memcpy(to + i, frames + i, COPY_STEP * sizeof(struct rte_mbuf *));
}

HG_VECTOR_LOOP void add_segments(struct hg_sequencer *sequencer, const struct hg_segments *segments,
                                 uint64_t set, struct rte_mbuf *const frames[], unsigned count, uint64_t now)
{
    unsigned done = 0;
    size_t mask = sequencer->bucket_mask;
    for (; set; set &= set - 1) {
        size_t i = rte_bsf64(set);
        uint64_t hash = segments->hashes[i];
        if (likely(take_step(&sequencer->buckets[hash >> 32 & mask], hash, &segments->all[i])))
            continue;
        make_ready(sequencer, frames + done, (unsigned)i - done);
        add_segment(sequencer, segments->hashes[i], segments->all[i], frames[i], now);
        mask = sequencer->bucket_mask;
        done = (unsigned)i + 1;
    }
    make_ready(sequencer, frames + done, count - done);
}

static __rte_noinline HG_WIDE void add_segments_wide(struct hg_sequencer *sequencer,
                                                     const struct hg_segments *segments, uint64_t set,
                                                     struct rte_mbuf *const frames[], unsigned count,
                                                     uint64_t now)
{
    add_segments(sequencer, segments, set, frames, count, now);
}

unsigned hg_sequencer_ready(const struct hg_sequencer *sequencer)
{
    return sequencer->ready_end - sequencer->ready_first;
}

void hg_sequencer_add(struct hg_sequencer *sequencer, const struct hg_parser *parser,
                      struct rte_mbuf *const burst[], unsigned count, uint64_t now)
{
    if (!count)
        return;
    struct hg_segments segments;
    uint64_t ordered = hg_read_segments(&sequencer->secret, parser, burst, count, &segments);
    if (sequencer->bucket_mask >= CACHED_BUCKETS)
        for (uint64_t left = ordered; left; left &= left - 1)
            rte_prefetch0(bucket_of(sequencer, segments.hashes[rte_bsf64(left)]));

    struct rte_mbuf *frames[HG_BURST + COPY_STEP];
    memcpy(frames, burst, count * sizeof(struct rte_mbuf *));
    sequencer->ready_end = hg_sequencer_ready(sequencer);
    memmove(sequencer->ready, sequencer->ready + sequencer->ready_first,
            sequencer->ready_end * sizeof(struct rte_mbuf *));
    sequencer->ready_first = 0;
    if (hg_wide_vectors)
        add_segments_wide(sequencer, &segments, ordered, frames, count, now);
    else
        add_segments(sequencer, &segments, ordered, frames, count, now);
}

void hg_sequencer_expire(struct hg_sequencer *sequencer, uint64_t time)
{
    while (sequencer->oldest != sequencer->newest_end) {
        const struct waiting *oldest = &sequencer->places[sequencer->oldest % PLACES];
        if (oldest->frame && oldest->since >= time)
            return;
        free_oldest_place(sequencer);
    }
}

unsigned hg_sequencer_take(struct hg_sequencer *sequencer, struct rte_mbuf *frames[HG_BURST])
{
    unsigned count = RTE_MIN(hg_sequencer_ready(sequencer), (unsigned)HG_BURST);
    /* A copy of a constant size is faster. */
    memcpy(frames, sequencer->ready + sequencer->ready_first, HG_BURST * sizeof(struct rte_mbuf *));
    sequencer->ready_first += count;
    if (sequencer->ready_first == sequencer->ready_end)
        sequencer->ready_first = sequencer->ready_end = 0;
    return count;
}
