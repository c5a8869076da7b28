#include "steps.h"

#include <sanitizer/asan_interface.h>

#include "base/text.h"
#include "datapath/worker.h"

/* These pools are separate from the program's own, because it would write to bytes that ASan has poisoned. */
static struct hg_pools pools;

static struct rte_mempool *create_pool(const char *name, uint16_t room)
{
    return hg_need(rte_pktmbuf_pool_create(name, FUZZ_MOST_FRAMES, 0,
                                           RTE_CACHE_LINE_ROUNDUP(sizeof(struct hg_mbuf_priv)),
                                           RTE_PKTMBUF_HEADROOM + room, SOCKET_ID_ANY));
}

struct fuzz_step fuzz_step(struct fuzz_bytes *rest)
{
    /* On both sides of each time limit, and an eighth of the time in which a stamp wraps. */
    static const uint64_t waits[FUZZ_WAIT + 1] = {
        0,         HG_MICROSECOND, 60 * HG_MILLISECOND, 101 * HG_MILLISECOND,
        HG_SECOND, 31 * HG_SECOND, 601 * HG_SECOND,     HG_FLOW_TIME * HG_SECOND / 8,
    };
    struct fuzz_bytes part = fuzz_part(rest);
    uint8_t action = fuzz_byte(&part);
    struct fuzz_step step = {.event = action >> FUZZ_EVENT_SHIFT, .wait = waits[action & FUZZ_WAIT]};
    if (action & FUZZ_REPEAT) {
        step.repeats = fuzz_byte(&part);
        step.counter = fuzz_byte(&part);
    }
    step.frame = (struct fuzz_bytes){part.data, RTE_MIN(part.size, (size_t)HG_MAX_FRAME)};
    step.length = action & FUZZ_LONGEST ? HG_MAX_FRAME : (uint32_t)step.frame.size;
    return step;
}

struct rte_mbuf *fuzz_receive(const struct fuzz_step *step, unsigned repeat)
{
    if (!pools.plain)
        pools = (struct hg_pools){create_pool("plain", HG_BUFFER_ROOM), create_pool("jumbo", HG_JUMBO_ROOM)};
    struct rte_mbuf *frame = hg_need(hg_buffer_take(&pools, step->length));
    uint8_t *bytes = hg_bytes(frame);
    ASAN_POISON_MEMORY_REGION(frame->buf_addr, frame->buf_len);
    ASAN_UNPOISON_MEMORY_REGION(bytes, step->length);
    memset(mempcpy(bytes, step->frame.data, step->frame.size), 0, step->length - step->frame.size);
    if (step->counter < step->length)
        bytes[step->counter] += repeat;
    return frame;
}

void fuzz_allow_append(struct rte_mbuf *frame, size_t size)
{
    size = RTE_MIN(size, (size_t)rte_pktmbuf_tailroom(frame));
    ASAN_UNPOISON_MEMORY_REGION(hg_bytes(frame), frame->data_len + size);
    (void)size;
}

unsigned fuzz_buffers_in_use(void)
{
    return pools.plain ? rte_mempool_in_use_count(pools.plain) + rte_mempool_in_use_count(pools.jumbo) : 0;
}
