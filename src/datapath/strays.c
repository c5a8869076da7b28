#include "datapath/strays.h"

#include <stdlib.h>

#include "datapath/lcore.h"
#include "packet/ip.h"
#include "packet/link.h"

#define TUNNEL_COUNTERS 32768

struct hg_strays {
    struct hg_lcore *lcore;
    bool spreads_only_tcp;                     /* as a kernel interface does; all else is the first lcore's */
    uint8_t readers[HG_STEERING_BUCKETS];      /* the lcore that a bucket's plain frames arrive at */
    uint8_t tunnel_frames[TUNNEL_COUNTERS][2]; /* by the hash of the tunnel's ends, and by direction */
    struct hg_batches batches;
};

struct hg_strays *hg_strays_create(struct hg_lcore *lcore, const struct hg_port *input)
{
    struct hg_strays *strays = hg_need(calloc(1, sizeof *strays));
    strays->lcore = lcore;
    strays->spreads_only_tcp = input->interface;
    for (unsigned bucket = 0; bucket < HG_STEERING_BUCKETS; bucket++) {
        unsigned queue = input->interface ? hg_fanout_queue(input->spread, bucket, input->rx_queues)
                                          : hg_rss_queue(input->spread, bucket, input->rx_queues);
        strays->readers[bucket] = (uint8_t)(queue % lcore->dataplane->reading_lcores);
    }
    return strays;
}

/*
 * Returns false if the frame has no IP header. It is hidden from an input if more than VLAN tags precede it.
 */
static bool read_outermost_ip(const struct rte_mbuf *frame, struct hg_tuple *outermost, bool *is_hidden)
{
    struct hg_cursor cursor = hg_open_frame(HG_LINK_ETHERNET, hg_bytes(frame), frame->pkt_len);
    hg_skip_ethernet_and_vlans(&cursor, NULL);
    *is_hidden = !hg_is_ip(cursor.type);
    hg_cross_link(&cursor, NULL);
    if (!hg_ip_header_at(&cursor))
        return false;
    *outermost = cursor.type == HG_TYPE_IPV4 ? hg_ipv4_tuple(cursor.at) : hg_ipv6_tuple(cursor.at);
    return true;
}

/* It judges a fragment by what all the fragments of its datagram show, so that they stay together. */
static bool is_tcp_outside_tunnels(const struct hg_packet *packet)
{
    const struct hg_fragment *outermost = packet->fragments;
    if (packet->fragment_count)
        return (outermost->width == HG_IPV6 && !outermost->by_capwap ? outermost->header[0]
                                                                     : outermost->protocol) == IPPROTO_TCP;
    return packet->flow.protocol == IPPROTO_TCP && !(packet->traits & (HG_TUNNELLED | HG_ICMP_ERROR));
}

/*
 * Counts a frame of the tunnel with these ends, and returns whether it goes by its inner addresses. Nothing
 * is gained by that if the tunnel carries both directions. If it is ever fragmented, it counts as such a
 * tunnel: later fragments do not show the inner addresses, and the other frames would overtake them.
 */
static bool is_one_way(struct hg_strays *strays, const struct hg_tuple *ends, bool is_fragmented)
{
    const struct hg_tuple pair = {.addresses = ends->addresses, .width = ends->width};
    struct hg_signature signature = hg_sign(&strays->lcore->dataplane->secret, &pair);
    uint8_t *frames = strays->tunnel_frames[signature.value % TUNNEL_COUNTERS];
    if (is_fragmented)
        frames[!signature.direction] = HG_ONE_WAY_AFTER;
    if (frames[signature.direction] == HG_ONE_WAY_AFTER)
        return !frames[!signature.direction];
    frames[signature.direction]++;
    return false;
}

static unsigned reader_of(struct hg_strays *strays, const struct hg_parser *parser,
                          const struct rte_mbuf *frame)
{
    struct hg_packet packet;
    struct hg_tuple ends;
    bool is_hidden;
    hg_parse(parser, hg_bytes(frame), frame->pkt_len, &packet);
    if (!read_outermost_ip(frame, &ends, &is_hidden) ||
        (strays->spreads_only_tcp && !is_tcp_outside_tunnels(&packet)))
        return strays->lcore->index;
    /* Strangers' tunnels are not counted, so that they cannot make the site's own look two-way. */
    if ((packet.traits & (HG_TUNNELLED | HG_FOREIGN)) == HG_TUNNELLED &&
        is_one_way(strays, &ends, packet.wrapper_levels))
        ends = packet.flow;
    else if (!is_hidden) /* The input's choice stands, which may have been by a tunnel's inner addresses. */
        return strays->lcore->index;
    const struct hg_steering *steering = &strays->lcore->dataplane->steering;
    return strays->readers[hg_steering_bucket(steering, ends.addresses, ends.width)];
}

unsigned hg_strays_send_away(struct hg_strays *strays, const struct hg_parser *parser,
                             struct rte_mbuf *frames[], unsigned count, uint64_t set)
{
    const unsigned own = strays->lcore->index;
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned reader = set >> i & 1 ? reader_of(strays, parser, frames[i]) : own;
        if (reader == own)
            frames[kept++] = frames[i];
        else
            hg_batches_add(&strays->batches, reader, frames[i]);
    }
    hg_batches_flush(&strays->batches, hg_hand_over_strays, strays->lcore);
    return kept;
}

bool hg_strays_are_backed_up(struct hg_strays *strays)
{
    return hg_still_congested(&strays->lcore->to_stray_rings.outgoing.congested);
}

struct hg_burst_read hg_strays_read(void *context, unsigned queue __rte_unused,
                                    struct rte_mbuf *frames[HG_BURST])
{
    const struct hg_lcore *lcore = ((struct hg_strays *)context)->lcore;
    struct rte_ring *ring = lcore->dataplane->stray_rings[lcore->index];
    unsigned count = rte_ring_sc_dequeue_burst(ring, (void **)frames, HG_BURST, NULL);
    return (struct hg_burst_read){count, count};
}
