#include "split/offline.h"

#include <stdlib.h>

#include <bsd/stdlib.h>

#include "base/memory.h"
#include "buffer/arrival.h"
#include "control/dataplane_builder.h"
#include "control/policy_builder.h"
#include "control/snapshot_builder.h"
#include "datapath/side_tables.h"
#include "datapath/worker.h"
#include "eal/eal.h"
#include "flow/capacity.h"
#include "split/capture_clock.h"

/* Address space only: pages that are not used cost nothing. */
#define HEAP_FOR_RULES_AND_BUFFERS ((size_t)1536 << 20)
#define BUFFERS (HG_HELD_FRAGMENTS + HG_JOINER_BUFFERS + 2 * HG_POOL_CACHE + 4 * HG_BURST)
#define JUMBO_BUFFERS (HG_JOINER_BUFFERS / HG_JUMBO_COST + 2 * HG_BURST) /* for joined frames */

/* Frames this close in time share a burst, and so a reading of the clock. */
#define BURST_SPAN HG_MILLISECOND

/* With no more connections than this, the table is not swept. */
#define UNSWEPT_FLOWS 50000u

struct hg_offline {
    struct hg_worker worker;
    hg_deliver_fn *deliver;
    void *context;
    struct hg_policy *policy;
    struct hg_snapshot *snapshot;
    struct hg_capture_clock clock;
    uint64_t received, burst_start;
    uint64_t dedup_lead; /* how far the clock of --dedup is ahead of the other */
    int link_type;       /* of the last frame, or -1 */
    unsigned count;
    struct rte_mbuf *burst[HG_BURST];
    struct hg_lcore_stats stats;
};

static void deliver_all(void *context, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_offline *offline = context;
    for (unsigned i = 0; i < count; i++) {
        struct hg_record record = {.bytes = hg_bytes(frames[i]),
                                   .length = frames[i]->pkt_len,
                                   .wire_length = hg_original_length(frames[i]),
                                   .time = hg_arrived_at(frames[i]),
                                   .link_type = hg_priv_of(frames[i])->link_type};
        offline->deliver(offline->context, hg_tag_sensor(frames[i]), &record);
    }
    rte_pktmbuf_free_bulk(frames, count);
}

static struct hg_snapshot *snapshot_with_all_sensors_up(const struct hg_config *config,
                                                        const struct hg_policy *policy, enum hg_link link)
{
    struct hg_sensor *sensors = hg_need(calloc(config->sensor_count, sizeof *sensors));
    struct hg_sensor_state states[HG_MAX_SENSORS];
    for (unsigned slot = 0; slot < config->sensor_count; slot++) {
        sensors[slot].config = config->sensors[slot];
        states[slot] = (struct hg_sensor_state){.sensor = &sensors[slot]};
    }
    struct hg_snapshot *snapshot = hg_snapshot_create(&(struct hg_snapshot_parts){
        .config = config, .policy = policy, .link = link, .states = states, .slots = config->sensor_count});
    free(sensors);
    return snapshot;
}

static int start(struct hg_offline *offline, const struct hg_config *config, enum hg_link link,
                 struct hg_error *error)
{
    struct hg_pool_sizes sizes = {
        .plain = BUFFERS, .jumbo = JUMBO_BUFFERS, .priv_size = sizeof(struct hg_mbuf_priv)};
    struct hg_worker_conf conf = {.flows = hg_flow_options_of(config),
                                  .recorded = true,
                                  .stats = &offline->stats,
                                  .emit = deliver_all,
                                  .context = offline};
    if (!conf.flows.capacity)
        conf.flows.capacity = hg_default_capacity(0, hg_memory_at_hand());
    arc4random_buf(&conf.secret, sizeof conf.secret);
    if (hg_eal_start_private(HEAP_FOR_RULES_AND_BUFFERS, error) ||
        hg_policy_compile(offline->policy, NULL, 1, SOCKET_ID_ANY, error) ||
        hg_pools_create(&conf.pools, sizes, SOCKET_ID_ANY, error) ||
        hg_worker_init(&offline->worker, &conf, error))
        return -1;
    offline->worker.snapshot = offline->snapshot =
        snapshot_with_all_sensors_up(config, offline->policy, link);
    return hg_reserve_side_tables(&offline->worker.flows, offline->snapshot, error);
}

static void destroy(struct hg_offline *offline)
{
    hg_worker_free(&offline->worker);
    hg_snapshot_free(offline->snapshot);
    hg_policy_free(offline->policy);
    hg_release_zeroed(offline, sizeof *offline);
}

