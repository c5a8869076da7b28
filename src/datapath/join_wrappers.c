/*
 * Joins the fragments of a wrapper, so that --decap can remove it. This comes last, on one group's copies:
 * they already have their verdict and their sensor, and other groups still get the fragments.
 */
#include "buffer/arrival.h"
#include "buffer/tag.h"
#include "datapath/passes.h"
#include "packet/join.h"

static struct hg_joiner_piece *piece_of(struct rte_mbuf *frame)
{
    return &hg_priv_of(frame)->piece;
}

static uint32_t end_of(struct rte_mbuf *frame)
{
    return (uint32_t)piece_of(frame)->offset + piece_of(frame)->length;
}

static void parse(const struct hg_worker *worker, struct rte_mbuf *frame, struct hg_packet *packet)
{
    const struct hg_parser *parser = &worker->snapshot->parser;
    hg_parse_thoroughly(
        parser, hg_links_vary(worker) ? hg_link_of_number(hg_priv_of(frame)->link_type) : parser->link,
        hg_bytes(frame), frame->pkt_len, packet);
}

static void trim_without_decap(const struct hg_trim *trim, struct rte_mbuf *frame,
                               const struct hg_packet *packet)
{
    hg_trim_buffer(&(struct hg_trim){.snaplen = trim->snaplen, .strip_vlan = trim->strip_vlan}, frame,
                   packet);
}

static void leave_wrapped(struct hg_worker *worker, const struct hg_trim *trim, struct rte_mbuf *frame)
{
    worker->conf.stats->unseen.left_wrapped++;
    struct hg_packet packet;
    parse(worker, frame, &packet);
    trim_without_decap(trim, frame, &packet);
}

/* Delivers a datagram's fragments as they are. */
static void give_up(struct hg_worker *worker, struct hg_joiner_datagram *datagram)
{
    while (datagram->pieces) {
        struct rte_mbuf *frame = datagram->pieces;
        datagram->pieces = piece_of(frame)->next;
        worker->joiner.cost -= hg_buffer_cost(frame);
        leave_wrapped(worker, &datagram->trim, frame);
        worker->conf.emit(worker->conf.context, &frame, 1);
    }
}

static struct hg_joiner_datagram *datagram_at(struct hg_joiner *joiner, uint32_t position)
{
    return &joiner->datagrams[position % HG_JOINER_DATAGRAMS];
}

void hg_expire_wrappers(struct hg_worker *worker, uint64_t now)
{
    struct hg_joiner *joiner = &worker->joiner;
    for (; joiner->oldest != joiner->next; joiner->oldest++) {
        struct hg_joiner_datagram *oldest = datagram_at(joiner, joiner->oldest);
        if (oldest->pieces && oldest->deadline >= now)
            return;
        give_up(worker, oldest);
    }
}

/* Returns false if the datagram already has some of these bytes. */
static bool insert_piece(struct hg_joiner_datagram *datagram, struct rte_mbuf *frame)
{
    struct rte_mbuf **link = &datagram->pieces;
    while (*link && end_of(*link) <= piece_of(frame)->offset)
        link = &piece_of(*link)->next;
    if (*link && piece_of(*link)->offset < end_of(frame))
        return false;
    piece_of(frame)->next = *link;
    *link = frame;
    return true;
}

/*
 * A piece that overlaps another starts a second datagram, so a mirror that doubles fragments gives two
 * frames.
 */
static struct hg_joiner_datagram *hold(struct hg_worker *worker, const struct hg_trim *trim,
                                       struct rte_mbuf *frame, uint64_t signature)
{
    struct hg_joiner *joiner = &worker->joiner;
    hg_expire_wrappers(worker, worker->now);
    while (joiner->next - joiner->oldest == HG_JOINER_DATAGRAMS ||
           joiner->cost + hg_buffer_cost(frame) > HG_JOINER_BUFFERS)
        give_up(worker, datagram_at(joiner, joiner->oldest++));
    joiner->cost += hg_buffer_cost(frame);

    for (uint32_t position = joiner->oldest; position != joiner->next; position++) {
        struct hg_joiner_datagram *datagram = datagram_at(joiner, position);
        if (datagram->signature == signature && datagram->pieces && insert_piece(datagram, frame))
            return datagram;
    }
    struct hg_joiner_datagram *datagram = datagram_at(joiner, joiner->next++);
    *datagram = (struct hg_joiner_datagram){signature, worker->now + HG_FRAGMENT_WAIT, frame, *trim};
    return datagram;
}

