/*
 * The passes of the classify stage, in order. Each works on worker->burst, and only worker.c and other passes
 * call them, on the worker's lcore.
 *
 * To add a pass, give it a file, declare it here, and call it in worker.c if the snapshot asks for it. It
 * keeps state for each connection with hg_flows_side. shunt_after.c is a short example.
 */
#pragma once

#include "datapath/worker.h"
#include "packet/payload.h"

/* Parses the frames. Those that this worker cannot place now are dropped, held or sent to their owners. */
void hg_parse_and_steer(struct hg_worker *worker, struct rte_mbuf *frames[], unsigned count,
                        bool first_visit);

/*
 * Returns true once the fragment's private data has its flow and its verdicts. On false the caller no longer
 * owns the frame: it was held, handed to another lcore or dropped.
 */
bool hg_match_fragment(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet,
                       bool first_visit);

/* Queues a fragment that was held, so that the worker classifies it again. */
hg_release_fn hg_release_fragment;

/*
 * Drops the second copies of packets. It skips aggregates, and fragments, which hg_match_fragment has
 * checked.
 */
void hg_drop_duplicates(struct hg_worker *worker);

/* The same check for one frame, which it does not drop. */
bool hg_is_duplicate(struct hg_worker *worker, struct rte_mbuf *frame, const struct hg_packet *packet);

/* Counts what cannot be seen into. All such frames are uncached or not IP. */
void hg_count_unseen(struct hg_worker *worker);

/* Finds or makes each frame's connection, and reads its cached top-level verdict. */
void hg_track(struct hg_worker *worker);

/* Completes the top-level verdicts and counts their hits. Every group then wants the frames that passed. */
void hg_apply_rules(struct hg_worker *worker);

/* Fills in the verdicts of a first fragment under every rule set. */
void hg_apply_rules_to_datagram(struct hg_worker *worker, struct rte_mbuf *frame,
                                const struct hg_packet *packet);

/*
 * Notes a new epoch of the snapshot, or that no connection is left from before it. Call it before hg_track.
 */
void hg_follow_epoch(struct hg_worker *worker);

/* Brings the connections from an earlier epoch up to date with their groups' histories. */
void hg_respread(struct hg_worker *worker);

/* If the group of this index keeps a sensor for each key, gives the frame's key that of its connection. */
void hg_keep_sensor_for_key(struct hg_worker *worker, size_t i, unsigned index);

/* Returns the sensor that had the frame's connection before the restart, or HG_NO_SENSOR. */
unsigned hg_inherited_sensor(struct hg_worker *worker, size_t i, unsigned group);

/* Gives each new entry that sensor, if there is one and it is up. */
void hg_place_inherited(struct hg_worker *worker, unsigned group);

/* Starts to fetch what balanced placement will look up for a group. */
void hg_prefetch_affinities(const struct hg_worker *worker, unsigned group);

/* Finds each frame's sensor in a group. */
void hg_place(struct hg_worker *worker, unsigned group);

/* Takes away from a group the frames that its own rules drop. */
void hg_apply_group_rules(struct hg_worker *worker, unsigned group);

/* Counts packets with payload, and withholds those beyond a group's shunt-after or a rule's limit. */
void hg_shunt_after_limit(struct hg_worker *worker);

/* Follows the handshakes of the connections under a "shunt encrypted" rule, and withholds ciphertext. */
void hg_shunt_encrypted(struct hg_worker *worker);

/* Withholds the connections and host pairs that are shunted on request. */
void hg_shunt_on_request(struct hg_worker *worker);

/* Adds the frames that a group still wants to its sensors' loads, for balanced placement. */
void hg_count_load(struct hg_worker *worker, unsigned group);

/* Records and captures what the passes so far have decided. The snapshot must have a recording. */
void hg_record(struct hg_worker *worker);

/* Records that a frame's connection has just changed sensors. The snapshot must have a recording. */
void hg_record_move(struct hg_worker *worker, size_t i, unsigned group, uint8_t from, uint8_t to);

/* Counts, records and captures a frame of which a group gets no copy for want of a buffer. */
void hg_record_missing_copy(struct hg_worker *worker, size_t i, unsigned group);

/* Fills in hg_noted_connection where it is needed. The copies belong to the frames in the set, in order. */
void hg_note_connections(struct hg_worker *worker, unsigned group, uint64_t set,
                         struct rte_mbuf *const copies[]);

/* Emits a tagged frame for each group that wants one, and frees the frames that none wants. */
void hg_dispatch(struct hg_worker *worker);

/*
 * Trims a group's copies. They belong to the frames in the set, in order. Returns how many are left in
 * copies, since the fragments of a wrapper are held until they can be joined.
 */
unsigned hg_trim_copies(struct hg_worker *worker, unsigned group, uint64_t set, struct rte_mbuf *copies[]);

/*
 * Trims one buffer, and returns whether it removed a tunnel. Without a packet, it takes it for plain
 * Ethernet.
 */
bool hg_trim_buffer(const struct hg_trim *trim, struct rte_mbuf *copy, const struct hg_packet *packet);

/*
 * Takes a tagged fragment whose outermost levels of fragmentation hold a wrapper. Returns the trimmed frame
 * to deliver in its place, or NULL while it waits for the rest.
 */
struct rte_mbuf *hg_join_wrapper(struct hg_worker *worker, const struct hg_trim *trim, struct rte_mbuf *frame,
                                 unsigned levels);

/* Emits, as they are, the fragments of wrappers that have waited until then. */
void hg_expire_wrappers(struct hg_worker *worker, uint64_t now);

