#include "agents/libpcap/capture.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

/*
 * The CPU's own prefetching stops at each page, which is too often for long frames. Only a backlog is fetched
 * ahead, since the primary would have to take back any cache line that it has not written yet.
 */
enum { PREFETCH_DISTANCE = 4096, MAX_SHORT_FRAME = 256, CACHE_LINE = 64 };

/* Takes the next record. Returns 1 if it is now the capture's frame, 0 if the filter refused it, or -1. */
static inline int take_record(struct hg_capture *capture)
{
    struct hg_feed_mapping *mapping = &capture->connection.mapping;
    struct hg_feed_record record;
    const uint8_t *frame = hg_feed_peek(mapping, &record);
    if (!frame)
        return hg_feed_fail_as_damaged(&capture->connection);

    if (record.length > MAX_SHORT_FRAME &&
        mapping->written - mapping->next > PREFETCH_DISTANCE / MAX_SHORT_FRAME)
        for (uint32_t at = 0; at < record.length; at += CACHE_LINE)
            __builtin_prefetch(frame + PREFETCH_DISTANCE + at);

    const struct bpf_insn *filter = capture->filter.bf_insns;
    unsigned wanted = filter ? bpf_filter(filter, frame, record.original_length, record.length) : UINT_MAX;
    if (wanted) {
        uint32_t fraction = (uint32_t)(record.time % HG_SECOND);
        capture->header = (struct pcap_pkthdr){
            .ts = {(time_t)(record.time / HG_SECOND), capture->nanoseconds ? fraction : fraction / 1000},
            .caplen = MIN(record.length, MIN(wanted, capture->snap_length)),
            .len = record.original_length,
        };
        memcpy(capture->frame, frame, capture->header.caplen);
        capture->received++;
    }
    hg_feed_advance(mapping, &record);
    return wanted != 0;
}

static bool must_break(const struct hg_capture *capture)
{
    return atomic_load_explicit(&capture->break_requested, memory_order_relaxed);
}

/* Hands over the records that are known to wait. Returns how many passed the filter, or -1. */
static int hand_over(struct hg_capture *capture, int limit, pcap_handler handler, u_char *user)
{
    const struct hg_feed_mapping *mapping = &capture->connection.mapping;
    int count = 0;
    while (count < limit && mapping->next != mapping->written && !must_break(capture)) {
        int passed = take_record(capture);
        if (passed < 0)
            return -1;
        if (passed)
            handler(user, &capture->header, capture->frame);
        count += passed;
    }
    return count;
}

static bool is_readable(const struct hg_capture *capture, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = capture->connection.selectable, .events = POLLIN}, 1, timeout_ms) > 0;
}

/* Returns the time that is left as poll takes it. The first call sets the deadline, which starts as 0. */
static int milliseconds_left(const struct hg_capture *capture, uint64_t *deadline)
{
    if (capture->timeout_ms <= 0)
        return -1;
    uint64_t now = hg_monotonic_now();
    if (!*deadline)
        *deadline = now + (uint64_t)capture->timeout_ms * HG_MILLISECOND;
    return now < *deadline ? (int)howmany(*deadline - now, HG_MILLISECOND) : 0;
}

int hg_capture_dispatch(struct hg_capture *capture, int limit, bool may_block, pcap_handler handler,
                        u_char *user)
{
    struct hg_feed_connection *connection = &capture->connection;
    const struct hg_feed_mapping *mapping = &connection->mapping;
    /*
     * The descriptor is also readable while the connection is being made. A program that was sent here by
     * select has other work to do, and must not be kept until a frame comes.
     */
    if (may_block && capture->selected && mapping->next == mapping->written && is_readable(capture, 0))
        may_block = false;

    for (uint64_t deadline = 0;;) {
        int waiting = mapping->next != mapping->written ? 1 : hg_feed_poll(connection);
        int count = waiting > 0 ? hand_over(capture, limit > 0 ? limit : INT_MAX, handler, user) : waiting;
        if (count < 0)
            return PCAP_ERROR;
        /* After the last frame, the descriptor must stop being readable. */
        if (count && capture->selected && mapping->next == mapping->written && !must_break(capture))
            hg_feed_poll(connection);
        if (count)
            return count;
        if (atomic_exchange(&capture->break_requested, false))
            return PCAP_ERROR_BREAK;
        int timeout_ms = may_block ? milliseconds_left(capture, &deadline) : 0;
        if (!timeout_ms)
            return 0;
        if (!waiting)
            is_readable(capture, timeout_ms);
    }
}
