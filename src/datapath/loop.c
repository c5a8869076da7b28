#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "datapath/lcore.h"

#define HOUSEKEEPING_INTERVAL HG_MILLISECOND
#define LOAD_SYNC_INTERVAL (10 * HG_MILLISECOND)

#define YIELD_FOR (50 * HG_MICROSECOND)
#define LONGEST_SLEEP HG_MILLISECOND
/* A lone frame should reach the reader of a feed within a millisecond. */
#define LONGEST_SLEEP_WITH_FEEDS (400 * HG_MICROSECOND)

/* Without time stamps, frames that arrive on different inputs during one sleep may change places. */
#define LONGEST_SLEEP_WITHOUT_STAMPS (20 * HG_MICROSECOND)

/* Polling a kernel interface takes from the kernel the cache lines that it is filling. Its ring can wait. */
#define SHORTEST_SLEEP_WITH_INTERFACES (50 * HG_MICROSECOND)

struct timers {
    uint64_t housekeeping, load_sync;
};

static void load_snapshot(struct hg_lcore *lcore)
{
    const struct hg_snapshot *snapshot =
        atomic_load_explicit(&lcore->dataplane->snapshot, memory_order_acquire);
    lcore->worker.snapshot = snapshot;
    lcore->receiver.stamps = snapshot->needs_arrival;
    lcore->recorder.recording = snapshot->recording;
    lcore->recorder.parser = &snapshot->parser;
    lcore->tx.encaps = snapshot->encaps;
    lcore->tx.depth = snapshot->depth;
}

static void read_other_workers_load(struct hg_lcore *lcore)
{
    const struct hg_roles *roles = &lcore->dataplane->roles;
    struct hg_load *load = &lcore->worker.load;
    for (unsigned sensor = 0; sensor < lcore->worker.snapshot->slots; sensor++) {
        uint64_t sent = 0;
        for (unsigned i = roles->first_worker; i < roles->first_worker + roles->workers; i++)
            sent += lcore->dataplane->lcores[i]->worker.load.sent[sensor];
        load->sent_by_others[sensor] = sent - load->sent[sensor];
    }
}

static void do_housekeeping(struct hg_lcore *lcore, struct timers *timers, uint64_t now)
{
    timers->housekeeping = now + HOUSEKEEPING_INTERVAL;
    lcore->longest_sleep = lcore->worker.snapshot->has_feeds ? LONGEST_SLEEP_WITH_FEEDS : LONGEST_SLEEP;
    if (lcore->receiver.unwrapper)
        lcore->receiver.unwrapper->ethertype = lcore->worker.snapshot->parser.ethertype;
    hg_worker_advance(&lcore->worker, now);
    hg_worker_sweep(&lcore->worker, hg_worker_sweep_pace(&lcore->worker));
    hg_receiver_expire(&lcore->receiver, now);
    hg_service_sensor_rings(lcore, true);
    hg_parking_expire(&lcore->tx);
    if (lcore->worker.snapshot->balances && now >= timers->load_sync) {
        timers->load_sync = now + LOAD_SYNC_INTERVAL;
        read_other_workers_load(lcore);
    }
}

static bool is_congested(struct hg_congested_rings *congested)
{
    return unlikely(congested->count) && hg_still_congested(congested);
}

static bool next_stage_is_congested(struct hg_lcore *lcore)
{
    return is_congested(&lcore->to_inboxes.outgoing.congested) || is_congested(&lcore->to_outboxes.congested);
}

static unsigned use_for_sending(const struct hg_lcore *lcore)
{
    return lcore->txq_count ? HG_PREPENDS_AND_FREES : 0;
}

/*
 * Call it after a burst of this size. The next will need about as many buffers from others as the last one
 * did.
 */
static void fetch_free_buffers(struct hg_lcore *lcore, unsigned count)
{
    /* In parallel mode, this burst's buffers will be freed on top of them. An RX lcore frees none. */
    unsigned skip = lcore->dataplane->roles.pipeline ? count : 0;
    unsigned wanted = RTE_MIN(lcore->frames_sent_away + lcore->frames_sent_away / 4, count);
    hg_fetch_free_buffers(lcore->receiver.queues[0].port, skip, wanted,
                          use_for_sending(lcore) | (lcore->receiver.stamps ? HG_STAMPS : 0));
    lcore->frames_sent_away = 0;
}

