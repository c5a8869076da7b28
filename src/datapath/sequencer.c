/*
 * Only one direction of a connection ever waits. Each is read in order, so once both have a frame here,
 * nothing unread can be due before both of them.
 */
#include "datapath/sequencer.h"

#include "base/memory.h"
#include "base/vectors.h"
#include "datapath/progress_steps.h"
#include "datapath/waiting_frames.h"

/* The room beyond this is kept for the connections that are known to have both their directions here. */
#define CROWDED (3u * HG_MOST_WAITING / 4)

/* The ready frames move back to the start of their array once this many before them have been taken. */
#define MOST_TAKEN (4u * HG_BURST)

/* The three bursts are what was ready before, what is added, and room for copies that go too far. */
#define READY_PLACES (MOST_TAKEN + HG_MOST_WAITING + 3 * HG_BURST)

struct hg_sequencer {
    struct hg_secret secret;
    struct hg_order_stats *stats;
    struct hg_progress_table table;
    unsigned ready_first, ready_end;
    struct rte_mbuf *ready[READY_PLACES] __rte_cache_aligned;
    const uint8_t *ipv4_headers[READY_PLACES] __rte_cache_aligned; /* of the ready frames */
    struct hg_waiting_frames waiting;
};

struct hg_sequencer *hg_sequencer_create(const struct hg_secret *secret, struct hg_order_stats *stats)
{
    struct hg_sequencer *sequencer = hg_zeroed(sizeof *sequencer);
    sequencer->secret = *secret;
    sequencer->stats = stats;
    hg_progress_table_init(&sequencer->table);
    return sequencer;
}

void hg_sequencer_destroy(struct hg_sequencer *sequencer)
{
    hg_progress_table_free(&sequencer->table);
    hg_release_zeroed(sequencer, sizeof *sequencer);
}

static void make_ready(struct hg_sequencer *sequencer, struct rte_mbuf *frame)
{
    sequencer->ipv4_headers[sequencer->ready_end] = NULL;
    sequencer->ready[sequencer->ready_end++] = frame;
}

/* Lets the connection's oldest waiting frame go on, and returns the segment of the next one or NULL. */
static const struct hg_segment *release_first(struct hg_sequencer *sequencer, struct hg_progress *connection)
{
    hg_progress_record(connection, hg_waiting_first(&sequencer->waiting, connection));
    make_ready(sequencer, hg_waiting_take_first(&sequencer->waiting, connection));
    const struct hg_segment *next = hg_waiting_first(&sequencer->waiting, connection);
    if (next)
        hg_progress_take_as_first(connection, next);
    return next;
}

static void release_unobstructed(struct hg_sequencer *sequencer, struct hg_progress *connection)
{
    const struct hg_segment *first = hg_waiting_first(&sequencer->waiting, connection);
    /* A SYN from the other side may have reset what was known of this one. */
    if (first)
        hg_progress_take_as_first(connection, first);
    while (first && hg_obstacle_of(connection, first) == HG_NO_OBSTACLE)
        first = release_first(sequencer, connection);
}

/* Later frames do not wait again for what this one has acknowledged. */
static void give_up_on_first(struct hg_sequencer *sequencer, struct hg_progress *connection)
{
    const struct hg_segment *first = hg_waiting_first(&sequencer->waiting, connection);
    sequencer->stats->gave_up++;
    release_first(sequencer, connection);
    hg_progress_advance(connection, !hg_segment_side(first), hg_segment_acknowledged(first));
    connection->state |= HG_WAITED_IN_VAIN;
    release_unobstructed(sequencer, connection);
}

/*
 * Once a SYN has passed, what waits before its SYN-ACK is left over from an earlier connection on the same
 * ports. Its numbers mean nothing to the new one, which it would hold up and put out of order.
 */
