#include "buffer/pools.h"

#include <rte_errno.h>

#include "buffer/arrival.h"

static struct rte_mempool *create_pool(const char *kind, unsigned count, unsigned cache, uint16_t priv_size,
                                       uint16_t room, int socket)
{
    char name[RTE_MEMPOOL_NAMESIZE];
    snprintf(name, sizeof name, "hg.%s.%d", kind, socket);
    return rte_pktmbuf_pool_create(name, count, cache, RTE_ALIGN(priv_size, RTE_CACHE_LINE_SIZE),
                                   RTE_PKTMBUF_HEADROOM + room, socket);
}

int hg_pools_create(struct hg_pools *pools, struct hg_pool_sizes sizes, int socket, struct hg_error *error)
{
    pools->plain = create_pool("plain", sizes.plain, HG_POOL_CACHE, sizes.priv_size, HG_BUFFER_ROOM, socket);
    /* No cache, so that its count is exact and no lcore sits on the last ones. */
    pools->jumbo =
        pools->plain ? create_pool("jumbo", sizes.jumbo, 0, sizes.priv_size, HG_JUMBO_ROOM, socket) : NULL;
    if (pools->jumbo)
        return 0;

    size_t overhead = sizeof(struct rte_mbuf) + sizes.priv_size + RTE_PKTMBUF_HEADROOM + RTE_CACHE_LINE_SIZE;
    size_t bytes = sizes.plain * (HG_BUFFER_ROOM + overhead) + sizes.jumbo * (HG_JUMBO_ROOM + overhead);
    return hg_fail(error,
                   "no room for %u packet buffers, which take %zu MB of hugepages (%s); reserve more in "
                   "/proc/sys/vm/nr_hugepages, or lower --buffers",
                   sizes.plain, (bytes >> 20) + 1, rte_strerror(rte_errno));
}

uint64_t hg_buffers_copy(const struct hg_pools *pools, struct rte_mbuf *const frames[], uint64_t set,
                         struct rte_mbuf *copies[])
{
    struct rte_mbuf *buffers[HG_BURST];
    unsigned left = (unsigned)__builtin_popcountll(set);
    if (!hg_buffers_take(pools, buffers, left))
        left = 0;
    uint64_t failed = 0;
    for (; set; set &= set - 1) {
        const struct rte_mbuf *frame = frames[rte_bsf64(set)];
        const uint32_t length = frame->pkt_len;
        struct rte_mbuf *copy = copies[rte_bsf64(set)] =
            likely(left && length <= HG_BUFFER_ROOM) ? buffers[--left] : hg_buffer_take(pools, length);
        if (unlikely(!copy)) {
            failed |= set & -set;
            continue;
        }
        copy->pkt_len = copy->data_len = (uint16_t)length;
        hg_copy_frame(hg_bytes(copy), hg_bytes(frame), length);
        hg_stamp_like(copy, frame);
    }
    rte_pktmbuf_free_bulk(buffers, left);
    return failed;
}

struct rte_mbuf *hg_buffer_refit(const struct hg_pools *pools, const struct rte_mbuf *buffer)
{
    struct rte_mbuf *whole = hg_buffer_take(pools, buffer->pkt_len);
    if (whole) {
        const void *bytes = rte_pktmbuf_read(buffer, 0, buffer->pkt_len, hg_bytes(whole));
        if (bytes != hg_bytes(whole))
            memcpy(hg_bytes(whole), bytes, buffer->pkt_len);
        whole->port = buffer->port;
        hg_stamp_like(whole, buffer);
    }
    return whole;
}

unsigned hg_buffer_cut(const struct hg_pools *pools, struct rte_mbuf *frame, unsigned size,
                       struct rte_mbuf *pieces[HG_MOST_PIECES])
{
    unsigned count = 1, length = frame->data_len;
    for (unsigned offset = size; offset < length; offset += size, count++) {
        pieces[count] = hg_buffer_of(pools, hg_bytes(frame) + offset, RTE_MIN(size, length - offset));
        if (!pieces[count]) {
            rte_pktmbuf_free_bulk(pieces + 1, count - 1);
            return 0;
        }
    }
    frame->pkt_len = frame->data_len = (uint16_t)RTE_MIN(size, length);
    pieces[0] = frame;
    return count;
}
