#include "datapath/merge.h"

#include <stdlib.h>

#include "buffer/arrival.h"

/* A burst that has been passed over this often goes on, since its clock must have been set back. */
#define MOST_TURNS_PASSED_OVER 1024

/* A part of a burst costs the later passes nearly as much as a whole one, so a call tries to fill it. */
#define TURNS_TO_FILL 5

/* What has been read from one queue. The reads of all queues are numbered together. */
struct source {
    struct hg_queue_reader *reader;
    uint64_t last_read;
    uint64_t given_through; /* the reader's read_through, before the read that gave this burst */
    unsigned first, end, turns_passed_over;
    struct rte_mbuf *frames[HG_BURST];
    uint64_t times[HG_BURST + 1]; /* merge_two reads one ahead */
};

struct hg_merge {
    uint64_t reads;
    unsigned count;
    struct source sources[];
};

struct hg_merge *hg_merge_create(struct hg_queue_reader readers[], unsigned count)
{
    struct hg_merge *merge = hg_need(calloc(1, sizeof *merge + count * sizeof(struct source)));
    merge->count = count;
    for (unsigned i = 0; i < count; i++)
        merge->sources[i].reader = &readers[i];
    return merge;
}

static bool is_empty(const struct source *source)
{
    return source->first == source->end;
}

/* Returns how many buffers the ports gave. */
static unsigned refill(struct hg_merge *merge, uint64_t now)
{
    unsigned taken = 0;
    for (struct source *source = merge->sources; source < merge->sources + merge->count; source++) {
        if (!is_empty(source)) {
            if (++source->turns_passed_over == MOST_TURNS_PASSED_OVER)
                memset(source->times, 0, sizeof source->times);
            continue;
        }
        source->given_through = source->reader->read_through;
        struct hg_burst_read read = hg_queue_read(source->reader, now, source->frames);
        taken += read.taken;
        source->last_read = ++merge->reads;
        source->first = source->turns_passed_over = 0;
        source->end = read.count;
        for (unsigned i = 0; i < read.count; i++)
            source->times[i] = hg_arrived_at(source->frames[i]);
    }
    return taken;
}

/*
 * The source whose next frame is the earliest, or NULL if the queue of an empty source may hold an earlier
 * one. It cannot if it was found at its end after that frame was read.
 */
static inline struct source *earliest_source(struct hg_merge *merge, bool stopping)
{
    struct source *earliest = NULL;
    uint64_t time = UINT64_MAX, all_ended = UINT64_MAX;
    for (struct source *source = merge->sources; source < merge->sources + merge->count; source++) {
        if (is_empty(source)) {
            all_ended = RTE_MIN(all_ended, source->reader->is_busy ? 0 : source->last_read);
        } else if (source->times[source->first] < time) {
            time = source->times[source->first];
            earliest = source;
        }
    }
    return earliest && (stopping || earliest->last_read < all_ended) ? earliest : NULL;
}

/* Merges for as long as both have frames. Which is the earlier is a matter of chance, so nothing branches on
 * it. */
static unsigned merge_two(struct source *one, struct source *other, struct rte_mbuf *frames[], unsigned room)
{
    size_t count = 0, i = one->first, j = other->first;
    const size_t i_end = one->end, j_end = other->end;
    uint64_t time = one->times[i], other_time = other->times[j];
    for (; count < room && i < i_end && j < j_end; count++) {
        /* The times that follow are loaded before it is known which is needed, so that no comparison waits
         * for a load. */
        uint64_t takes_other = -(uint64_t)(other_time < time);
        struct rte_mbuf *const heads[] = {one->frames[i], other->frames[j]};
        frames[count] = heads[-takes_other];
        time = (time & takes_other) | (one->times[i + 1] & ~takes_other);
        other_time = (other->times[j + 1] & takes_other) | (other_time & ~takes_other);
        i += 1 + takes_other;
        j -= takes_other;
    }
    one->first = (unsigned)i;
    other->first = (unsigned)j;
    return (unsigned)count;
}

static unsigned take_earliest(struct hg_merge *merge, bool stopping, struct rte_mbuf *frames[], unsigned room)
{
    unsigned count = merge->count == 2 ? merge_two(&merge->sources[0], &merge->sources[1], frames, room) : 0;
    for (struct source *source; count < room && (source = earliest_source(merge, stopping));)
        frames[count++] = source->frames[source->first++];
    return count;
}

struct hg_burst_read hg_merge_read(struct hg_merge *merge, uint64_t now, struct rte_mbuf *frames[HG_BURST])
{
    struct hg_burst_read read = {0};
    for (unsigned turn = 0; turn < TURNS_TO_FILL && read.count < HG_BURST; turn++) {
        unsigned taken = refill(merge, now);
        unsigned merged = take_earliest(merge, false, frames + read.count, HG_BURST - read.count);
        read.taken += taken;
        read.count += merged;
        if (!taken && !merged)
            break;
    }
    return read;
}

unsigned hg_merge_drain(struct hg_merge *merge, struct rte_mbuf *frames[HG_BURST])
{
    return take_earliest(merge, true, frames, HG_BURST);
}

uint64_t hg_merged_through(const struct hg_merge *merge)
{
    uint64_t through = UINT64_MAX;
    for (const struct source *source = merge->sources; source < merge->sources + merge->count; source++)
        through = RTE_MIN(through, is_empty(source) ? source->reader->read_through : source->given_through);
    return through;
}
