#include "queue/admission.h"

/*
 * The last quarter of a queue is divided into levels of free room. At level 0 a connection may have had
 * NEVER_SHED_AGE packets and still enter. Each level above doubles that limit.
 */
#define HEADROOM_LEVELS 16u
#define NEVER_SHED_AGE 16u
#define MIN_LEVEL_FOR_OPENING 4u

enum decision { ADMIT, PARK, SHED, OVERFLOW };

static enum decision decide(struct hg_admission *admission, const struct hg_tx *tx,
                            const struct rte_mbuf *frame, unsigned load)
{
    unsigned quarter = tx->depth / 4, age = hg_tag_age(frame);
    unsigned room = load < tx->depth ? tx->depth - load : 0;

    if (room < hg_buffer_cost(frame))
        return OVERFLOW;
    if (!HG_SHEDDING)
        return ADMIT;
    if (room > quarter)
        return ADMIT;

    unsigned headroom_level = room * HEADROOM_LEVELS / quarter;
    enum hg_parked parked = age < HG_ESTABLISHED ? hg_parking_state(tx->parking, frame) : HG_NOTHING_PARKED;
    /* A flood also pushes half-open connections out of the table, and then their age starts again. */
    bool established = age >= HG_ESTABLISHED || (age && parked == HG_OPENING_PARKED);

    /*
     * When a queue is over 75% full, each packet of an established connection earns the credit for one
     * opening packet, so those take about half of the free slots. Over 94% they take none.
     */
    if (!established) {
        if (!admission->credit || headroom_level < MIN_LEVEL_FOR_OPENING || parked != HG_NOTHING_PARKED)
            return PARK;
        admission->credit--;
        return ADMIT;
    }
    if (age > NEVER_SHED_AGE << headroom_level)
        return SHED;
    admission->credit += admission->credit < tx->depth / 8;
    return ADMIT;
}

/* Starts to fetch what parking or shedding these frames will read, so that the cache misses overlap. */
static void prefetch_tables(const struct hg_tx *tx, struct rte_mbuf *const frames[], unsigned count,
                            bool is_crowded)
{
    for (unsigned i = 0; i < count; i++) {
        if (hg_tag_age(frames[i]) <= NEVER_SHED_AGE)
            hg_parking_prefetch(tx->parking, frames[i]);
        if (is_crowded && hg_tag_age(frames[i]) >= HG_ESTABLISHED && tx->recorder)
            hg_prefetch_losses(&tx->recorder->losses, hg_tag_signature(frames[i]));
    }
}

unsigned hg_admit(struct hg_admission *admission, struct hg_tx *tx, struct rte_mbuf *const frames[],
                  unsigned count, struct rte_mbuf *admitted[HG_MOST_ADMITTED])
{
    struct rte_mbuf *refused[HG_BURST];
    unsigned kept = 0, refused_count = 0, load = admission->load;
    if (load < tx->depth / 2)
        admission->credit = tx->depth / 8;
    prefetch_tables(tx, frames, count, load + count > tx->depth / 4 * 3);

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        switch (decide(admission, tx, frame, load)) {
        case ADMIT:
            if (hg_tag_age(frame) <= NEVER_SHED_AGE && load + HG_MOST_PARKED < tx->depth) {
                for (unsigned released = hg_unpark(tx, frame, admitted + kept); released; released--)
                    load += hg_buffer_cost(admitted[kept++]);
            }
            load += hg_buffer_cost(frame);
            admitted[kept++] = frame;
            continue;
        case PARK:
            hg_park(tx, frame);
            break;
        case SHED:
            hg_tx_count_drop(tx, frame, HG_GROUP_DROP_SHED);
            break;
        case OVERFLOW:
            hg_tx_count_drop(tx, frame, HG_GROUP_DROP_QUEUE_FULL);
            break;
        }
        refused[refused_count++] = frame;
    }
    if (refused_count)
        rte_pktmbuf_free_bulk(refused, refused_count);
    return kept;
}
