/*
 * The frames that wait for their turn. They lie in a ring in the order of their arrival, and those that leave
 * early leave gaps. The frames of one connection also form a circular list, from the oldest to the newest.
 */
#pragma once

#include "datapath/progress.h"

#define HG_WAITING_PLACES (1u << HG_PLACE_BITS)

struct hg_waiting_frame {
    struct rte_mbuf *frame; /* NULL once it has left */
    uint64_t since;
    struct hg_segment segment;
    uint32_t home;
    uint32_t later; /* the place of the next frame of its connection */
};

struct hg_waiting_frames {
    unsigned oldest, end; /* they count on past the last place */
    unsigned load;        /* the sum of hg_buffer_cost */
    struct hg_waiting_frame places[HG_WAITING_PLACES];
};

/* Adds a frame behind the others of its connection. The ring must not be full. */
static inline void hg_waiting_add(struct hg_waiting_frames *waiting, struct hg_progress *connection,
                                  const struct hg_segment *segment, struct rte_mbuf *frame, uint64_t since)
{
    unsigned place = waiting->end++ % HG_WAITING_PLACES;
    waiting->places[place] = (struct hg_waiting_frame){frame, since, *segment, connection->home, place};
    if (connection->state & HG_HAS_WAITING) {
        struct hg_waiting_frame *last = &waiting->places[connection->last_waiting];
        waiting->places[place].later = last->later;
        last->later = place;
    }
    connection->last_waiting = place;
    connection->state |= HG_HAS_WAITING;
    waiting->load += hg_buffer_cost(frame);
}

/* The segment of a connection's oldest frame, or NULL. It stays valid until the next frame is added. */
static inline const struct hg_segment *hg_waiting_first(const struct hg_waiting_frames *waiting,
                                                        const struct hg_progress *connection)
{
    if (!(connection->state & HG_HAS_WAITING))
        return NULL;
    return &waiting->places[waiting->places[connection->last_waiting].later].segment;
}

/*
 * How many frames of a connection wait before the SYN-ACK for its SYN. It is 0 if that is not among the first
 * few.
 */
static inline unsigned hg_waiting_before_syn_ack(const struct hg_waiting_frames *waiting,
                                                 const struct hg_progress *connection)
{
    enum { MOST_SEARCHED = 32 };
    unsigned place = connection->last_waiting;
    for (unsigned before = 0; connection->state & HG_HAS_WAITING && before < MOST_SEARCHED; before++) {
        place = waiting->places[place].later;
        if (hg_answers_syn(connection, &waiting->places[place].segment))
            return before;
        if (place == connection->last_waiting)
            break;
    }
    return 0;
}

/* Takes out the oldest frame of a connection that has one. */
static inline struct rte_mbuf *hg_waiting_take_first(struct hg_waiting_frames *waiting,
                                                     struct hg_progress *connection)
{
    struct hg_waiting_frame *last = &waiting->places[connection->last_waiting];
    struct hg_waiting_frame *first = &waiting->places[last->later];
    struct rte_mbuf *frame = first->frame;
    first->frame = NULL;
    last->later = first->later;
    if (first == last)
        connection->state &= ~(uint32_t)HG_HAS_WAITING;
    waiting->load -= hg_buffer_cost(frame);
    return frame;
}

/* The oldest frame of all, or NULL. It also frees the places before that one. */
static inline const struct hg_waiting_frame *hg_waiting_oldest(struct hg_waiting_frames *waiting)
{
    for (; waiting->oldest != waiting->end; waiting->oldest++)
        if (waiting->places[waiting->oldest % HG_WAITING_PLACES].frame)
            return &waiting->places[waiting->oldest % HG_WAITING_PLACES];
    return NULL;
}

/* Whether the oldest frame must leave before another can be added. */
static inline bool hg_waiting_is_full(struct hg_waiting_frames *waiting)
{
    return hg_waiting_oldest(waiting) && waiting->end - waiting->oldest == HG_WAITING_PLACES;
}
