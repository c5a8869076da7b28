/*
 * The agent's peer: moves every frame of port 0 into the ring "r0", for a secondary process to free, and
 * looks at none. It takes EAL flags only, and runs until it is killed.
 */
#include <err.h>

#include <rte_ethdev.h>
#include <rte_ring.h>

#include "buffer/pools.h"

#define RING_SLOTS 8192 /* as deep as a sensor's */
#define DESCRIPTORS 1024
#define BUFFERS 32767 /* a looped capture stays in them too */

static void start_port(void)
{
    struct rte_mempool *pool = rte_pktmbuf_pool_create("frames", BUFFERS, HG_POOL_CACHE, 0,
                                                       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    if (!pool || rte_eth_dev_configure(0, 1, 1, &(struct rte_eth_conf){0}) ||
        rte_eth_rx_queue_setup(0, 0, DESCRIPTORS, 0, NULL, pool) ||
        rte_eth_tx_queue_setup(0, 0, DESCRIPTORS, 0, NULL) || rte_eth_dev_start(0))
        errx(HG_FAILED, "cannot start port 0");
}

int main(int argc, char *argv[])
{
    if (rte_eal_init(argc, argv) < 0)
        errx(HG_FAILED, "cannot start the EAL: %s", rte_strerror(rte_errno));
    start_port();
    struct rte_ring *ring = rte_ring_create("r0", RING_SLOTS, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
    if (!ring)
        errx(HG_FAILED, "cannot make the ring: %s", rte_strerror(rte_errno));
    warnx("forwarding");

    for (;;) {
        struct rte_mbuf *frames[HG_BURST];
        unsigned count = rte_eth_rx_burst(0, 0, frames, HG_BURST);
        while (count && !rte_ring_sp_enqueue_bulk(ring, (void **)frames, count, NULL))
            rte_pause();
    }
}
