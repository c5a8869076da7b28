#include "harness.h"

#include <err.h>
#include <stdlib.h>

#include <rte_eth_ring.h>

#include "base/memory.h"
#include "control/dataplane_builder.h"
#include "datapath/side_tables.h"
#include "eal/eal.h"
#include "flow/capacity.h"
#include "words.h"

static struct hg_error error;

static void insist(bool done)
{
    if (!done)
        errx(1, "%s", error.text);
}

struct hg_pools harness_pools(void)
{
    static struct hg_pools pools;
    struct hg_pool_sizes sizes = {
        .plain = HARNESS_BUFFERS, .jumbo = 1100, .priv_size = sizeof(struct hg_mbuf_priv)};
    if (!pools.plain)
        insist(!hg_eal_start_private((size_t)1 << 30, &error) &&
               !hg_pools_create(&pools, sizes, SOCKET_ID_ANY, &error));
    return pools;
}

unsigned harness_buffers_in_use(void)
{
    return rte_mempool_in_use_count(harness_pools().plain) + rte_mempool_in_use_count(harness_pools().jumbo);
}

struct rte_mbuf *harness_buffer(const uint8_t *bytes, uint32_t length)
{
    struct hg_pools pools = harness_pools();
    return hg_need(hg_buffer_of(&pools, bytes, length));
}

uint16_t harness_port(const char *name, unsigned slots, struct rte_ring **rx, struct rte_ring **tx)
{
    harness_pools();
    char ring[RTE_RING_NAMESIZE];
    snprintf(ring, sizeof ring, "%s.rx", name);
    *rx = hg_need(rte_ring_create(ring, slots, SOCKET_ID_ANY, RING_F_EXACT_SZ));
    snprintf(ring, sizeof ring, "%s.tx", name);
    *tx = hg_need(rte_ring_create(ring, slots, SOCKET_ID_ANY, RING_F_EXACT_SZ));
    int port = rte_eth_from_rings(name, rx, 1, tx, 1, 0);
    if (port < 0)
        errx(1, "cannot make the port %s", name);
    return (uint16_t)port;
}

static void count(void *context, struct rte_mbuf *frames[], unsigned number)
{
    struct harness *harness = context;
    for (unsigned i = 0; i < number; i++) {
        uint8_t sensor = hg_tag_sensor(frames[i]);
        harness->stats.sensors[sensor].delivered++;
        harness->last_sensors[harness->sensors[sensor].config.group] = sensor;
    }
    rte_pktmbuf_free_bulk(frames, number);
}

void harness_reload(struct harness *harness)
{
    struct hg_policy *policy = hg_policy_read(harness->config, HG_LINK_ETHERNET, &error);
    insist(policy && !hg_policy_compile(policy, harness->policy, 1, SOCKET_ID_ANY, &error));
    hg_policy_free(harness->policy);
    hg_snapshot_free(harness->snapshot);
    harness->policy = policy;
    harness->worker.snapshot = harness->snapshot =
        hg_snapshot_create(&(struct hg_snapshot_parts){.config = harness->config,
                                                       .policy = policy,
                                                       .states = harness->states,
                                                       .slots = harness->config->sensor_count});
    insist(!hg_reserve_side_tables(&harness->worker.flows, harness->snapshot, &error));
}

struct harness *harness_create(const char *options)
{
    char *line = hg_format("headgate -i 0 %s", options);
    struct hg_strings words = words_of(line);
    struct harness *harness = hg_zeroed(sizeof *harness);
    harness->config = hg_config_load(HG_DAEMON, (int)words.count, words.items, &error);
    hg_strings_clear(&words);
    free(line);
    insist(harness->config != NULL);

    for (unsigned slot = 0; slot < harness->config->sensor_count; slot++) {
        harness->sensors[slot].config = harness->config->sensors[slot];
        harness->states[slot].sensor = &harness->sensors[slot];
    }
    struct hg_worker_conf conf = {
        .secret = {{hg_scramble(1), hg_scramble(2), hg_scramble(3), hg_scramble(4)}},
        .pools = harness_pools(),
        .flows = hg_flow_options_of(harness->config),
        .stats = &harness->stats,
        .emit = count,
        .context = harness};
    if (!conf.flows.capacity)
        conf.flows.capacity = hg_default_capacity(0, HARNESS_MEMORY);
    insist(!hg_worker_init(&harness->worker, &conf, &error));
    harness_reload(harness);
    return harness;
}

void harness_destroy(struct harness *harness)
{
    hg_worker_release_all(&harness->worker);
    hg_worker_free(&harness->worker);
    hg_snapshot_free(harness->snapshot);
    hg_policy_free(harness->policy);
    hg_config_free(harness->config);
    hg_release_zeroed(harness, sizeof *harness);
}

void harness_feed(struct harness *harness, const uint8_t *bytes, uint32_t length)
{
    struct rte_mbuf *frame = harness_buffer(bytes, length);
    hg_classify(&harness->worker, &frame, 1, true);
}

uint64_t harness_delivered(const struct harness *harness)
{
    uint64_t sum = 0;
    for (unsigned slot = 0; slot < harness->config->sensor_count; slot++)
        sum += harness->stats.sensors[slot].delivered;
    return sum;
}

uint64_t harness_accounted(const struct harness *harness, unsigned group)
{
    struct hg_sensor_stats stats = {0};
    for (unsigned slot = 0; slot < harness->config->sensor_count; slot++)
        if (harness->sensors[slot].config.group == group)
            hg_sensor_stats_add(&stats, &harness->stats.sensors[slot], 1);
    uint64_t sum = stats.delivered + harness->stats.group_rule_drops[group];
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        sum += stats.dropped[reason];
    for (unsigned reason = 0; reason < HG_INPUT_DROP_COUNT; reason++)
        sum += harness->stats.dropped[reason];
    return sum;
}
