#include "flow/datagrams.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* As long as hosts wait for the rest of a datagram. */
#define LIFETIME (60 * HG_SECOND)

uint64_t hg_sign_datagram(const struct hg_secret *secret, const struct hg_fragment *fragment, bool foreign)
{
    struct hg_tuple ends = {
        .addresses = fragment->addresses, .width = fragment->width, .protocol = fragment->protocol};
    struct hg_signature signature = hg_sign(secret, &ends);
    return hg_sign_within(secret, signature.value,
                          (uint64_t)fragment->id << 3 | fragment->by_capwap << 2 | signature.direction << 1 |
                              foreign);
}

/* The datagram may be forged, so it is treated like the contents of a foreign tunnel and never shunted. */
static void mark_untrusted(struct hg_datagram *datagram)
{
    datagram->traits |= HG_FOREIGN;
}

static void release_one(struct hg_datagrams *datagrams, struct hg_datagram_entry *entry)
{
    __typeof__(datagrams->held[0]) *held = &datagrams->held[entry->first_waiting - 1];
    entry->first_waiting = held->next_waiting;
    datagrams->cost -= held->cost;
    datagrams->stats->unmatched += !entry->known;
    /* A new fragment after a complete datagram may belong to another one, whose first fragment is late. */
    if (entry->complete) {
        memset(entry->datagram.verdicts, 0, sizeof entry->datagram.verdicts);
        entry->datagram.is_duplicate = false;
        mark_untrusted(&entry->datagram);
    }
    datagrams->release(datagrams->context, held->fragment, entry->known ? &entry->datagram : NULL);
    held->fragment = NULL;

    if (entry->complete && !entry->first_waiting)
        entry->bytes_seen = entry->bytes_in_all = 0;
}

static void release_all(struct hg_datagrams *datagrams, struct hg_datagram_entry *entry)
{
    while (entry->first_waiting)
        release_one(datagrams, entry);
}

/* The oldest held fragment is always at the head of its own entry's list. */
static void release_oldest(struct hg_datagrams *datagrams)
{
    unsigned oldest = datagrams->oldest++ % HG_HELD_FRAGMENTS;
    if (datagrams->held[oldest].fragment)
        release_one(datagrams, &datagrams->entries[datagrams->held[oldest].entry]);
}

void hg_datagrams_expire(struct hg_datagrams *datagrams, uint64_t now)
{
    while (datagrams->oldest != datagrams->next &&
           datagrams->held[datagrams->oldest % HG_HELD_FRAGMENTS].deadline < now)
        release_oldest(datagrams);
}

static struct hg_datagram_entry *find_or_add_entry(struct hg_datagrams *datagrams, uint64_t signature,
                                                   uint64_t now)
{
    unsigned index = signature % HG_DATAGRAM_SETS, way = 0, oldest = 0;
    __typeof__(datagrams->sets[0]) *set = &datagrams->sets[index];
    for (; way < HG_DATAGRAM_WAYS && set->signatures[way] != signature; way++)
        if (set->times[way] < set->times[oldest])
            oldest = way;

    bool found = way < HG_DATAGRAM_WAYS;
    way = found ? way : oldest;
    struct hg_datagram_entry *entry = &datagrams->entries[index * HG_DATAGRAM_WAYS + way];
    if (!found || now > set->times[way] + LIFETIME) {
        release_all(datagrams, entry);
        entry->bytes_seen = entry->bytes_in_all = 0;
        entry->known = entry->complete = entry->doubled = false;
        set->signatures[way] = signature;
    }
    /*
     * All frames of a burst have the same time. Make this way strictly the newest, or the burst could evict
     * it.
     */
    uint64_t latest = now;
    for (unsigned other = 0; other < HG_DATAGRAM_WAYS; other++)
        if (set->times[other] >= latest)
            latest = set->times[other] + 1;
    set->times[way] = latest;
    return entry;
}

/* Once all is seen, the id is free for another datagram, whose early fragments must wait for their own. */
static void count_bytes(struct hg_datagram_entry *entry, const struct hg_fragment *fragment)
{
    entry->bytes_seen += fragment->length;
    if (!fragment->more)
        entry->bytes_in_all = (uint32_t)fragment->offset + fragment->length;
    if (entry->known && !entry->complete && entry->bytes_in_all && entry->bytes_seen >= entry->bytes_in_all) {
        entry->complete = true;
        entry->bytes_seen = entry->bytes_in_all = 0;
    }
}