/* Whether a frame is in a tunnel that is not the site's own, and does not just quote one. */
static inline bool hg_is_foreign_tunnel(uint8_t traits, const struct hg_tuple *trusted)
{
    return (traits & HG_FOREIGN) && (traits & HG_TUNNELLED) && trusted->protocol != IPPROTO_ICMP &&
           trusted->protocol != IPPROTO_ICMPV6;
}

/* Starts to fetch the state that a later pass keeps for these frames, unless there are only few. */
static inline void hg_prefetch_side(const struct hg_worker *worker, enum hg_side side, uint64_t frames)
{
    enum { CACHED_CONNECTIONS = 4096 };
    const uint8_t *states = worker->flows.sides[side].states;
    const size_t size = worker->flows.sides[side].size;
    if (states && worker->flows.stats->active > CACHED_CONNECTIONS)
        HG_FOR_EACH_FRAME (i, frames)
            rte_prefetch0(states + size * hg_flow_index(&worker->flows, worker->burst.entries[i]));
}

/* Takes frames away from a group, and counts those that it still wanted under the reason. */
static inline void hg_withhold(struct hg_worker *worker, unsigned group, uint64_t set,
                               enum hg_group_drop reason)
{
    struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, set & burst->wanted[group])
        worker->conf.stats->sensors[burst->sensors[group][i]].dropped[reason]++;
    burst->wanted[group] &= ~set;
}

/* Whether a frame belongs to its connection beyond doubt, so that it may count towards a shunt. */
static inline bool hg_is_own_packet(const struct hg_burst *burst, size_t i)
{
    return hg_tuple_is_ip(&burst->flows[i]) && !(burst->traits[i] & (HG_FOREIGN | HG_ICMP_ERROR)) &&
           !(burst->aggregates & hg_bit(i));
}

/* As hg_withhold for the reason "shunted", whose bytes are counted too. */
static inline void hg_withhold_shunted(struct hg_worker *worker, unsigned group, uint64_t set)
{
    struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, set & burst->wanted[group]) {
        struct hg_sensor_stats *stats = &worker->conf.stats->sensors[burst->sensors[group][i]];
        stats->dropped[HG_GROUP_DROP_SHUNTED]++;
        stats->shunted_bytes += burst->frames[i]->pkt_len;
    }
    burst->wanted[group] &= ~set;
}

/* Lets a capture name the rule of this set as the reason why these frames are shunted. */
static inline void hg_note_shunted_by_rule(struct hg_worker *worker, unsigned set, uint64_t frames)
{
    if (worker->snapshot->recording)
        worker->burst.shunted_by_rule[set] |= frames;
}

/* Shunts frames for a group, except those that always pass: SYN, FIN, RST, ICMP errors, foreign tunnels. */
static inline void hg_shunt(struct hg_worker *worker, unsigned group, uint64_t set)
{
    const struct hg_burst *burst = &worker->burst;
    HG_FOR_EACH_FRAME (i, set)
        if ((burst->flows[i].tcp_flags & HG_TCP_CONTROL) || !hg_is_own_packet(burst, i))
            set &= ~hg_bit(i);
    hg_withhold_shunted(worker, group, set);
}

/* Reads the payload of a TCP or UDP frame that is no ICMP error. Returns false if it is not all there. */
static inline bool hg_payload_of(const struct hg_burst *burst, size_t i, struct hg_payload *segment)
{
    const struct rte_mbuf *frame = burst->frames[i];
    return !(burst->traits[i] & HG_FRAGMENT) && burst->flows[i].has_ports &&
           hg_read_payload(&burst->flows[i], hg_bytes(frame) + frame->pkt_len, segment);
}

/* Whether each frame has a link type of its own, as those of a capture may. */
static inline bool hg_links_vary(const struct hg_worker *worker)
{
    return worker->snapshot->parser.link != HG_LINK_ETHERNET && worker->conf.recorded;
}

/* All that the parser can tell of a frame. Most frames are parsed in full only here, when a pass asks. */
static inline const struct hg_packet *hg_packet_of(struct hg_worker *worker, size_t i)
{
    struct hg_burst *burst = &worker->burst;
    const struct hg_parser *parser = &worker->snapshot->parser;
    struct rte_mbuf *frame = burst->frames[i];
    if (burst->parsed & hg_bit(i))
        return &burst->packets[i];
    if (unlikely(hg_links_vary(worker)))
        hg_parse_thoroughly(parser, hg_link_of_number(hg_priv_of(frame)->link_type), hg_bytes(frame),
                            frame->pkt_len, &burst->packets[i]);
    else
        hg_parse(parser, hg_bytes(frame), frame->pkt_len, &burst->packets[i]);
    burst->parsed |= hg_bit(i);
    return &burst->packets[i];
}

/* The MAC addresses that choose the frame's sensor under HG_KEY_MAC, or NULL. */
static inline const uint8_t *hg_macs_of(struct hg_worker *worker, size_t i)
{
    const struct hg_burst *burst = &worker->burst;
    if (burst->traits[i] & HG_FRAGMENT) {
        const struct hg_datagram *datagram = &hg_priv_of(burst->frames[i])->datagram;
        return datagram->has_macs ? datagram->macs : NULL;
    }
    return burst->traits[i] ? hg_packet_of(worker, i)->flow_macs : hg_bytes(burst->frames[i]);
}

static inline uint64_t hg_key_of(struct hg_worker *worker, size_t i, enum hg_key key)
{
    const struct hg_burst *burst = &worker->burst;
    return hg_key_hash(key, &burst->flows[i], key == HG_KEY_MAC ? hg_macs_of(worker, i) : NULL,
                       &worker->snapshot->parser.home);
}

static inline uint64_t hg_arrival_time(const struct hg_worker *worker, struct rte_mbuf *frame)
{
    return worker->conf.recorded ? hg_priv_of(frame)->time : worker->now;
}
