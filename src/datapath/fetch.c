#include "datapath/fetch.h"

#include "datapath/worker.h"

/* Where a buffer's headroom starts. Asking the mbuf would mean waiting for it. */
static inline const uint8_t *headroom_of(const struct rte_mbuf *buffer)
{
    return (const uint8_t *)(buffer + 1) + RTE_ALIGN(sizeof(struct hg_mbuf_priv), RTE_CACHE_LINE_SIZE);
}

/* Where drivers put a frame's first byte. */
static inline const uint8_t *usual_bytes(const struct rte_mbuf *buffer)
{
    return headroom_of(buffer) + RTE_PKTMBUF_HEADROOM;
}

static inline void load(const void *line)
{
    (void)*(const volatile char *)line;
}

void hg_fetch_frames(struct rte_mbuf *const frames[], unsigned count, unsigned more, unsigned uses)
{
    /* A CPU may ignore prefetches when it has many under way, and it cannot ignore these loads. */
    for (unsigned i = 0; i < count; i++) {
        hg_prefetch_for_writing(frames[i]);
        load(frames[i]);
        if (uses & HG_READS_BYTES)
            load(usual_bytes(frames[i]));
        if (uses & HG_PREPENDS_AND_FREES) {
            load(&frames[i]->next);
            hg_prefetch_for_writing(usual_bytes(frames[i]) - 1);
        }
    }
    for (unsigned i = count; i < count + more; i++) {
        hg_prefetch_for_writing(frames[i]);
        if (uses & HG_READS_BYTES)
            rte_prefetch0(usual_bytes(frames[i]));
        if (uses & HG_PREPENDS_AND_FREES) {
            rte_prefetch0(&frames[i]->next);
            hg_prefetch_for_writing(usual_bytes(frames[i]) - 1);
        }
    }
}

void hg_fetch_free_buffers(const struct hg_port *port, unsigned skip, unsigned count, unsigned uses)
{
    /* The lcore's cache of the pool is a stack, so what is taken and put back comes out first again. */
    struct rte_mempool *pool = port->pools.plain;
    struct rte_mbuf *buffers[2 * HG_BURST], **wanted = buffers + skip;
    if (port->receives_in_jumbos || rte_mempool_get_bulk(pool, (void **)buffers, skip + count))
        return;
    for (unsigned i = 0; i < count; i++) {
        hg_prefetch_for_writing(wanted[i]);
        /* A NIC writes the bytes itself, and fills a buffer only long after its driver has taken it. */
        if (port->is_hardware)
            continue;
        hg_prefetch_for_writing(&wanted[i]->next);
        hg_prefetch_for_writing(usual_bytes(wanted[i]));
        if (uses & HG_PREPENDS_AND_FREES)
            hg_prefetch_for_writing(usual_bytes(wanted[i]) - 1);
        if (uses & HG_STAMPS)
            hg_prefetch_for_writing(headroom_of(wanted[i]));
    }
    rte_mempool_put_bulk(pool, (void **)wanted, count);
    rte_mempool_put_bulk(pool, (void **)buffers, skip);
}
