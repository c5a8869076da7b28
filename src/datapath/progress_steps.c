/*
 * This does what hg_obstacle_of and hg_progress_record would, as a test checks. Each kind of segment has a
 * row in a table, because a branch on the kind would often be mispredicted.
 */
#include "datapath/progress_steps.h"

#include <rte_vect.h>

#include "base/vectors.h"

/* An entry or a segment as a vector. Its words are the two sides' numbers, the state or tag, and the rest. */
typedef uint32_t four_words __attribute__((vector_size(16), aligned(4), may_alias));
enum { STATE = 2, REST = 3 };

static_assert(sizeof(struct hg_progress) == sizeof(four_words) &&
                  sizeof(struct hg_segment) == sizeof(four_words) &&
                  offsetof(struct hg_progress, state) == STATE * sizeof(uint32_t) &&
                  offsetof(struct hg_segment, tag) == STATE * sizeof(uint32_t),
              "an entry and a segment are compared word by word");

/*
 * A step looks at the entry less the segment. In the sender's word that is the negative of how far the
 * segment takes its direction. In the peer's it is how much remains unacknowledged. In the third it is the
 * entry's state, if the tags are equal.
 */
struct step {
    uint32_t ignored[4];        /* bits of the difference, in words whose span is 0 */
    uint32_t least[4], span[4]; /* each word of the difference must be from least to least + span */
    uint32_t kept[4];           /* bits of the entry; the others come from the segment */
    uint32_t new_state[4];
} __rte_cache_aligned;

#define ALL UINT32_MAX

/* On the ports of an earlier connection, unless it repeats that one's SYN. */
#define SYN_STEP(side, peer)                                                                                 \
    {                                                                                                        \
        .ignored = {[peer] = ALL, [STATE] = HG_PROGRESS_STATES & ~HG_HAS_WAITING, [REST] = ALL},             \
        .least = {[side] = 1}, .span = {[side] = ALL - 1}, .kept = {[peer] = ALL, [REST] = ALL},             \
        .new_state = {                                                                                       \
            [STATE] = HG_SENT_SYN << (side) | HG_SIDE_UNSEEN << (peer)                                       \
        }                                                                                                    \
    }

#define SYN_ACK_STEP(side, peer)                                                                             \
    {                                                                                                        \
        .ignored = {[side] = ALL, [REST] = ALL},                                                             \
        .least = {[STATE] = HG_SENT_SYN << (peer) | HG_SIDE_UNSEEN << (side)},                               \
        .span = {[peer] = HG_MOST_SYN_DATA}, .kept = {[peer] = ALL, [REST] = ALL}, .new_state = {            \
            [STATE] = HG_SENT_SYN << (peer) | HG_SENT_SYN_ACK << (side)                                      \
        }                                                                                                    \
    }

/* The last of the handshake, or any later segment that does not end before an earlier one. */
#define ACK_STEP(side, peer)                                                                                 \
    {                                                                                                        \
        .ignored =                                                                                           \
            {[STATE] = HG_SENT_SYN << (side) | HG_SENT_SYN_ACK << (peer) | HG_WAITED_IN_VAIN, [REST] = ALL}, \
        .least = {[side] = (uint32_t)-INT32_MAX}, .span = {[side] = INT32_MAX, [peer] = INT32_MAX},          \
        .kept = {                                                                                            \
            [peer] = ALL,                                                                                    \
            [REST] = ALL                                                                                     \
        }                                                                                                    \
    }

/* No connection has all states at once. */
#define NO_STEP                                                                                              \
    {                                                                                                        \
        .least = { [STATE] = HG_PROGRESS_STATES }                                                            \
    }

