#include "datapath/merge.h"

#include <stdlib.h>

#include <rte_vect.h>

#include "base/vectors.h"
#include "buffer/arrival.h"

/* A burst that has been passed over this often goes on, since its clock must have been set back. */
#define MOST_TURNS_PASSED_OVER 1024

/* A part of a burst costs the later passes nearly as much as a whole one, so a call tries to fill it. */
#define TURNS_TO_FILL 5

/* The merge of two reads this far ahead. Past the end of a burst it finds a time that never comes. */
#define AHEAD 8u
#define NEVER (UINT64_MAX >> 1)

/* What has been read from one queue. The reads of all queues are numbered together. */
struct source {
    struct hg_queue_reader *reader;
    uint64_t last_read;
    uint64_t given_through; /* the reader's read_through, before the read that gave this burst */
    unsigned first, end, turns_passed_over;
    struct rte_mbuf *frames[HG_BURST + AHEAD];
    uint64_t times[HG_BURST + AHEAD];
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
                memset(source->times, 0, source->end * sizeof *source->times);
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
        for (unsigned i = 0; i < AHEAD; i++)
            source->times[read.count + i] = NEVER;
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

/*
 * Merges for as long as both have frames. Which is the earlier is a matter of chance, so nothing branches on
 * it.
 */
static unsigned merge_two(struct source *one, struct source *other, struct rte_mbuf *frames[], unsigned room)
{
    size_t count = 0, i = one->first, j = other->first;
    const size_t i_end = one->end, j_end = other->end;
    uint64_t time = one->times[i], other_time = other->times[j];
    for (; count < room && i < i_end && j < j_end; count++) {
        /*
         * The times that follow are loaded before it is known which is needed, so that no comparison waits
         * for a load.
         */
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

#ifdef __x86_64__

/* One stage of a bitonic sort: each lane meets its partner, and the upper of the two gets the later time. */
static __rte_always_inline HG_WIDE __m512i sort_pairs(__m512i keys, __m512i partners, __mmask8 upper)
{
    return _mm512_mask_max_epu64(_mm512_min_epu64(keys, partners), upper, keys, partners);
}

/*
 * As merge_two, eight frames at a time. A key is a time above a bit that names the source. Sorting the keys
 * only says whose turn each place is, so a source's frames keep their order even if their times do not.
 */
static HG_WIDE unsigned merge_two_wide(struct source *one, struct source *other, struct rte_mbuf *frames[],
                                       unsigned room)
{
    const __m512i backwards = _mm512_set_epi64(0, 1, 2, 3, 4, 5, 6, 7), source_bit = _mm512_set1_epi64(1);
    unsigned count = 0, i = one->first, j = other->first;
    for (;;) {
        __m512i ones = _mm512_slli_epi64(_mm512_loadu_si512(one->times + i), 1);
        __m512i others = _mm512_slli_epi64(_mm512_loadu_si512(other->times + j), 1) | source_bit;
        others = _mm512_permutexvar_epi64(backwards, others);
        unsigned from_other = (unsigned)__builtin_popcount(_mm512_cmplt_epu64_mask(others, ones));
        __m512i keys = _mm512_min_epu64(ones, others);
        keys = sort_pairs(keys, _mm512_shuffle_i64x2(keys, keys, _MM_PERM_BADC), 0xf0);
        keys = sort_pairs(keys, _mm512_shuffle_i64x2(keys, keys, _MM_PERM_CDAB), 0xcc);
        keys = sort_pairs(keys, _mm512_shuffle_epi32(keys, _MM_PERM_BADC), 0xaa);
        const unsigned turns = _mm512_test_epi64_mask(keys, source_bit);
        __m512i merged = _mm512_maskz_expand_epi64((__mmask8)~turns, _mm512_loadu_si512(one->frames + i));
        merged = _mm512_mask_expand_epi64(merged, (__mmask8)turns, _mm512_loadu_si512(other->frames + j));

        /* The places at which a source gives its last frame, or the room ends. */
        const uint8_t lasts = (uint8_t)(_pdep_u64(UINT64_C(1) << (one->end - i - 1), ~turns) |
                                        _pdep_u64(UINT64_C(1) << (other->end - j - 1), turns) |
                                        UINT64_C(1) << (room - count - 1));
        if (lasts) {
            const unsigned places = _blsmsk_u32(lasts);
            _mm512_mask_storeu_epi64(frames + count, (__mmask8)places, merged);
            one->first = i + (unsigned)__builtin_popcount(places & ~turns);
            other->first = j + (unsigned)__builtin_popcount(places & turns);
            return count + (unsigned)__builtin_popcount(places);
        }
        _mm512_storeu_si512(frames + count, merged);
        count += AHEAD;
        i += AHEAD - from_other;
        j += from_other;
    }
}

#endif

static unsigned merge_while_both_have_frames(struct source both[2], struct rte_mbuf *frames[], unsigned room)
{
    if (is_empty(&both[0]) || is_empty(&both[1]))
        return 0;
#ifdef __x86_64__
    if (hg_wide_vectors)
        return merge_two_wide(&both[0], &both[1], frames, room);
#endif
    return merge_two(&both[0], &both[1], frames, room);
}

/* room is not 0. */
static unsigned take_earliest(struct hg_merge *merge, bool stopping, struct rte_mbuf *frames[], unsigned room)
{
    unsigned count = merge->count == 2 ? merge_while_both_have_frames(merge->sources, frames, room) : 0;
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