static void give_up_on_earlier_connection(struct hg_sequencer *sequencer, struct hg_progress *connection)
{
    for (unsigned left = hg_waiting_before_syn_ack(&sequencer->waiting, connection); left; left--) {
        connection->state |= HG_SIDE_UNSEEN
                             << hg_segment_side(hg_waiting_first(&sequencer->waiting, connection));
        make_ready(sequencer, hg_waiting_take_first(&sequencer->waiting, connection));
        sequencer->stats->gave_up++;
    }
}

/* The oldest frame of all is the first of its connection, and a connection that waits is in the table. */
static void give_up_on_oldest(struct hg_sequencer *sequencer)
{
    const struct hg_waiting_frame *oldest = hg_waiting_oldest(&sequencer->waiting);
    give_up_on_first(sequencer, hg_progress_find(&sequencer->table, oldest->home, oldest->segment.tag));
}

static void hold(struct hg_sequencer *sequencer, struct hg_progress *connection,
                 const struct hg_segment *segment, struct rte_mbuf *frame, uint64_t since)
{
    hg_waiting_add(&sequencer->waiting, connection, segment, frame, since);
    const uint32_t waits_in_vain_again = HG_WAITED_IN_VAIN | HG_HAS_WAITING;
    while (sequencer->waiting.load > CROWDED &&
           (connection->state & waits_in_vain_again) == waits_in_vain_again)
        give_up_on_first(sequencer, connection);
    while (sequencer->waiting.load > HG_MOST_WAITING || hg_waiting_is_full(&sequencer->waiting))
        give_up_on_oldest(sequencer);
}

/* Finds or makes a segment's entry. Returns NULL if the segment is to pass unordered. */
static struct hg_progress *connection_of(struct hg_sequencer *sequencer, uint32_t home,
                                         const struct hg_segment *segment)
{
    struct hg_progress *connection = hg_progress_find(&sequencer->table, home, segment->tag);
    bool in_mid_stream = (segment->kind & (HG_TCP_SYN | HG_TCP_ACK)) == HG_TCP_ACK;
    if (connection || (in_mid_stream && sequencer->waiting.load > CROWDED))
        return connection;
    connection = hg_progress_make_room(&sequencer->table, home);
    while (connection->state & HG_HAS_WAITING)
        give_up_on_first(sequencer, connection);
    *connection = (struct hg_progress){.state = segment->tag | HG_SIDE_UNSEEN | HG_SIDE_UNSEEN << 1,
                                       .home = home % HG_MOST_PROGRESS_BUCKETS};
    return connection;
}

/* Releases the waiting frames that are due before this segment, and returns whether it is then its turn. */
static bool find_turn(struct hg_sequencer *sequencer, struct hg_progress *connection,
                      const struct hg_segment *segment)
{
    const struct hg_segment *first = hg_waiting_first(&sequencer->waiting, connection);
    if (first && hg_segment_side(first) == hg_segment_side(segment))
        return false;
    hg_progress_take_as_first(connection, segment);
    while (first && hg_obstacle_of(connection, first) <= hg_obstacle_of(connection, segment)) {
        first = release_first(sequencer, connection);
        /* If that was a SYN, it may have reset what was known of this direction. */
        hg_progress_take_as_first(connection, segment);
    }
    return first || hg_obstacle_of(connection, segment) == HG_NO_OBSTACLE;
}

/* Takes the burst's first frame, which has a segment. Returns false if it leaves it, which needs may_stop. */
static __rte_noinline bool add_segment(struct hg_sequencer *sequencer, struct hg_segmented_burst *burst,
                                       bool may_stop)
{
    const struct hg_segment *segment = &burst->segments.all[burst->first];
    struct rte_mbuf *frame = burst->frames[burst->first];
    struct hg_progress *connection = connection_of(sequencer, burst->segments.homes[burst->first], segment);
    if (!connection) {
        make_ready(sequencer, frame);
        return true;
    }
    if (find_turn(sequencer, connection, segment)) {
        hg_progress_record(connection, segment);
        make_ready(sequencer, frame);
    } else {
        sequencer->stats->waited += !(burst->waited >> burst->first & 1);
        burst->waited |= UINT64_C(1) << burst->first;
        if (may_stop && !(connection->state & HG_HAS_WAITING))
            return false;
        hold(sequencer, connection, segment, frame, burst->read_at);
    }
    if (segment->kind & HG_TCP_SYN)
        give_up_on_earlier_connection(sequencer, connection);
    release_unobstructed(sequencer, connection);
    return true;
}

