/*
 * Gives every fragment the flow and the verdicts of its datagram's first fragment. Nothing is reassembled,
 * and memory is fixed. Only the lcore that owns a table may use it.
 */
#pragma once

#include <headgate/limits.h>

#include "base/text.h"
#include "flow/signature.h"

#define HG_FRAGMENT_WAIT (100 * HG_MILLISECOND)
#define HG_HELD_FRAGMENTS 2048
#define HG_DATAGRAM_SETS 4096
#define HG_DATAGRAM_WAYS 4
#define HG_RECENT_PIECES 4096

/* The top-level rules, then each group's. */
#define HG_RULESETS (1 + HG_MAX_GROUPS)

/* What only a first fragment shows. */
struct hg_datagram {
    struct hg_kept_tuple flow;
    uint32_t verdicts[HG_RULESETS]; /* as a rule set stores them; 0 passes */
    uint8_t macs[2 * HG_MAC];
    bool has_macs;
    uint8_t traits;
    bool is_aggregate : 1;  /* as in hg_packet */
    bool is_duplicate : 1;  /* a wrapper around a packet that --dedup has seen before */
    uint8_t wrapper_levels; /* of fragmentation, from this one inwards, around a tunnel of the site's own */
};

/* Hands back a fragment that was held. datagram is NULL if its first fragment never came. */
typedef void hg_release_fn(void *context, void *fragment, const struct hg_datagram *datagram);

struct hg_datagram_entry {
    struct hg_datagram datagram;
    uint32_t bytes_seen, bytes_in_all;    /* the latter is 0 until the last fragment comes */
    uint16_t first_waiting, last_waiting; /* indexes into held, plus one */
    bool known, complete;
    bool doubled; /* its first fragment came more than once */
};

struct hg_fragment_stats {
    uint64_t held;      /* fragments that had to wait for their first one */
    uint64_t unmatched; /* and those for which it never came */
};

struct hg_datagrams {
    hg_release_fn *release;
    void *context;
    struct hg_fragment_stats *stats; /* in the lcore's block of counters */
    uint32_t oldest, next, cost;     /* of held, a FIFO in which released slots stay as gaps */

    struct {
        void *fragment;
        uint64_t deadline;
        uint16_t entry, next_waiting, cost;
    } held[HG_HELD_FRAGMENTS];
    struct {
        uint64_t signatures[HG_DATAGRAM_WAYS], times[HG_DATAGRAM_WAYS];
    } sets[HG_DATAGRAM_SETS];
    struct {
        uint64_t digest, time;
    } recent_pieces[HG_RECENT_PIECES];
    struct hg_datagram_entry entries[HG_DATAGRAM_SETS * HG_DATAGRAM_WAYS];
};

/* Returns the datagram's signature. Fragments inside a foreign tunnel never share one with those outside. */
uint64_t hg_sign_datagram(const struct hg_secret *secret, const struct hg_fragment *fragment, bool foreign);

/* Records a first fragment, and releases those that waited for it. */
void hg_datagrams_first(struct hg_datagrams *datagrams, uint64_t signature,
                        const struct hg_fragment *fragment, const struct hg_datagram *datagram, uint64_t now);

/*
 * Returns what the first fragment showed. If that is not known yet, it returns NULL and holds handle until
 * the release callback gives it back. cost is how much of HG_HELD_FRAGMENTS the fragment uses.
 */
const struct hg_datagram *hg_datagrams_later(struct hg_datagrams *datagrams, uint64_t signature,
                                             const struct hg_fragment *fragment, void *handle, unsigned cost,
                                             uint64_t now);

static inline bool hg_datagrams_holding(const struct hg_datagrams *datagrams)
{
    return datagrams->cost != 0;
}

/* Releases what has waited long enough. */
void hg_datagrams_expire(struct hg_datagrams *datagrams, uint64_t now);
