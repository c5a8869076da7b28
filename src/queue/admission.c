#include "queue/admission.h"

/* The last quarter of a queue is this many steps. Each doubles the age that may enter, from YOUNGEST. */
#define STEPS 16u
#define YOUNGEST 16u
#define STEPS_KEPT_FROM_OPENINGS 4u

enum fate { ADMIT, PARK, SHED, OVERFLOW };

static enum fate decide(struct hg_admission *admission, const struct hg_tx *tx, const struct rte_mbuf *frame,
                        unsigned load)
{
    unsigned quarter = tx->depth / 4, age = hg_tag_age(frame);
    unsigned room = load < tx->depth ? tx->depth - load : 0;

    if (room < hg_buffer_cost(frame))
        return OVERFLOW;
    if (!HG_SHEDDING)
        return ADMIT;
    if (room > quarter)
        return ADMIT;

    unsigned steps_left = room * STEPS / quarter;
    unsigned parked = age < HG_ESTABLISHED ? hg_parking_count(tx->parking, frame) : 0;
    /* A flood also pushes half-open connections out of the table, and then their age starts again. */
    bool goes_on = age >= HG_ESTABLISHED || (age && parked == HG_MOST_PARKED);

    /* Opening packets get at most every other place, and none of the last. */
    if (!goes_on) {
        if (!admission->credit || steps_left < STEPS_KEPT_FROM_OPENINGS || parked)
            return PARK;
        admission->credit--;
        return ADMIT;
    }
    if (age > YOUNGEST << steps_left)
        return SHED;
    admission->credit += admission->credit < tx->depth / 8;
    return ADMIT;
}

unsigned hg_admit(struct hg_admission *admission, struct hg_tx *tx, struct rte_mbuf *const frames[],
                  unsigned count, struct rte_mbuf *admitted[HG_MOST_ADMITTED])
{
    unsigned kept = 0, load = admission->load;
    if (load < tx->depth / 2)
        admission->credit = tx->depth / 8;

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        switch (decide(admission, tx, frame, load)) {
        case ADMIT:
            if (hg_tag_age(frame) <= YOUNGEST && load + HG_MOST_PARKED < tx->depth) {
                unsigned released = hg_unpark(tx, frame, admitted + kept);
                kept += released;
                load += released;
            }
            load += hg_buffer_cost(frame);
            admitted[kept++] = frame;
            break;
        case PARK:
            hg_park(tx, frame);
            break;
        case SHED:
            hg_tx_drop(tx, frame, HG_GROUP_DROP_SHED);
            break;
        case OVERFLOW:
            hg_tx_drop(tx, frame, HG_GROUP_DROP_QUEUE_FULL);
            break;
        }
    }
    return kept;
}
