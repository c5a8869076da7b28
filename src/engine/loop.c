#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "engine/lcore.h"

#define CHORE_INTERVAL HG_MILLISECOND
#define SHARING_INTERVAL (10 * HG_MILLISECOND)

/* In one chore. A million connections take two seconds. */
#define FEWEST_SWEPT 64u
#define MOST_SWEPT 1024u

#define YIELD_FOR (50 * HG_MICROSECOND)
#define LONGEST_SLEEP HG_MILLISECOND

struct timers {
    uint64_t chores, sharing;
};

static void take_snapshot(struct hg_lcore *lcore)
{
    const struct hg_snapshot *snapshot = atomic_load_explicit(&lcore->crew->snapshot, memory_order_acquire);
    lcore->worker.snapshot = snapshot;
    lcore->sender.framings = snapshot->framings;
    lcore->sender.depth = snapshot->depth;
}

static void share_load(struct hg_lcore *lcore)
{
    const struct hg_plan *plan = &lcore->crew->plan;
    struct hg_load *load = &lcore->worker.load;
    for (unsigned sensor = 0; sensor < lcore->worker.snapshot->slots; sensor++) {
        uint64_t given = 0;
        for (unsigned i = plan->first_worker; i < plan->first_worker + plan->workers; i++)
            given += lcore->crew->lcores[i]->worker.load.given[sensor];
        load->elsewhere[sensor] = given - load->given[sensor];
    }
}

static void do_chores(struct hg_lcore *lcore, struct timers *timers, uint64_t now)
{
    timers->chores = now + CHORE_INTERVAL;
    hg_worker_advance(&lcore->worker, now);
    hg_worker_sweep(&lcore->worker,
                    RTE_MIN(FEWEST_SWEPT + lcore->worker.flows.counts.active / 256, MOST_SWEPT));
    hg_receiver_expire(&lcore->receiver, now);
    hg_tend_rings(lcore, true);
    hg_parking_expire(&lcore->sender);
    if (lcore->worker.snapshot->balances && now >= timers->sharing) {
        timers->sharing = now + SHARING_INTERVAL;
        share_load(lcore);
    }
}

static bool is_jammed(struct hg_jams *jams)
{
    return unlikely(jams->count) && hg_still_jammed(jams);
}

/* Queue by queue in turn, so that the two legs of a tap stay close in time. */
static unsigned poll_inputs(struct hg_lcore *lcore)
{
    const struct hg_plan *plan = &lcore->crew->plan;
    struct hg_receiver *receiver = &lcore->receiver;
    unsigned taken = 0;
    for (unsigned i = 0; i < receiver->queue_count; i++) {
        if (is_jammed(&lcore->jammed_inboxes) || is_jammed(&lcore->jammed_outboxes))
            break;
        struct hg_input_queue *input = &receiver->queues[receiver->next_queue];
        if (++receiver->next_queue == receiver->queue_count)
            receiver->next_queue = 0;

        struct rte_mbuf *frames[HG_BURST];
        unsigned count;
        taken += hg_receive(receiver, input, lcore->worker.now, frames, &count);
        if (count && plan->pipeline && plan->workers == 1)
            hg_hand_over(lcore, plan->first_worker, frames, count);
        else if (count)
            hg_work(&lcore->worker, frames, count, true);
    }
    return taken;
}

/* A jammed inbox elsewhere does not stop this, or two lcores could wait for each other. */
static unsigned poll_inbox(struct hg_lcore *lcore)
{
    if (!lcore->inbox || is_jammed(&lcore->jammed_outboxes))
        return 0;
    struct rte_mbuf *frames[HG_BURST];
    unsigned count = rte_ring_sc_dequeue_burst(lcore->inbox, (void **)frames, HG_BURST, NULL);
    if (!count)
        return 0;
    hg_prefetch_frames(frames, count);
    hg_work(&lcore->worker, frames, count, lcore->crew->plan.workers == 1);
    return count;
}

static unsigned poll_outbox(struct hg_lcore *lcore)
{
    struct rte_mbuf *frames[HG_BURST];
    unsigned count =
        lcore->outbox ? rte_ring_sc_dequeue_burst(lcore->outbox, (void **)frames, HG_BURST, NULL) : 0;
    if (!count)
        return 0;
    /* Their worker may have known of a sensor that this lcore's snapshot does not have yet. */
    take_snapshot(lcore);
    hg_route(lcore, frames, count);
    return count;
}

static void drain(struct hg_lcore *lcore, uint64_t now)
{
    hg_receiver_expire(&lcore->receiver, UINT64_MAX);
    bool empty = !hg_datagrams_holding(&lcore->worker.datagrams);
    hg_worker_release_all(&lcore->worker);
    for (unsigned i = 0; i < lcore->outlet_count; i++)
        empty &= hg_outlet_is_empty(lcore->outlets[i]);
    if (empty && !lcore->jammed_outboxes.count)
        lcore->pulse.drained_at = now;
    else
        lcore->pulse.worked_at = hg_clock_now(lcore->crew->clock);
}

/* The longer the silence, the longer the sleep, so a pause between bursts costs little delay. */
static void idle(const struct hg_lcore *lcore, uint64_t silence)
{
    if (lcore->spins)
        rte_pause();
    else if (silence < YIELD_FOR)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)RTE_MIN(silence / 4, LONGEST_SLEEP)}, NULL);
}

int hg_lcore_run(void *argument)
{
    struct hg_lcore *lcore = argument;
    struct hg_crew *crew = lcore->crew;
    struct hg_pulse *pulse = &lcore->pulse;
    struct timers timers = {0};
    prctl(PR_SET_TIMERSLACK, (unsigned long)HG_MICROSECOND);

    uint64_t now = hg_clock_now(crew->clock);
    for (enum hg_phase phase;
         (phase = atomic_load_explicit(&crew->phase, memory_order_relaxed)) != HG_STOPPED;) {
        take_snapshot(lcore);
        lcore->worker.now = lcore->sender.now = now;
        if (unlikely(now >= timers.chores))
            do_chores(lcore, &timers, now);

        unsigned flushed = hg_flush_outlets(lcore), packets = poll_outbox(lcore) + poll_inbox(lcore);
        if (likely(phase == HG_RUNNING))
            packets += poll_inputs(lcore);
        else if (!packets)
            drain(lcore, now);
        if (lcore->sender.hurried && packets < HG_BURST)
            hg_tend_rings(lcore, false);
        lcore->sender.hurried = packets >= HG_BURST;
        rte_rcu_qsbr_quiescent(crew->readers, lcore->index);

        if (!packets && !flushed)
            idle(lcore, now - pulse->worked_at);
        uint64_t began = now;
        now = hg_clock_now(crew->clock);
        pulse->polls++;
        if (packets || flushed) {
            pulse->packets += packets;
            pulse->busy += now - began;
            pulse->worked_at = now;
        }
    }
    return 0;
}