/* It copies a whole burst, since a branch on the number of frames would often be mispredicted. */
HG_VECTOR_LOOP void copy_pointers(void *to, const void *from)
{
    typedef uint8_t line __attribute__((vector_size(64), aligned(8), may_alias));
    for (size_t i = 0; i < HG_BURST * sizeof(void *) / sizeof(line); i++)
        ((line *)to)[i] = ((const line *)from)[i];
}

static HG_WIDE void copy_pointers_wide(void *to, const void *from)
{
    copy_pointers(to, from);
}

static inline void copy_to_ready(struct hg_sequencer *sequencer, unsigned place,
                                 struct rte_mbuf *const frames[], const uint8_t *const ipv4_headers[])
{
    if (!hg_wide_vectors) {
        /* No header is ever known without them. */
        copy_pointers(sequencer->ready + place, frames);
        return;
    }
    copy_pointers_wide(sequencer->ready + place, frames);
    copy_pointers_wide(sequencer->ipv4_headers + place, ipv4_headers);
}

void hg_sequencer_prepare(const struct hg_sequencer *sequencer, const struct hg_parser *parser,
                          struct hg_segmented_burst *burst, unsigned count, uint64_t now)
{
    burst->first = 0;
    burst->end = count;
    burst->waited = 0;
    burst->read_at = now;
    burst->ordered =
        count ? hg_read_segments(&sequencer->secret, parser, burst->frames, count, &burst->segments) : 0;
    hg_progress_prefetch(&sequencer->table, &burst->segments, burst->ordered);
}

void hg_sequencer_add(struct hg_sequencer *sequencer, struct hg_segmented_burst *burst, bool may_stop)
{
    if (sequencer->ready_first >= MOST_TAKEN) {
        copy_to_ready(sequencer, 0, sequencer->ready + sequencer->ready_first,
                      sequencer->ipv4_headers + sequencer->ready_first);
        sequencer->ready_end -= sequencer->ready_first;
        sequencer->ready_first = 0;
    }
    while (burst->first != burst->end) {
        copy_to_ready(sequencer, sequencer->ready_end, burst->frames + burst->first,
                      burst->segments.ipv4_headers + burst->first);
        burst->ordered = hg_take_usual_steps(&sequencer->table, &burst->segments, burst->ordered);
        unsigned passed_to = burst->ordered ? rte_bsf64(burst->ordered) : burst->end;
        sequencer->ready_end += passed_to - burst->first;
        burst->first = passed_to;
        if (!burst->ordered || !add_segment(sequencer, burst, may_stop))
            return;
        burst->ordered &= burst->ordered - 1;
        burst->first++;
    }
}

void hg_sequencer_expire(struct hg_sequencer *sequencer, uint64_t time)
{
    const struct hg_waiting_frame *oldest;
    while ((oldest = hg_waiting_oldest(&sequencer->waiting)) && oldest->since < time)
        give_up_on_oldest(sequencer);
}

unsigned hg_sequencer_ready(const struct hg_sequencer *sequencer)
{
    return sequencer->ready_end - sequencer->ready_first;
}

struct hg_ordered_burst hg_sequencer_take(struct hg_sequencer *sequencer)
{
    const struct hg_ordered_burst burst = {.frames = sequencer->ready + sequencer->ready_first,
                                           .ipv4_headers = sequencer->ipv4_headers + sequencer->ready_first,
                                           .count =
                                               RTE_MIN(hg_sequencer_ready(sequencer), (unsigned)HG_BURST)};
    sequencer->ready_first += burst.count;
    if (sequencer->ready_first == sequencer->ready_end)
        sequencer->ready_first = sequencer->ready_end = 0;
    return burst;
}
