/*
 * Without stamps, each queue is a leg, and the legs take turns. A leg whose next frame is ahead of what it
 * answers stalls while the others are read. That costs far less than setting the frame aside, and brings a
 * backlog on the legs into step. It stalls only while the lcore has other frames to forward, and only for a
 * few bursts, so a frame that never finds its turn holds up nothing.
 *
 * With stamps, the merged queues are one leg. The strays from other lcores are a further leg in either case.
 */
#include "datapath/order.h"

#include <stdlib.h>

#include "base/memory.h"
#include "datapath/merge.h"

/* How many turns one burst may stall in vain. Its leg gets at least one in this many of an lcore's reads. */
#define MOST_STALLS 4

/* Bounds the time of one call, when all that is read has to wait or is not for the sensors. */
#define MOST_TURNS 128

/* A part of a burst costs the later passes nearly as much as a whole one, so a call tries to fill it. */
#define TURNS_TO_FILL 8

struct leg {
    struct hg_segmented_burst burst;
    struct hg_queue_reader *reader; /* NULL for the merged queues */
    uint64_t sequenced_through;     /* all that had arrived at this time has entered the sequencer */
    unsigned stalls;                /* of this burst */
    bool flows;                     /* its last turn finished a burst, and more seems to be coming */
};

struct hg_order {
    struct hg_sequencer *sequencer;
    struct hg_queue_reader *readers, stray_reader;
    struct hg_merge *merge; /* NULL without stamps */
    struct hg_strays *strays;
    unsigned leg_count, next_leg;
    struct leg legs[];
};

static size_t size_of_order(unsigned legs)
{
    return sizeof(struct hg_order) + legs * sizeof(struct leg);
}

struct hg_order *hg_order_create(const struct hg_order_conf *conf)
{
    unsigned input_legs = conf->by_time ? 1 : conf->queue_count, legs = input_legs + !!conf->strays;
    struct hg_order *order = hg_zeroed(size_of_order(legs));
    order->leg_count = legs;
    order->sequencer = hg_sequencer_create(&conf->secret, conf->stats);
    order->readers = hg_need(calloc(conf->queue_count, sizeof *order->readers));
    for (unsigned i = 0; i < conf->queue_count; i++)
        order->readers[i] =
            (struct hg_queue_reader){.read = conf->read, .context = conf->context, .number = i};
    order->merge = conf->by_time ? hg_merge_create(order->readers, conf->queue_count) : NULL;
    for (unsigned i = 0; i < input_legs && !order->merge; i++)
        order->legs[i].reader = &order->readers[i];
    order->strays = conf->strays;
    order->stray_reader = (struct hg_queue_reader){.read = hg_strays_read, .context = conf->strays};
    if (conf->strays)
        order->legs[input_legs].reader = &order->stray_reader;
    return order;
}

void hg_order_destroy(struct hg_order *order)
{
    if (!order)
        return;
    hg_sequencer_destroy(order->sequencer);
    free(order->merge);
    free(order->readers);
    hg_release_zeroed(order, size_of_order(order->leg_count));
}

static bool is_stalled(const struct leg *leg)
{
    return leg->burst.first != leg->burst.end;
}

static bool any_leg_flows(const struct hg_order *order)
{
    bool flows = false;
    for (unsigned i = 0; i < order->leg_count; i++)
        flows |= order->legs[i].flows;
    return flows;
}

/* Makes the leg's burst of the frames that have just been read into it, less those that are strays here. */
static void prepare(struct hg_order *order, struct leg *leg, const struct hg_parser *parser, unsigned count,
                    uint64_t now)
{
    struct hg_segmented_burst *burst = &leg->burst;
    hg_sequencer_prepare(order->sequencer, parser, burst, count, now);
    if (likely(!order->strays || !count || !burst->segments.not_plain || leg->reader == &order->stray_reader))
        return;
    unsigned kept =
        hg_strays_send_away(order->strays, parser, burst->frames, count, burst->segments.not_plain);
    if (kept != count)
        hg_sequencer_prepare(order->sequencer, parser, burst, kept, now);
}