/* The size of the datagram if every piece is there; else 0. */
static uint32_t size_if_complete(const struct hg_joiner_datagram *datagram)
{
    uint32_t size = 0;
    for (struct rte_mbuf *frame = datagram->pieces; frame && piece_of(frame)->offset == size;
         frame = piece_of(frame)->next) {
        size = end_of(frame);
        if (piece_of(frame)->is_last)
            return piece_of(frame)->next ? 0 : size;
    }
    return 0;
}

/*
 * Replaces the pieces with one frame, which has the tag and the stamp of latest. NULL if it gets no buffer.
 */
static struct rte_mbuf *join(struct hg_worker *worker, struct hg_joiner_datagram *datagram, uint32_t size,
                             struct rte_mbuf *latest)
{
    struct rte_mbuf *first = datagram->pieces;
    uint32_t start = piece_of(first)->start;
    struct rte_mbuf *whole =
        start + size <= HG_JUMBO_ROOM ? hg_buffer_take(&worker->conf.pools, start + size) : NULL;
    if (!whole)
        return NULL;
    hg_priv_of(whole)->link_type = hg_priv_of(first)->link_type;
    memcpy(hg_bytes(whole), hg_bytes(first), start);
    for (struct rte_mbuf *frame = first; frame; frame = piece_of(frame)->next)
        memcpy(hg_bytes(whole) + start + piece_of(frame)->offset, hg_bytes(frame) + piece_of(frame)->start,
               piece_of(frame)->length);
    struct hg_packet packet;
    parse(worker, first, &packet);
    /* A reload may have changed what the parser finds. */
    if (packet.fragment_count)
        hg_mark_joined(hg_bytes(whole), whole->pkt_len, hg_bytes(first), &packet.fragments[0]);
    parse(worker, whole, &packet);
    bool unwrapped = hg_trim_buffer(&(struct hg_trim){.decap = true}, whole, &packet);
    if (!(unwrapped || packet.fragment_count) || whole->pkt_len > HG_MAX_FRAME) {
        rte_pktmbuf_free(whole);
        return NULL;
    }

    hg_tag_like(whole, latest);
    hg_stamp_like(whole, latest);
    whole->port = latest->port;
    while (datagram->pieces) {
        struct rte_mbuf *frame = datagram->pieces;
        datagram->pieces = piece_of(frame)->next;
        worker->joiner.cost -= hg_buffer_cost(frame);
        worker->conf.stats->sensors[hg_tag_sensor(whole)].dropped[HG_GROUP_DROP_JOINED] += frame != first;
        rte_pktmbuf_free(frame);
    }
    return whole;
}

/* Returns the joined frame if this piece completes it. */
static struct rte_mbuf *add_piece(struct hg_worker *worker, const struct hg_trim *trim,
                                  struct rte_mbuf *frame, const struct hg_fragment *level)
{
    *piece_of(frame) = (struct hg_joiner_piece){.start = (uint32_t)(level->bytes - hg_bytes(frame)),
                                                .offset = level->offset,
                                                .length = level->length,
                                                .is_last = !level->more};
    /* The connection's tag names the sensor, and so keeps the groups apart. */
    uint64_t signature = hg_sign_datagram(&worker->conf.secret, level, false) + hg_tag_connection(frame);
    struct hg_joiner_datagram *datagram = hold(worker, trim, frame, signature);
    uint32_t size = size_if_complete(datagram);
    struct rte_mbuf *whole = size ? join(worker, datagram, size, frame) : NULL;
    if (size && !whole)
        give_up(worker, datagram);
    return whole;
}

struct rte_mbuf *hg_join_wrapper(struct hg_worker *worker, const struct hg_trim *trim, struct rte_mbuf *frame,
                                 unsigned levels)
{
    struct hg_packet packet;
    for (; levels; levels--) {
        parse(worker, frame, &packet);
        const struct hg_fragment *level = &packet.fragments[0];
        if (!packet.fragment_count || !level->length || level->captured != level->length) {
            leave_wrapped(worker, trim, frame);
            return frame;
        }
        if (!(frame = add_piece(worker, trim, frame, level)))
            return NULL;
    }
    parse(worker, frame, &packet);
    worker->conf.stats->unseen.left_wrapped +=
        hg_is_foreign_tunnel(packet.traits, &packet.trusted) || packet.carried_end;
    trim_without_decap(trim, frame, &packet);
    return frame;
}
