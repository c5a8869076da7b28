#include "rig.h"

#include <err.h>
#include <stdlib.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "base/memory.h"
#include "eal/eal.h"

static struct hg_error error;

static void insist(bool done)
{
    if (!done)
        errx(1, "%s", error.text);
}

struct hg_pools rig_pools(void)
{
    static struct hg_pools pools;
    struct hg_pool_sizes sizes = {.plain = RIG_BUFFERS, .jumbo = 1100, .note = sizeof(struct hg_note)};
    if (!pools.plain)
        insist(!hg_eal_start_private((size_t)1 << 30, &error) &&
               !hg_pools_create(&pools, sizes, SOCKET_ID_ANY, &error));
    return pools;
}

unsigned rig_buffers_in_use(void)
{
    return rte_mempool_in_use_count(rig_pools().plain) + rte_mempool_in_use_count(rig_pools().jumbo);
}

struct rte_mbuf *rig_buffer(const uint8_t *bytes, uint32_t length)
{
    struct hg_pools pools = rig_pools();
    return hg_need(hg_buffer_of(&pools, bytes, length));
}

uint16_t rig_port(const char *name, unsigned slots, struct rte_ring **rx, struct rte_ring **tx)
{
    rig_pools();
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
    struct rig *rig = context;
    for (unsigned i = 0; i < number; i++) {
        uint8_t sensor = hg_tag_sensor(frames[i]);
        rig->tallies[sensor].delivered++;
        rig->last_sensors[rig->sensors[sensor].config.group] = sensor;
    }
    rte_pktmbuf_free_bulk(frames, number);
}

void rig_reload(struct rig *rig)
{
    struct hg_policy *policy = hg_policy_read(rig->config, HG_LINK_ETHERNET, &error);
    insist(policy && !hg_policy_compile(policy, rig->policy, 1, SOCKET_ID_ANY, &error));
    hg_policy_free(rig->policy);
    hg_snapshot_free(rig->snapshot);
    rig->policy = policy;
    rig->worker.snapshot = rig->snapshot = hg_snapshot_create(&(struct hg_snapshot_parts){
        .config = rig->config, .policy = policy, .seats = rig->seats, .slots = rig->config->sensor_count});
}

struct rig *rig_create(const char *options)
{
    char *words = hg_format("headgate -i 0 %s", options), *rest = words, *argv[64] = {0};
    int argc = 0;
    while (rest)
        argv[argc++] = strsep(&rest, " ");
    struct rig *rig = hg_zeroed(sizeof *rig);
    rig->config = hg_config_load(HG_DAEMON, argc, argv, &error);
    free(words);
    insist(rig->config != NULL);

    for (unsigned slot = 0; slot < rig->config->sensor_count; slot++) {
        rig->sensors[slot].config = rig->config->sensors[slot];
        rig->seats[slot].sensor = &rig->sensors[slot];
    }
    struct hg_post post = {.socket = SOCKET_ID_ANY,
                           .secret = {{hg_scramble(1), hg_scramble(2), hg_scramble(3), hg_scramble(4)}},
                           .pools = rig_pools(),
                           .flows = rig->config->flows,
                           .tallies = rig->tallies,
                           .emit = count,
                           .context = rig};
    insist(!hg_worker_init(&rig->worker, &post, rig->config, &error));
    rig_reload(rig);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    hg_worker_release_all(&rig->worker);
    hg_worker_free(&rig->worker);
    hg_snapshot_free(rig->snapshot);
    hg_policy_free(rig->policy);
    hg_config_free(rig->config);
    hg_release_zeroed(rig, sizeof *rig);
}

void rig_feed(struct rig *rig, const uint8_t *bytes, uint32_t length)
{
    struct rte_mbuf *frame = rig_buffer(bytes, length);
    hg_work(&rig->worker, &frame, 1, true);
}

uint64_t rig_delivered(const struct rig *rig)
{
    uint64_t sum = 0;
    for (unsigned slot = 0; slot < rig->config->sensor_count; slot++)
        sum += rig->tallies[slot].delivered;
    return sum;
}

uint64_t rig_accounted(const struct rig *rig, unsigned group)
{
    struct hg_tally tally = {0};
    for (unsigned slot = 0; slot < rig->config->sensor_count; slot++)
        if (rig->sensors[slot].config.group == group)
            hg_tally_add(&tally, &rig->tallies[slot], 1);
    uint64_t sum = tally.delivered + rig->worker.group_rule_drops[group];
    for (unsigned reason = 0; reason < HG_GROUP_DROP_COUNT; reason++)
        sum += tally.dropped[reason];
    for (unsigned reason = 0; reason < HG_INPUT_DROP_COUNT; reason++)
        sum += rig->worker.dropped[reason];
    return sum;
}
