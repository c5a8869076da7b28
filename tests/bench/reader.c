/*
 * A plugin for the EAL's -d. It reads the daemon's rings on the forwarding lcores themselves, for machines
 * with no CPU left for a reader. Before each burst from a queue of port 0, it empties that queue's share of
 * the rings.
 *
 * BENCH_READER="RINGS QUEUES": the rings are r0, r1 and so on.
 */
#include <headgate/limits.h>

#include "plugin.h"

#define READ_AT_ONCE 64

static struct rte_ring *rings[HG_MAX_SENSORS];
static unsigned ring_count, queue_count;

static uint16_t read_rings(uint16_t port __rte_unused, uint16_t queue,
                           struct rte_mbuf *received[] __rte_unused, uint16_t count,
                           uint16_t room __rte_unused, void *context __rte_unused)
{
    struct rte_mbuf *frames[READ_AT_ONCE];
    for (unsigned ring = queue; ring < ring_count; ring += queue_count) {
        while (rte_ring_sc_dequeue_bulk(rings[ring], (void **)frames, READ_AT_ONCE, NULL)) {
            for (unsigned i = 0; i < READ_AT_ONCE; i++)
                rte_prefetch0(frames[i]);
            rte_pktmbuf_free_bulk(frames, READ_AT_ONCE);
        }
    }
    return count;
}

static void *attach(void *unused __rte_unused)
{
    wait_for_port();
    for (unsigned ring = 0; ring < ring_count; ring++) {
        char name[RTE_RING_NAMESIZE];
        snprintf(name, sizeof name, "r%u", ring);
        while (!(rings[ring] = rte_ring_lookup(name)))
            usleep(1000);
    }
    for (unsigned queue = 0; queue < queue_count; queue++)
        add_callback((uint16_t)queue, read_rings);
    return NULL;
}

RTE_INIT(load)
{
    struct settings settings = read_settings("BENCH_READER");
    ring_count = (unsigned)next_number(&settings, 1, HG_MAX_SENSORS);
    queue_count = (unsigned)next_number(&settings, 1, RTE_MAX_LCORE);
    free(settings.words);
    start_thread(attach);
}