static inline void forward_received(struct hg_lcore *lcore, struct rte_mbuf *frames[], unsigned count)
{
    const struct hg_roles *roles = &lcore->dataplane->roles;
    if (count && lcore->frames_sent_away)
        fetch_free_buffers(lcore, count);
    if (count && roles->pipeline && roles->workers == 1)
        hg_hand_over(lcore, roles->first_worker, frames, count);
    else if (count)
        hg_classify(&lcore->worker, frames, count, true);
}

/* Returns whether the inputs are kernel interfaces whose backlog can wait for a ring's reader, and should. */
static bool pauses_for_readers(struct hg_lcore *lcore)
{
    if (!lcore->tx.more_waiting && !lcore->pacing.pause_ends)
        return false;
    const struct hg_snapshot *snapshot = lcore->worker.snapshot;
    unsigned fullest = 0;
    for (unsigned slot = 0; slot < snapshot->slots; slot++)
        if (snapshot->rings[slot] && snapshot->keeps_flows_in[slot])
            fullest = RTE_MAX(fullest, rte_ring_count(snapshot->rings[slot]->ring));
    /* Looking at the kernel's rings misses the cache, so it is left until it can matter. */
    if (hg_pacing_is_crowded(&lcore->pacing, fullest, snapshot->depth) &&
        !hg_receiver_can_wait(&lcore->receiver))
        fullest = 0;
    lcore->pacing.is_unlimited = snapshot->has_only_a_file;
    return hg_pacing_pauses(&lcore->pacing, fullest, snapshot->depth, lcore->worker.now);
}

static uint64_t strays_so_far(const struct hg_lcore *lcore)
{
    return lcore->to_stray_rings.count + lcore->to_stray_rings.outgoing.total;
}

/* During a stop it reads nothing, and only passes on the frames that were held for their order. */
static unsigned poll_inputs_in_order(struct hg_lcore *lcore, bool stopping)
{
    if (next_stage_is_congested(lcore))
        return stopping;
    const struct hg_parser *parser = &lcore->worker.snapshot->parser;
    const uint64_t strays_before = strays_so_far(lcore);
    const struct hg_ordered_burst burst =
        stopping ? hg_order_drain(lcore->receiver.order, parser)
                 : hg_receive_in_order(&lcore->receiver, parser, lcore->worker.now);
    lcore->worker.burst.ipv4_headers = burst.ipv4_headers;
    forward_received(lcore, burst.frames, burst.count);
    lcore->worker.burst.ipv4_headers = NULL;
    return burst.count + (unsigned)(strays_so_far(lcore) - strays_before);
}

/* Takes one burst from each queue of the one input. */
static unsigned poll_input(struct hg_lcore *lcore)
{
    struct hg_receiver *receiver = &lcore->receiver;
    unsigned taken = 0;
    for (unsigned i = 0; i < receiver->queue_count; i++) {
        if (next_stage_is_congested(lcore))
            break;
        struct hg_input_queue *input = &receiver->queues[receiver->next_queue];
        if (++receiver->next_queue == receiver->queue_count)
            receiver->next_queue = 0;

        struct rte_mbuf *frames[HG_BURST];
        unsigned count;
        taken += hg_receive(receiver, input, lcore->worker.now, frames, &count);
        forward_received(lcore, frames, count);
    }
    return taken;
}

/* This goes on even if another lcore's inbox is congested. Otherwise two lcores could wait for each other. */
static unsigned poll_inbox(struct hg_lcore *lcore)
{
    struct rte_ring *inbox = lcore->dataplane->inboxes[lcore->index];
    if (!inbox || is_congested(&lcore->to_outboxes.congested))
        return 0;
    struct rte_mbuf **frames;
    unsigned uses = HG_READS_BYTES | use_for_sending(lcore);
    unsigned count = hg_take_incoming(&lcore->from_inbox, inbox, uses, &frames);
    if (count)
        hg_classify(&lcore->worker, frames, count, lcore->dataplane->roles.workers == 1);
    return count;
}

static unsigned poll_outbox(struct hg_lcore *lcore)
{
    struct rte_ring *outbox = lcore->dataplane->outboxes[lcore->index];
    if (!outbox)
        return 0;
    struct rte_mbuf **frames;
    unsigned uses = (lcore->worker.snapshot->has_feeds ? HG_READS_BYTES : 0) | use_for_sending(lcore);
    unsigned count = hg_take_incoming(&lcore->from_outbox, outbox, uses, &frames);
    if (!count)
        return 0;
    /* Their worker may have known of a sensor that this lcore's snapshot does not have yet. */
    load_snapshot(lcore);
    hg_transmit(lcore, frames, count);
    return count;
}

