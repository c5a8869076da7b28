#include "wire/unwrap.h"

#include "base/hash.h"
#include "base/text.h"
#include "buffer/arrival.h"
#include "wire/control_frame.h"

/* This is longer than the scheduler may delay an lcore that shares its CPU between two pieces. */
#define JOIN_TIMEOUT HG_SECOND

static uint64_t mac_value(const uint8_t *mac)
{
    return (uint64_t)hg_load16(mac + 4) << 32 | hg_load32(mac);
}

uint64_t hg_wire_arrived(const struct hg_wire_stats *stats, const uint8_t mac[6], const uint8_t input_mac[6])
{
    for (unsigned i = 0; i < stats->daemon_count; i++)
        if (stats->daemons[i].mac == mac_value(mac) && stats->daemons[i].input_mac == mac_value(input_mac))
            return stats->daemons[i].arrived;
    return 0;
}

/* Returns the sender's counters. If the table is full, a new daemon replaces the one silent for longest. */
static struct hg_daemon_stats *find_or_add_daemon(struct hg_unwrapper *unwrapper,
                                                  const struct hg_wire_ethernet *header)
{
    struct hg_wire_stats *stats = unwrapper->stats;
    uint64_t mac = mac_value(header->source), input_mac = mac_value(header->destination);
    struct hg_daemon_stats *daemon = stats->daemons, *end = daemon + stats->daemon_count, *oldest = daemon;
    for (; daemon < end && (daemon->mac != mac || daemon->input_mac != input_mac); daemon++)
        oldest = daemon->heard_at < oldest->heard_at ? daemon : oldest;
    if (daemon == end) {
        daemon = stats->daemon_count < HG_MAX_DAEMONS ? &stats->daemons[stats->daemon_count++] : oldest;
        *daemon = (struct hg_daemon_stats){.mac = mac, .input_mac = input_mac};
    }
    daemon->heard_at = unwrapper->now;
    return daemon;
}

static struct rte_mbuf *drop_frame(struct hg_unwrapper *unwrapper, struct rte_mbuf *frame,
                                   enum hg_input_drop reason)
{
    unwrapper->dropped[reason]++;
    unwrapper->dropped_in_call++;
    rte_pktmbuf_free(frame);
    return NULL;
}

static struct rte_mbuf *end_join(struct hg_unwrapper *unwrapper, struct hg_join *join)
{
    struct rte_mbuf *whole = join->whole;
    join->whole = NULL;
    unwrapper->joining--;
    return whole;
}

static void abandon_join(struct hg_unwrapper *unwrapper, struct hg_join *join)
{
    if (join->whole)
        drop_frame(unwrapper, end_join(unwrapper, join), HG_DROP_INCOMPLETE);
}

unsigned hg_unwrapper_expire(struct hg_unwrapper *unwrapper, uint64_t time)
{
    unwrapper->dropped_in_call = 0;
    for (unsigned i = 0; i < HG_JOINS && unwrapper->joining; i++)
        if (unwrapper->joins[i].deadline < time)
            abandon_join(unwrapper, &unwrapper->joins[i]);
    return unwrapper->dropped_in_call;
}

static struct hg_join *join_for(struct hg_unwrapper *unwrapper, uint32_t stream)
{
    struct hg_join *join = unwrapper->joins, *oldest = join;
    for (; join < unwrapper->joins + HG_JOINS && join->stream; join++) {
        if (join->stream == stream)
            return join;
        oldest = join->deadline < oldest->deadline ? join : oldest;
    }
    return join < unwrapper->joins + HG_JOINS ? join : oldest;
}

/* Returns a buffer with room for the whole frame: the first piece's own if it fits, or else a copy. */
static struct rte_mbuf *start_join_buffer(struct hg_unwrapper *unwrapper, struct rte_mbuf *piece,
                                          uint16_t total)
{
    if (piece->data_len + rte_pktmbuf_tailroom(piece) >= total)
        return piece;
    struct rte_mbuf *whole = hg_buffer_take(&unwrapper->pools, total);
    if (!whole)
        return drop_frame(unwrapper, piece, HG_DROP_NO_BUFFER);
    unwrapper->took_jumbo_at = unwrapper->now;
    memcpy(hg_bytes(whole), hg_bytes(piece), piece->data_len);
    whole->pkt_len = whole->data_len = piece->data_len;
    hg_stamp_like(whole, piece);
    rte_pktmbuf_free(piece);
    return whole;
}