/* Returns whether there was anything to read. */
static bool merge_burst(struct hg_order *order, struct leg *leg, const struct hg_parser *parser, uint64_t now)
{
    struct hg_burst_read read = hg_merge_read(order->merge, now, leg->burst.frames);
    prepare(order, leg, parser, read.count, now);
    hg_sequencer_add(order->sequencer, &leg->burst, false);
    leg->sequenced_through = hg_merged_through(order->merge);
    return read.taken || read.count;
}

/* Goes on with the leg's burst, or reads a new one. Returns false if the leg had nothing. */
static bool advance_leg(struct hg_order *order, struct leg *leg, const struct hg_parser *parser, uint64_t now)
{
    struct hg_queue_reader *reader = leg->reader;
    bool was_stalled = is_stalled(leg), had_frames = was_stalled;
    if (!was_stalled) {
        struct hg_burst_read read = hg_queue_read(reader, now, leg->burst.frames);
        prepare(order, leg, parser, read.count, now);
        leg->stalls = 0;
        had_frames = read.taken;
    }
    unsigned stalled_at = leg->burst.first;
    hg_sequencer_add(order->sequencer, &leg->burst, true);
    bool stalled_in_vain = was_stalled && leg->burst.first == stalled_at;
    if (stalled_in_vain && (++leg->stalls == MOST_STALLS || !any_leg_flows(order)))
        hg_sequencer_add(order->sequencer, &leg->burst, false);

    leg->flows = !is_stalled(leg) && reader->is_busy;
    if (!is_stalled(leg))
        leg->sequenced_through = reader->read_through;
    return had_frames;
}

/* Returns false if the leg whose turn it was had nothing. */
static bool take_turn(struct hg_order *order, const struct hg_parser *parser, uint64_t now)
{
    struct leg *leg = &order->legs[order->next_leg];
    if (++order->next_leg == order->leg_count)
        order->next_leg = 0;
    /* The strays are read even then. Otherwise two lcores could wait for each other. */
    if (order->strays && leg->reader != &order->stray_reader && hg_strays_are_backed_up(order->strays))
        return false;
    return leg->reader ? advance_leg(order, leg, parser, now) : merge_burst(order, leg, parser, now);
}

/* Waiting counts only as far as every leg has come, so that an lcore's own delays end no wait. */
static void expire(struct hg_order *order)
{
    uint64_t through = UINT64_MAX;
    for (unsigned i = 0; i < order->leg_count; i++)
        through = RTE_MIN(through, order->legs[i].sequenced_through);
    hg_sequencer_expire(order->sequencer, through > HG_ORDER_WAIT ? through - HG_ORDER_WAIT : 0);
}

struct hg_ordered_burst hg_order_receive(struct hg_order *order, const struct hg_parser *parser, uint64_t now)
{
    for (unsigned turn = 0, idle_turns = 0; turn < MOST_TURNS && idle_turns < order->leg_count; turn++) {
        unsigned ready = hg_sequencer_ready(order->sequencer);
        if (ready >= HG_BURST || (ready && turn >= TURNS_TO_FILL))
            break;
        idle_turns = take_turn(order, parser, now) ? 0 : idle_turns + 1;
    }
    expire(order);
    return hg_sequencer_take(order->sequencer);
}

/* Puts into the sequencer one burst of what has been read. Returns false if there is none. */
static bool add_leftover(struct hg_order *order, const struct hg_parser *parser)
{
    struct leg *leg = order->legs;
    if (order->merge)
        hg_sequencer_prepare(order->sequencer, parser, &leg->burst,
                             hg_merge_drain(order->merge, leg->burst.frames), 0);
    for (; leg < order->legs + order->leg_count; leg++) {
        if (leg->reader == &order->stray_reader && !is_stalled(leg))
            prepare(order, leg, parser, hg_queue_read(leg->reader, 0, leg->burst.frames).count, 0);
        if (is_stalled(leg)) {
            hg_sequencer_add(order->sequencer, &leg->burst, false);
            return true;
        }
    }
    return false;
}

struct hg_ordered_burst hg_order_drain(struct hg_order *order, const struct hg_parser *parser)
{
    while (!hg_sequencer_ready(order->sequencer))
        if (!add_leftover(order, parser)) {
            hg_sequencer_expire(order->sequencer, UINT64_MAX);
            break;
        }
    return hg_sequencer_take(order->sequencer);
}
