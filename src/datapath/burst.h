/*
 * What the passes know of one burst. Each array is indexed by a frame's place in the burst, which never
 * changes. A set of frames is a mask with a bit for each place.
 */
#pragma once

#include <assert.h>

#include <rte_vect.h>

#include "flow/datagrams.h"
#include "flow/table.h"

static_assert(HG_BURST == 64, "a set of frames is one word");

/* These share a byte with enum hg_trait. A plain frame has no bit of either set. */
enum hg_burst_trait {
    HG_NOT_PLAIN = 1 << 5,
    HG_FRAGMENT = 1 << 6,       /* its flow and its verdicts are in its hg_mbuf_priv */
    HG_LATER_FRAGMENT = 1 << 7, /* it is a fragment, and not the first */
    /* The rules see other headers in these frames than their connection's, so its verdict does not apply. */
    HG_UNCACHED = HG_FOREIGN | HG_ICMP_ERROR | HG_FRAGMENT,
};

struct hg_burst {
    /* From an order, if the frames come from one: their IPv4 headers, as in hg_segments. Otherwise NULL. */
    const uint8_t *const *ipv4_headers;

    /* From hg_parse_and_steer. */
    struct rte_mbuf *const *frames;
    uint64_t owned;      /* not dropped, held or handed over; the other places must not be touched */
    uint64_t plain;      /* hg_parse_plain was enough */
    uint64_t parsed;     /* their entry in packets is filled in; see hg_packet_of */
    uint64_t uncached;   /* they have a trait of HG_UNCACHED */
    uint64_t not_ip;     /* their flow has no IP addresses */
    uint64_t aggregates; /* they may hold more packets than the one that was parsed, so nothing drops them */
    uint64_t measured;   /* if such a frame is plain, with_payload says whether it has any */
    uint64_t with_payload;
    uint64_t untagged;     /* these are plain and have no VLAN tag; others may be so too */
    uint64_t with_control; /* these have SYN, FIN or RST; others may too */
    struct hg_tuple flows[HG_BURST];
    struct hg_tuple trusted[HG_BURST]; /* what the rules see of a frame that is not plain */
    uint64_t signatures[HG_BURST];
    uint8_t directions[HG_BURST], traits[HG_BURST];
    uint8_t owners[HG_BURST]; /* if there are several workers */

    /* From hg_track. */
    uint64_t tracked_slowly; /* the others have their entry's first sensor in sensors[0] already */
    uint64_t revisited;      /* those, and all whose entry had HG_FLOW_REVISIT */
    uint64_t created;        /* the first frame of a new entry */
    uint64_t reopened;       /* a SYN on the ports of a connection that both sides had closed */
    uint64_t refreshed;      /* every connection that is in use has a frame here every few seconds */
    struct hg_flow *entries[HG_BURST];
    uint32_t ages[HG_BURST];

    /* From hg_apply_rules. A later pass may take frames away from a group, and must count them. */
    uint64_t wanted[HG_MAX_GROUPS];
    _Alignas(16) uint32_t verdicts[HG_RULESETS][HG_BURST];

    /* From the passes of the shunt rules, while there is a recording. hg_record empties it again. */
    uint64_t shunted_by_rule[HG_RULESETS];

    /* From hg_place. */
    uint8_t sensors[HG_MAX_GROUPS][HG_BURST];

    struct hg_packet packets[HG_BURST];
};

/* The set that holds only this place. */
static inline uint64_t hg_bit(size_t place)
{
    return UINT64_C(1) << place;
}

/* Runs the next statement for each place in a set, in order. The set is evaluated once. */
#define HG_FOR_EACH_FRAME(place, set)                                                                        \
    for (uint64_t place##_rest = (set), place;                                                               \
         place##_rest && ((place) = (uint64_t)__builtin_ctzll(place##_rest), true);                          \
         place##_rest &= place##_rest - 1)

static inline unsigned hg_count_frames(uint64_t set)
{
    return (unsigned)__builtin_popcountll(set);
}

/* Returns the frames in the set that have one of these traits. */
static inline uint64_t hg_frames_with_trait(const struct hg_burst *burst, uint64_t set, uint8_t traits)
{
    /* Eight at a time: each byte is reduced to its top bit, and a product gathers those in the top byte. */
    const uint64_t bytes = UINT64_C(0x0101010101010101), gather = UINT64_C(0x0002040810204081);
    uint64_t found = 0;
    for (unsigned first = 0; first < HG_BURST && set >> first; first += 8) {
        uint64_t some = le64toh(hg_load64(burst->traits + first)) & traits * bytes;
        uint64_t tops = (((some & 0x7f * bytes) + 0x7f * bytes) | some) & 0x80 * bytes;
        found |= tops * gather >> 56 << first;
    }
    return found & set;
}

/* Returns the frames in the set for which (value & bits) >= least. It does not branch on a value. */
static inline uint64_t hg_frames_at_least(uint64_t set, const uint32_t values[HG_BURST], uint32_t bits,
                                          uint32_t least)
{
    uint64_t found = 0;
#ifdef RTE_ARCH_X86
    typedef uint32_t lanes __attribute__((vector_size(16), may_alias));
    for (unsigned first = 0; first < HG_BURST && set >> first; first += 16) {
        const lanes *four = (const lanes *)(values + first);
        __m128i low =
            _mm_packs_epi32((__m128i)((four[0] & bits) >= least), (__m128i)((four[1] & bits) >= least));
        __m128i high =
            _mm_packs_epi32((__m128i)((four[2] & bits) >= least), (__m128i)((four[3] & bits) >= least));
        found |= (uint64_t)_mm_movemask_epi8(_mm_packs_epi16(low, high)) << first;
    }
#else
    HG_FOR_EACH_FRAME (i, set)
        found |= (uint64_t)((values[i] & bits) >= least) << i;
#endif
    return found & set;
}
