#include "sensor/gate.h"

/* The last quarter of a queue is this many steps. Each doubles the age that may enter, from YOUNGEST. */
#define STEPS 16u
#define YOUNGEST 16u
#define STEPS_KEPT_FROM_OPENINGS 4u

enum fate { ADMIT, PARK, SHED, OVERFLOW };

static enum fate decide(struct hg_gate *gate, const struct hg_sender *sender, const struct rte_mbuf *frame,
                        unsigned load)
{
    unsigned quarter = sender->depth / 4, age = hg_tag_age(frame);
    unsigned room = load < sender->depth ? sender->depth - load : 0;

    if (room < hg_buffer_cost(frame))
        return OVERFLOW;
    if (!HG_SHEDDING)
        return ADMIT;
    if (room > quarter)
        return ADMIT;

    unsigned steps_left = room * STEPS / quarter;
    unsigned parked = age < HG_ESTABLISHED ? hg_parking_count(sender->parking, frame) : 0;
    /* A flood also pushes half-open connections out of the table, and then their age starts again. */
    bool goes_on = age >= HG_ESTABLISHED || (age && parked == HG_MOST_PARKED);

    /* Opening packets get at most every other place, and none of the last. */
    if (!goes_on) {
        if (!gate->credit || steps_left < STEPS_KEPT_FROM_OPENINGS || parked)
            return PARK;
        gate->credit--;
        return ADMIT;
    }
    if (age > YOUNGEST << steps_left)
        return SHED;
    gate->credit += gate->credit < sender->depth / 8;
    return ADMIT;
}

unsigned hg_gate_admit(struct hg_gate *gate, struct hg_sender *sender, struct rte_mbuf *const frames[],
                       unsigned count, struct rte_mbuf *admitted[HG_MOST_ADMITTED])
{
    unsigned kept = 0, load = gate->load;
    if (load < sender->depth / 2)
        gate->credit = sender->depth / 8;

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        switch (decide(gate, sender, frame, load)) {
        case ADMIT:
            if (hg_tag_age(frame) <= YOUNGEST && load + HG_MOST_PARKED < sender->depth) {
                unsigned released = hg_unpark(sender, frame, admitted + kept);
                kept += released;
                load += released;
            }
            load += hg_buffer_cost(frame);
            admitted[kept++] = frame;
            break;
        case PARK:
            hg_park(sender, frame);
            break;
        case SHED:
            hg_sender_drop(sender, frame, HG_GROUP_DROP_SHED);
            break;
        case OVERFLOW:
            hg_sender_drop(sender, frame, HG_GROUP_DROP_QUEUE_FULL);
            break;
        }
    }
    return kept;
}