/* Returns the frame if this piece completes it. However many of its pieces are lost, a frame counts once. */
static struct rte_mbuf *take_piece(struct hg_unwrapper *unwrapper, struct rte_mbuf *piece)
{
    struct hg_wire_piece header;
    memcpy(&header, hg_bytes(piece), sizeof header);
    uint16_t offset = rte_be_to_cpu_16(header.offset), total = rte_be_to_cpu_16(header.total);
    /* The length comes from the header, because Ethernet may have padded the piece. */
    piece->data_off += sizeof header;
    piece->pkt_len = piece->data_len =
        (uint16_t)(sizeof header.control.ethernet + rte_be_to_cpu_16(header.control.length) - sizeof header);

    struct hg_daemon_stats *daemon = find_or_add_daemon(unwrapper, &header.control.ethernet);
    uint32_t daemon_number = (uint32_t)(daemon - unwrapper->stats->daemons + 1); /* 0 marks an unused join */
    uint32_t stream = daemon_number << 16 | header.stream;
    struct hg_join *join = join_for(unwrapper, stream);
    bool is_new_frame = !offset || join->stream != stream || join->frame != header.frame;
    if (is_new_frame) {
        abandon_join(unwrapper, join);
        *join = (struct hg_join){.stream = stream, .frame = header.frame, .total = total};
        /* A frame whose first piece was lost is counted now. Its other pieces then find no buffer. */
        join->whole = offset ? drop_frame(unwrapper, piece, HG_DROP_INCOMPLETE)
                             : start_join_buffer(unwrapper, piece, total);
        unwrapper->joining += join->whole != NULL;
    } else {
        if (join->whole && offset == join->whole->data_len && total == join->total)
            memcpy(rte_pktmbuf_append(join->whole, piece->data_len), hg_bytes(piece), piece->data_len);
        else
            abandon_join(unwrapper, join);
        rte_pktmbuf_free(piece);
    }
    join->deadline = unwrapper->now + JOIN_TIMEOUT;
    if (!join->whole || join->whole->data_len < join->total)
        return NULL;
    daemon->arrived++;
    return end_join(unwrapper, join);
}

static struct rte_mbuf *take_probe(struct hg_unwrapper *unwrapper, struct rte_mbuf *frame)
{
    /* A new session resets the count here, in order with the frames, so that it misses none of them. */
    const struct hg_wire_probe *probe = (const void *)hg_bytes(frame);
    struct hg_daemon_stats *daemon = find_or_add_daemon(unwrapper, &probe->control.ethernet);
    if (daemon->session && daemon->session != probe->session)
        daemon->arrived = 0;
    daemon->session = probe->session;
    if (rte_ring_enqueue(unwrapper->probes, frame))
        rte_pktmbuf_free(frame);
    return NULL;
}

static __rte_noinline struct rte_mbuf *take_control_or_foreign(struct hg_unwrapper *unwrapper,
                                                               const uint8_t *mac, struct rte_mbuf *frame)
{
    const struct hg_wire_ethernet *header = (const void *)hg_bytes(frame);
    if (frame->data_len < sizeof *header ||
        memcmp(header->destination, mac, sizeof header->destination) != 0 ||
        rte_be_to_cpu_16(header->type) != unwrapper->ethertype + 1)
        return drop_frame(unwrapper, frame, HG_DROP_FOREIGN);
    switch (hg_control_frame_type(hg_bytes(frame), frame->data_len)) {
    case HG_WIRE_PIECE:
        return take_piece(unwrapper, frame);
    case HG_WIRE_PROBE:
        return take_probe(unwrapper, frame);
    default:
        return drop_frame(unwrapper, frame, HG_DROP_BAD_CONTROL);
    }
}

struct hg_unwrapped hg_unwrap(struct hg_unwrapper *unwrapper, const uint8_t mac[6], struct rte_mbuf *frames[],
                              unsigned count)
{
    const uint64_t own = mac_value(mac);
    const uint16_t wrapped = rte_cpu_to_be_16(unwrapper->ethertype);
    struct hg_daemon_stats *daemon = NULL;
    unsigned kept = 0;
    unwrapper->dropped_in_call = 0;

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frames[i];
        const struct hg_wire_ethernet *header = (const void *)hg_bytes(frame);
        if (unlikely(frame->data_len <= sizeof *header || header->type != wrapped ||
                     mac_value(header->destination) != own)) {
            frames[kept] = take_control_or_foreign(unwrapper, mac, frame);
            kept += frames[kept] != NULL;
            continue;
        }
        if (unlikely(!daemon || daemon->mac != mac_value(header->source)))
            daemon = find_or_add_daemon(unwrapper, header);
        daemon->arrived++;
        frame->data_off += sizeof *header;
        frame->pkt_len = frame->data_len -= sizeof *header;
        frames[kept++] = frame;
    }
    return (struct hg_unwrapped){.kept = kept, .dropped = unwrapper->dropped_in_call};
}