/* By the segment's kind. */
static const struct step steps[] = {
    [0] = NO_STEP,
    [HG_SEGMENT_SIDE] = NO_STEP,
    [HG_TCP_SYN] = SYN_STEP(0, 1),
    [HG_TCP_SYN | HG_SEGMENT_SIDE] = SYN_STEP(1, 0),
    [HG_TCP_ACK] = ACK_STEP(0, 1),
    [HG_TCP_ACK | HG_SEGMENT_SIDE] = ACK_STEP(1, 0),
    [HG_TCP_SYN | HG_TCP_ACK] = SYN_ACK_STEP(0, 1),
    [HG_TCP_SYN | HG_TCP_ACK | HG_SEGMENT_SIDE] = SYN_ACK_STEP(1, 0),
};

static inline four_words load(const void *words)
{
    return *(const four_words *)words;
}

/* Returns false, and changes nothing, if the step does not fit. */
static inline bool take_step(const struct hg_progress_table *table, uint32_t home,
                             const struct hg_segment *segment)
{
    typedef uint64_t two_halves __attribute__((vector_size(16)));
    four_words *entry = (four_words *)hg_progress_find(table, home, segment->tag);
    if (!entry)
        return false;
    const struct step *step = &steps[segment->kind];
    four_words words = load(segment), kept = load(step->kept);
    four_words above_least = (*entry - words - load(step->least)) & ~load(step->ignored);
    two_halves outside = (two_halves)(above_least > load(step->span));
    if (outside[0] | outside[1])
        return false;
    *entry = (*entry & kept) | (words & ~kept) | load(step->new_state);
    return true;
}

#ifdef __x86_64__

static __rte_always_inline HG_WIDE __m512i for_each_way(const void *words)
{
    return _mm512_broadcast_i32x4(_mm_loadu_si128(words));
}

/* As take_step, but it tries all the ways of the bucket at once. */
static __rte_always_inline HG_WIDE bool take_step_wide(struct hg_progress_bucket *bucket,
                                                       const struct hg_segment *segment)
{
    enum { FIRST_CHOOSES_SECOND_OR_THIRD = 0xca, FIRST_TWO_DIFFER_BUT_NOT_THIRD = 0x14 };
    const struct step *step = &steps[segment->kind];
    __m512i entries = _mm512_load_si512(bucket), words = for_each_way(segment),
            span = for_each_way(step->span);
    /* Without this, the compiler loads the bucket twice. */
    __asm__("" : "+v"(entries));
    __m512i above_least = _mm512_sub_epi32(entries, _mm512_add_epi32(words, for_each_way(step->least)));
    __m512i excess = _mm512_ternarylogic_epi32(_mm512_max_epu32(above_least, span), span,
                                               for_each_way(step->ignored), FIRST_TWO_DIFFER_BUT_NOT_THIRD);
    excess |= _mm512_shuffle_epi32(excess, _MM_PERM_BADC);
    __mmask8 fits = _mm512_testn_epi64_mask(excess, excess);
    __m512i after =
        _mm512_ternarylogic_epi32(for_each_way(step->kept), entries, words, FIRST_CHOOSES_SECOND_OR_THIRD);
    entries = _mm512_mask_or_epi64(entries, fits, after, for_each_way(step->new_state));
    /*
     * This keeps the compiler from making a masked store, for which the connection's next segment would wait.
     */
    __asm__("" : "+v"(entries));
    _mm512_store_si512(bucket, entries);
    return fits;
}

static HG_WIDE uint64_t take_steps_wide(struct hg_progress_table table, const struct hg_segments *segments,
                                        uint64_t set)
{
#pragma GCC unroll 2
    for (; set; set &= set - 1) {
        size_t i = _tzcnt_u64(set);
        if (unlikely(!take_step_wide(hg_progress_bucket_of(&table, segments->homes[i]), &segments->all[i])))
            break;
    }
    return set;
}

#endif

uint64_t hg_take_usual_steps(const struct hg_progress_table *table, const struct hg_segments *segments,
                             uint64_t set)
{
#ifdef __x86_64__
    if (hg_wide_vectors)
        return take_steps_wide(*table, segments, set);
#endif
    while (set && take_step(table, segments->homes[rte_bsf64(set)], &segments->all[rte_bsf64(set)]))
        set &= set - 1;
    return set;
}