static bool same_flow(const struct hg_kept_tuple *a, const struct hg_kept_tuple *b)
{
    return a->tuple.ports == b->tuple.ports && a->tuple.protocol == b->tuple.protocol &&
           a->tuple.width == b->tuple.width &&
           memcmp(a->addresses, b->addresses, (size_t)2 * a->tuple.width) == 0;
}

void hg_datagrams_first(struct hg_datagrams *datagrams, uint64_t signature,
                        const struct hg_fragment *fragment, const struct hg_datagram *datagram, uint64_t now)
{
    struct hg_datagram_entry *entry = find_or_add_entry(datagrams, signature, now);
    /* A copy with the original's id must not make the original's other fragments duplicates. */
    if (datagram->is_duplicate && entry->known && !entry->datagram.is_duplicate)
        return;
    bool repeated = entry->known && !entry->complete;
    struct hg_datagram merged = *datagram;
    /*
     * The low bit of a verdict means drop. If any first fragment with this id passed, the rest pass. That
     * holds even after the datagram seemed whole, since the fragments that completed it may have been forged.
     */
    for (unsigned set = 0; entry->known && set < HG_RULESETS; set++)
        if (merged.verdicts[set] & ~entry->datagram.verdicts[set] & 1)
            merged.verdicts[set] = 0;
    merged.is_aggregate |= repeated && entry->datagram.is_aggregate;

    if (repeated &&
        ((entry->datagram.traits & HG_FOREIGN) || !same_flow(&entry->datagram.flow, &merged.flow)))
        mark_untrusted(&merged);

    entry->datagram = merged;
    entry->known = true;
    entry->complete = false;
    entry->doubled = repeated;
    release_all(datagrams, entry);
    if (!repeated)
        count_bytes(entry, fragment);
}

static void hold(struct hg_datagrams *datagrams, struct hg_datagram_entry *entry, void *handle, unsigned cost,
                 uint64_t now)
{
    while (datagrams->next - datagrams->oldest == HG_HELD_FRAGMENTS ||
           datagrams->cost + cost > HG_HELD_FRAGMENTS)
        release_oldest(datagrams);

    uint16_t at = datagrams->next++ % HG_HELD_FRAGMENTS;
    datagrams->held[at] = (__typeof__(datagrams->held[0])){.fragment = handle,
                                                           .deadline = now + HG_FRAGMENT_WAIT,
                                                           .entry = (uint16_t)(entry - datagrams->entries),
                                                           .cost = (uint16_t)cost};
    if (entry->first_waiting)
        datagrams->held[entry->last_waiting - 1].next_waiting = at + 1;
    else
        entry->first_waiting = at + 1;
    entry->last_waiting = at + 1;
    datagrams->cost += cost;
    datagrams->stats->held++;
}

/* Returns whether a piece with this place in its datagram and these first bytes has just been seen. */
static bool note_piece(struct hg_datagrams *datagrams, uint64_t signature, const struct hg_fragment *fragment,
                       uint64_t now)
{
    enum { BYTES_COMPARED = 64 };
    uint64_t digest = XXH3_64bits_withSeed(
        fragment->bytes, fragment->captured < BYTES_COMPARED ? fragment->captured : BYTES_COMPARED,
        signature + ((uint64_t)fragment->offset << 16 | fragment->length));
    __typeof__(datagrams->recent_pieces[0]) *recent = &datagrams->recent_pieces[digest % HG_RECENT_PIECES];
    if (recent->digest == digest && now <= recent->time + HG_FRAGMENT_WAIT)
        return true;
    recent->digest = digest;
    recent->time = now;
    return false;
}

const struct hg_datagram *hg_datagrams_later(struct hg_datagrams *datagrams, uint64_t signature,
                                             const struct hg_fragment *fragment, void *handle, unsigned cost,
                                             uint64_t now)
{
    struct hg_datagram_entry *entry = find_or_add_entry(datagrams, signature, now);
    /*
     * A mirror that sent the first fragment twice sends the others twice too. The last one's copy comes when
     * the datagram is complete, and must not wait for another first fragment.
     */
    if (note_piece(datagrams, signature, fragment, now) && entry->doubled && entry->complete)
        return &entry->datagram;
    bool ready = entry->known && !entry->complete;
    if (!ready)
        hold(datagrams, entry, handle, cost, now);
    count_bytes(entry, fragment);
    return ready ? &entry->datagram : NULL;
}
