#include "split/offline.h"

#include <stdlib.h>

#include <bsd/stdlib.h>

#include "base/memory.h"
#include "control/dataplane_builder.h"
#include "control/policy_builder.h"
#include "control/snapshot_builder.h"
#include "datapath/worker.h"
#include "eal/eal.h"
#include "flow/capacity.h"

/* Address space only: pages that are not used cost nothing. */
#define HEAP_FOR_RULES_AND_BUFFERS ((size_t)1536 << 20)
#define BUFFERS (HG_HELD_FRAGMENTS + 2 * HG_POOL_CACHE + 4 * HG_BURST)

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
    uint64_t received, clock, burst_start;
    unsigned count;
    struct rte_mbuf *burst[HG_BURST];
    struct hg_lcore_stats stats;
};

/* The frame's time in the capture. Its hg_mbuf_priv has the datapath's clock, which never runs backwards. */
static uint64_t *capture_time_of(struct rte_mbuf *frame)
{
    return (uint64_t *)(hg_priv_of(frame) + 1);
}

static void deliver_all(void *context, struct rte_mbuf *frames[], unsigned count)
{
    struct hg_offline *offline = context;
    for (unsigned i = 0; i < count; i++) {
        struct hg_record record = {.bytes = hg_bytes(frames[i]),
                                   .length = frames[i]->pkt_len,
                                   .wire_length = hg_priv_of(frames[i])->wire_length,
                                   .time = *capture_time_of(frames[i])};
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

static int start(struct hg_offline *offline, const struct hg_config *config, struct hg_error *error)
{
    struct hg_pool_sizes sizes = {
        .plain = BUFFERS, .jumbo = 1, .priv_size = sizeof(struct hg_mbuf_priv) + sizeof(uint64_t)};
    struct hg_worker_conf conf = {.flows = hg_flow_options_of(config),
                                  .recorded = true,
                                  .stats = &offline->stats,
                                  .emit = deliver_all,
                                  .context = offline};
    if (!conf.flows.capacity)
        conf.flows.capacity = hg_default_capacity(0, hg_memory_at_hand());
    arc4random_buf(&conf.secret, sizeof conf.secret);
    return hg_eal_start_private(HEAP_FOR_RULES_AND_BUFFERS, error) ||
                   hg_policy_compile(offline->policy, NULL, 1, SOCKET_ID_ANY, error) ||
                   hg_pools_create(&conf.pools, sizes, SOCKET_ID_ANY, error) ||
                   hg_worker_init(&offline->worker, &conf, error)
               ? -1
               : 0;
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
    offline->deliver = deliver;
    offline->context = context;
    offline->policy = hg_policy_read(config, link, error);
    if (!offline->policy || start(offline, config, error)) {
        destroy(offline);
        return NULL;
    }
    hg_policy_print_notices(offline->policy);
    offline->worker.snapshot = offline->snapshot =
        snapshot_with_all_sensors_up(config, offline->policy, link);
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
    struct rte_mbuf_ext_shared_info *storage = hg_need(malloc(sizeof *storage + length));
    *storage = (struct rte_mbuf_ext_shared_info){.free_cb = free_storage, .fcb_opaque = storage, .refcnt = 1};
    rte_pktmbuf_attach_extbuf(frame, storage + 1, RTE_BAD_IOVA,
                              (uint16_t)RTE_MIN(length, (uint32_t)UINT16_MAX), storage);
    frame->data_len = frame->buf_len;
    frame->pkt_len = length;
    return frame;
}

void hg_offline_feed(struct hg_offline *offline, const struct hg_record *record)
{
    offline->clock = RTE_MAX(offline->clock, record->time);
    if (offline->count == HG_BURST || (offline->count && offline->clock - offline->burst_start >= BURST_SPAN))
        run_burst(offline);
    if (!offline->count)
        offline->burst_start = offline->clock;

    const struct hg_pools *pools = &offline->worker.conf.pools;
    struct rte_mbuf *frame = record->length <= HG_BUFFER_ROOM ? hg_need(hg_buffer_take(pools, record->length))
                                                              : take_long_buffer(pools, record->length);
    memcpy(hg_bytes(frame), record->bytes, record->length);
    hg_priv_of(frame)->wire_length = record->wire_length;
    hg_priv_of(frame)->time = offline->clock;
    *capture_time_of(frame) = record->time;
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
                                       .untracked = stats->flows.untracked};
    memcpy(totals.dropped, stats->dropped, sizeof totals.dropped);
    totals.group_dropped[HG_GROUP_DROP_RULE] = stats->group_rule_drops[0];
    for (unsigned sensor = 0; sensor < HG_MAX_SENSORS; sensor++)
        totals.group_dropped[HG_GROUP_DROP_SHUNTED] += stats->sensors[sensor].dropped[HG_GROUP_DROP_SHUNTED];
    destroy(offline);
    return totals;
}