static bool keeps_frames_for_others(const struct hg_lcore *lcore)
{
    return lcore->to_inboxes.outgoing.total || lcore->to_outboxes.total ||
           lcore->to_stray_rings.outgoing.total;
}

/* Releases what this lcore still holds, and tells the control thread whether anything was left. */
static void drain_for_stop(struct hg_lcore *lcore, uint64_t now)
{
    hg_receiver_expire(&lcore->receiver, UINT64_MAX);
    bool empty = !hg_worker_holds_fragments(&lcore->worker);
    hg_worker_release_all(&lcore->worker);
    hg_service_sensor_rings(lcore, true);
    for (unsigned i = 0; i < lcore->txq_count; i++)
        empty &= hg_txq_is_empty(lcore->txqs[i]);
    empty &= !keeps_frames_for_others(lcore);
    if (empty && !lcore->to_outboxes.congested.count)
        lcore->stats.drained_at = now;
    else
        lcore->stats.worked_at = hg_clock_now(lcore->dataplane->clock);
}

/* The longer the silence, the longer the sleep, so a pause between bursts costs little delay. */
static void idle(const struct hg_lcore *lcore, uint64_t idle_ns)
{
    const struct hg_receiver *receiver = &lcore->receiver;
    uint64_t longest =
        receiver->order && !receiver->by_time ? LONGEST_SLEEP_WITHOUT_STAMPS : lcore->longest_sleep;
    uint64_t shortest = hg_receiver_reads_interfaces(receiver) ? SHORTEST_SLEEP_WITH_INTERFACES : 0;
    uint64_t sleep_ns = RTE_MAX(idle_ns / 4, shortest);
    if (lcore->dataplane->lcore_info[lcore->index].spins)
        rte_pause();
    else if (idle_ns < YIELD_FOR && !shortest)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)RTE_MIN(sleep_ns, longest)}, NULL);
}

int hg_lcore_run(void *argument)
{
    struct hg_lcore *lcore = argument;
    struct hg_dataplane *dataplane = lcore->dataplane;
    struct hg_lcore_stats *stats = &lcore->stats;
    struct timers timers = {0};
    const bool reads_interfaces = hg_receiver_reads_interfaces(&lcore->receiver);
    prctl(PR_SET_TIMERSLACK, (unsigned long)HG_MICROSECOND);

    uint64_t now = hg_clock_now(dataplane->clock);
    for (enum hg_phase phase;
         (phase = atomic_load_explicit(&dataplane->phase, memory_order_relaxed)) != HG_STOPPED;) {
        load_snapshot(lcore);
        lcore->worker.now = lcore->tx.now = now;
        if (unlikely(now >= timers.housekeeping))
            do_housekeeping(lcore, &timers, now);

        unsigned flushed = hg_flush_txqs(lcore), packets = poll_outbox(lcore) + poll_inbox(lcore);
        const bool pauses = reads_interfaces && phase == HG_RUNNING && pauses_for_readers(lcore);
        if (lcore->receiver.order && !pauses)
            packets += poll_inputs_in_order(lcore, phase != HG_RUNNING);
        else if (likely(phase == HG_RUNNING && !pauses))
            packets += poll_input(lcore);
        if (unlikely(phase != HG_RUNNING) && !packets)
            drain_for_stop(lcore, now);
        if (lcore->tx.more_waiting && packets < HG_BURST)
            hg_service_sensor_rings(lcore, false);
        lcore->tx.more_waiting = packets >= HG_BURST;
        if (keeps_frames_for_others(lcore))
            hg_flush_outgoing(lcore, lcore->tx.more_waiting);
        rte_rcu_qsbr_quiescent(dataplane->rcu, lcore->index);

        if (!packets && !flushed)
            idle(lcore, now - stats->worked_at);
        uint64_t began = now;
        now = hg_clock_now(dataplane->clock);
        stats->polls++;
        if (packets || flushed) {
            stats->packets += packets;
            stats->busy_ns += now - began;
            stats->worked_at = now;
        }
    }
    return 0;
}
