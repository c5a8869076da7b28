/* Packet buffers. Past the receive stage every frame lies in one of them, whole. */
#pragma once

#include <rte_mbuf.h>

#include <headgate/limits.h>

#include "base/error.h"

#define HG_BURST 64
#define HG_POOL_CACHE RTE_MEMPOOL_CACHE_MAX_SIZE

#define HG_BUFFER_ROOM RTE_MBUF_DEFAULT_DATAROOM
#define HG_JUMBO_ROOM (10 << 10)

/* There are an eighth as many jumbo buffers, so each counts as eight frames in a queue. */
#define HG_JUMBO_COST 8

/* The mbuf flag by which a port says that it will never take the frame, so that nobody waits for that. */
#define HG_TX_REFUSED (RTE_MBUF_F_LAST_FREE >> 1)

struct hg_pools {
    struct rte_mempool *plain, *jumbo;
};

struct hg_pool_sizes {
    unsigned plain, jumbo;
    uint16_t priv_size; /* bytes of private data */
};

/* Creates both pools on that NUMA node, at start-up. Returns 0 or -1. Any thread may use the pools. */
int hg_pools_create(struct hg_pools *pools, struct hg_pool_sizes sizes, int socket, struct hg_error *error);

/* A buffer whose length is set and whose bytes are not; NULL if there is none. */
static inline struct rte_mbuf *hg_buffer_take(const struct hg_pools *pools, uint32_t length)
{
    struct rte_mbuf *buffer = rte_pktmbuf_alloc(length <= HG_BUFFER_ROOM ? pools->plain : pools->jumbo);
    if (likely(buffer != NULL))
        buffer->pkt_len = buffer->data_len = (uint16_t)length;
    return buffer;
}

/*
 * Takes so many plain buffers, or returns false. The caller sets their lengths. Unlike
 * rte_pktmbuf_alloc_bulk, it leaves alone the fields that no flag makes valid, and with them the mbuf's
 * second cache line.
 */
static inline bool hg_buffers_take(const struct hg_pools *pools, struct rte_mbuf *buffers[], unsigned count)
{
    if (rte_mempool_get_bulk(pools->plain, (void **)buffers, count))
        return false;
    for (unsigned i = 0; i < count; i++) {
        buffers[i]->data_off = RTE_PKTMBUF_HEADROOM;
        buffers[i]->port = RTE_MBUF_PORT_INVALID;
        buffers[i]->ol_flags = 0;
        buffers[i]->packet_type = 0;
    }
    return true;
}

static inline uint8_t *hg_bytes(const struct rte_mbuf *buffer)
{
    return rte_pktmbuf_mtod(buffer, uint8_t *);
}

/* As memcpy. For the shortest frames, two moves that may overlap are quicker than a call. */
static inline void hg_copy_frame(uint8_t *to, const uint8_t *from, uint32_t length)
{
    enum { MOVE = 32 };
    if (length >= MOVE && length <= 2 * MOVE) {
        memcpy(to, from, MOVE);
        memcpy(to + length - MOVE, from + length - MOVE, MOVE);
    } else {
        memcpy(to, from, length);
    }
}

/* A buffer with a copy of these bytes; NULL if there is none. */
static inline struct rte_mbuf *hg_buffer_of(const struct hg_pools *pools, const void *bytes, uint32_t length)
{
    struct rte_mbuf *buffer = hg_buffer_take(pools, length);
    if (likely(buffer != NULL))
        memcpy(hg_bytes(buffer), bytes, length);
    return buffer;
}

/*
 * Makes stamped copies of a set of frames, which has a bit for each index. Returns the frames for which there
 * was no buffer.
 */
uint64_t hg_buffers_copy(const struct hg_pools *pools, struct rte_mbuf *const frames[], uint64_t set,
                         struct rte_mbuf *copies[]);

/* Copies a frame into a single buffer of the right pool. Returns that, or NULL if there is none. */
struct rte_mbuf *hg_buffer_refit(const struct hg_pools *pools, const struct rte_mbuf *buffer);

/* The most buffers that one frame becomes: the longest frame over the least MTU. */
#define HG_MOST_PIECES 20

/*
 * Cuts a frame after every size bytes. The first piece stays in the frame's buffer. Returns the number of
 * pieces, or 0, with the frame untouched, for want of buffers.
 */
unsigned hg_buffer_cut(const struct hg_pools *pools, struct rte_mbuf *frame, unsigned size,
                       struct rte_mbuf *pieces[HG_MOST_PIECES]);

/* Makes room for a header, for which every buffer here has the headroom. */
static inline void *hg_buffer_prepend(struct rte_mbuf *buffer, uint16_t size)
{
    buffer->data_off -= size;
    buffer->pkt_len = buffer->data_len += size;
    return hg_bytes(buffer);
}

/*
 * Fetches a cache line in the exclusive state. On x86 the compiler emits prefetchw only for newer CPUs than
 * DPDK's flags name, so it is written out.
 */
static inline void hg_prefetch_for_writing(const void *line)
{
#ifdef RTE_ARCH_X86
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)line));
#else
    rte_prefetch0_write(line);
#endif
}

static inline unsigned hg_buffer_cost(const struct rte_mbuf *buffer)
{
    return buffer->buf_len < HG_JUMBO_ROOM ? 1 : HG_JUMBO_COST;
}