struct hg_offline *hg_offline_create(const struct hg_config *config, enum hg_link link,
                                     hg_deliver_fn *deliver, void *context, struct hg_error *error)
{
    struct hg_offline *offline = hg_zeroed(sizeof *offline);
    offline->link_type = -1;
    offline->deliver = deliver;
    offline->context = context;
    offline->policy = hg_policy_read(config, link, error);
    if (!offline->policy || start(offline, config, link, error)) {
        destroy(offline);
        return NULL;
    }
    hg_policy_print_notices(offline->policy);
    return offline;
}

static void run_burst(struct hg_offline *offline)
{
    struct hg_worker *worker = &offline->worker;
    hg_worker_advance(worker, offline->burst_start);
    /* Here the sweep serves only to make room. On a small capture it would cost more than all other work. */
    if (offline->stats.flows.active > RTE_MIN(worker->flows.capacity / 4, UNSWEPT_FLOWS))
        hg_worker_sweep(worker, 8 * offline->count);
    hg_classify(worker, offline->burst, offline->count, true);
    offline->count = 0;
}

static void free_storage(void *bytes __rte_unused, void *storage)
{
    free(storage);
}

/* A frame too long for the pool gets an external buffer. Only pkt_len can hold its full length. */
static struct rte_mbuf *take_long_buffer(const struct hg_pools *pools, uint32_t length)
{
    struct rte_mbuf *frame = hg_need(rte_pktmbuf_alloc(pools->plain));
    uint32_t room = RTE_PKTMBUF_HEADROOM + length;
    struct rte_mbuf_ext_shared_info *storage = hg_need(malloc(sizeof *storage + room));
    *storage = (struct rte_mbuf_ext_shared_info){.free_cb = free_storage, .fcb_opaque = storage, .refcnt = 1};
    rte_pktmbuf_attach_extbuf(frame, storage + 1, RTE_BAD_IOVA, (uint16_t)RTE_MIN(room, (uint32_t)UINT16_MAX),
                              storage);
    frame->data_off = RTE_PKTMBUF_HEADROOM;
    frame->data_len = frame->buf_len - RTE_PKTMBUF_HEADROOM;
    frame->pkt_len = length;
    return frame;
}

/* Under any link but Ethernet, the worker reads each frame by the link type in its private data. */
static void expect_link_type(struct hg_offline *offline, uint16_t link_type)
{
    offline->link_type = link_type;
    if (hg_link_of_number(link_type) != HG_LINK_ETHERNET)
        offline->snapshot->parser.link = hg_link_of_number(link_type);
}

void hg_offline_feed(struct hg_offline *offline, const struct hg_record *record)
{
    /* What follows a step back beyond the window is no copy of what came just before the step. */
    uint64_t window = offline->snapshot->dedup_window;
    if (hg_capture_clock_advance(&offline->clock, record->time) > window)
        offline->dedup_lead += window + 1;
    uint64_t now = offline->clock.now;
    if (offline->count == HG_BURST || (offline->count && now - offline->burst_start >= BURST_SPAN))
        run_burst(offline);
    if (!offline->count)
        offline->burst_start = now;
    if (record->link_type != offline->link_type)
        expect_link_type(offline, record->link_type);

    const struct hg_pools *pools = &offline->worker.conf.pools;
    struct rte_mbuf *frame = record->length <= HG_BUFFER_ROOM ? hg_need(hg_buffer_take(pools, record->length))
                                                              : take_long_buffer(pools, record->length);
    memcpy(hg_bytes(frame), record->bytes, record->length);
    hg_stamp(frame, hg_stamp_at(record->time));
    hg_record_cut(frame, RTE_MAX(record->wire_length, record->length) - record->length);
    hg_priv_of(frame)->time = now + offline->dedup_lead;
    hg_priv_of(frame)->link_type = record->link_type;
    offline->burst[offline->count++] = frame;
    offline->received++;
}

struct hg_offline_totals hg_offline_finish(struct hg_offline *offline)
{
    struct hg_worker *worker = &offline->worker;
    run_burst(offline);
    hg_worker_release_all(worker);

    const struct hg_lcore_stats *stats = &offline->stats;
    struct hg_offline_totals totals = {.received = offline->received,
                                       .unmatched_fragments = stats->fragments.unmatched,
                                       .untracked = stats->flows.untracked,
                                       .unseen = stats->unseen};
    memcpy(totals.dropped, stats->dropped, sizeof totals.dropped);
    totals.group_dropped[HG_GROUP_DROP_RULE] = stats->group_rule_drops[0];
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++) {
        for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
            totals.group_dropped[reason] += stats->sensors[sensor].dropped[reason];
        totals.shunted_bytes += stats->sensors[sensor].shunted_bytes;
    }
    destroy(offline);
    return totals;
}
