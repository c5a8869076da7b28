/* QUIC as the IETF has it. All that a sensor can read is in long headers, which are never ciphertext here. */
#include <stddef.h>
#include <string.h>

#include "encrypted/follower.h"

enum { LONG_HEADER = 0x80, VERSION_AT = 1, IDS_AT = 5, LONGEST_ID = 20, SHORTEST_FIRST_DATAGRAM = 1200 };

/* Header protection takes a sample, so at least this much follows the connection ID of a short header. */
enum { SHORTEST_BODY = 20 };

/* A new connection ID is believed once this many packets in a row have had it. */
enum { NEW_ID_PACKETS = 8 };

/* Each datagram that is not QUIC adds to a side's suspicion, and each that is takes 1 away. */
enum { SUSPICION_STEP = 8, MOST_SUSPICION = 6 * SUSPICION_STEP };

/* So much of a packet's body is tested for being random, which leaves the rest of it out of the cache. */
enum { LONGEST_SAMPLE = 64 };

/* STUN may share QUIC's ports. Its header is mostly random, but has this after its type and length. */
enum { STUN_COOKIE_AT = 4, STUN_COOKIE = 0x2112a442 };

#define VERSION_NEGOTIATION 0
#define VERSION_1 1
#define VERSION_2 0x6b3343cf

/* As version 1 numbers them. */
enum packet_type { INITIAL, ZERO_RTT, HANDSHAKE, RETRY };

enum progress { SILENT, SENT_INITIAL, SENT_HANDSHAKE, SENT_DATA };

struct connection_id {
    uint32_t hash;
    uint8_t length;
};

struct long_header {
    enum packet_type type;
    struct connection_id destination, source;
    uint32_t packet_size;
};

/* Drafts from 23 on and Meta's variants have the long header of version 1. */
static bool is_followed(uint32_t version)
{
    return version == VERSION_1 || version == VERSION_2 || (version >= 0xff000017 && version <= 0xff000022) ||
           version >> 8 == 0xfaceb0;
}

bool hg_has_quic_long_header(const struct hg_payload *datagram)
{
    if (datagram->length <= IDS_AT || !(datagram->bytes[0] & LONG_HEADER))
        return false;
    uint32_t version = be32toh(hg_load32(datagram->bytes + VERSION_AT));
    bool is_draft = version >> 8 == 0xff0000, is_reserved = (version & 0x0f0f0f0f) == 0x0a0a0a0a;
    bool is_googles = version >> 16 == ('Q' << 8 | '0') || version >> 16 == ('T' << 8 | '0');
    return is_followed(version) || version == VERSION_NEGOTIATION || is_draft || is_reserved || is_googles;
}

/* Hashes up to the first 8 bytes of an ID. That many must be readable, whatever its length. */
static uint32_t hash_id(const uint8_t *bytes, unsigned length)
{
    uint64_t mask = length < 8 ? (UINT64_C(1) << 8 * length) - 1 : UINT64_MAX;
    return (uint32_t)((le64toh(hg_load64(bytes)) & mask) * HG_GOLDEN >> 32);
}

/* These move *at past what they read, and return false if it does not end before end. */
static bool read_id(const uint8_t **at, const uint8_t *end, struct connection_id *id)
{
    if (*at == end || **at > LONGEST_ID || end - *at <= **at)
        return false;
    uint8_t bytes[LONGEST_ID] = {0}, length = **at;
    memcpy(bytes, *at + 1, length);
    *id = (struct connection_id){hash_id(bytes, length), length};
    *at += 1 + length;
    return true;
}

static bool skip_counted_bytes(const uint8_t **at, const uint8_t *end)
{
    ptrdiff_t size = *at == end ? 1 : 1 << (**at >> 6);
    if (end - *at < size)
        return false;
    uint64_t count = *(*at)++ & 0x3f;
    while (--size)
        count = count << 8 | *(*at)++;
    if (count > (uint64_t)(end - *at))
        return false;
    *at += count;
    return true;
}

static bool read_long_header(const uint8_t *start, const uint8_t *end, struct long_header *header)
{
    if (end - start <= IDS_AT)
        return false;
    uint32_t version = be32toh(hg_load32(start + VERSION_AT));
    const uint8_t *at = start + IDS_AT;
    header->type = ((start[0] >> 4) - (version == VERSION_2)) & 3;
    if (!is_followed(version) || !read_id(&at, end, &header->destination) ||
        !read_id(&at, end, &header->source))
        return false;
    if (header->type == RETRY)
        at = end;
    else if ((header->type == INITIAL && !skip_counted_bytes(&at, end)) || !skip_counted_bytes(&at, end))
        return false;
    header->packet_size = (uint32_t)(at - start);
    return true;
}

static bool is_own_id(const struct hg_quic_state *side, struct connection_id id)
{
    return id.hash == side->own_id && id.length == side->id_length;
}

/*
 * Returns whether the packet fits the handshake. The server must answer to the client's ID with another of
 * its own, and each must keep to its ID, so a service that echoes its client never passes for a server.
 */
static bool follow_long_header(struct hg_follower *follower, unsigned direction,
                               const struct long_header *header)
{
    struct hg_quic_state *side = &follower->quic[direction], *peer = &follower->quic[!direction];
    bool from_client = direction == follower->client;
    if (header->type == RETRY)
        return !from_client;
    if (side->progress == SILENT) {
        if (from_client ? header->type != INITIAL
                        : !is_own_id(peer, header->destination) || is_own_id(peer, header->source))
            return false;
        *side = (struct hg_quic_state){
            .own_id = header->source.hash, .id_length = header->source.length, .progress = SENT_INITIAL};
    }
    if (header->type == HANDSHAKE)
        side->progress = SENT_HANDSHAKE;
    if (side->progress == SENT_HANDSHAKE && peer->progress == SENT_HANDSHAKE)
        follower->stage = HG_STAGE_FINISHED;
    return is_own_id(side, header->source);
}

/* A datagram may hold several packets. Padding or a short header ends them. */
static bool follow_handshake(struct hg_follower *follower, unsigned direction,
                             const struct hg_payload *datagram)
{
    const uint8_t *at = datagram->bytes, *end = at + datagram->length;
    struct long_header header;
    /* A server may send data before the client has finished. */
    if (at == end || !(*at & LONG_HEADER))
        return follower->quic[direction].progress != SILENT;
    for (; at != end && (*at & LONG_HEADER); at += header.packet_size) {
        if (!read_long_header(at, end, &header))
            return at != datagram->bytes;
        if (!follow_long_header(follower, direction, &header))
            return false;
    }
    return true;
}

/* Either side may go over to another of its peer's IDs, which it was told under encryption. */
static bool is_sent_to(struct hg_quic_state *receiver, uint32_t id)
{
    if (HG_LIKELY(id == receiver->own_id))
        return true;
    receiver->next_id_count = id == receiver->next_id ? receiver->next_id_count + 1 : 1;
    receiver->next_id = id;
    if (receiver->next_id_count == NEW_ID_PACKETS) {
        receiver->own_id = id;
        receiver->next_id_count = 0;
    }
    return false;
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

static int sum_of_bytes(uint64_t word)
{
    return (int)(word * EACH_BYTE >> 56);
}

/*
 * In ciphertext half of the bytes have their top bit set, and few are zero. Text in any one script fails the
 * first test, and most binary protocols the second. Three in a thousand packets of ciphertext fail too.
 */
static bool looks_random(const uint8_t *bytes, size_t length)
{
    enum { MOST_VARIANCES = 11, MOST_ZEROS = 2 };
    uint64_t high = 0, not_zero = 0; /* each of their bytes is a count */
    int size = 0;
    for (; size < LONGEST_SAMPLE && (size_t)size + sizeof high <= length; size += sizeof high) {
        uint64_t word = hg_load64(bytes + size), low_bits = 0x7f * EACH_BYTE;
        high += word >> 7 & EACH_BYTE;
        not_zero += (((word & low_bits) + low_bits) | word) >> 7 & EACH_BYTE;
    }
    int excess = 2 * sum_of_bytes(high) - size;
    return excess * excess <= MOST_VARIANCES * size && size - sum_of_bytes(not_zero) <= MOST_ZEROS;
}

/* An ID may be empty and the fixed bit may be greased, so the header alone says little. */
static bool may_be_short_header_packet(const struct hg_payload *datagram, unsigned id_length)
{
    const uint32_t header_size = 1 + id_length;
    return datagram->length >= header_size + SHORTEST_BODY && !(datagram->bytes[0] & LONG_HEADER) &&
           be32toh(hg_load32(datagram->bytes + STUN_COOKIE_AT)) != STUN_COOKIE &&
           looks_random(datagram->bytes + header_size, datagram->length - header_size);
}

/* Returns whether the datagram is ciphertext of this connection. Another protocol on its ports ends that. */
static bool follow_short_header(struct hg_follower *follower, unsigned direction,
                                const struct hg_payload *datagram)
{
    struct hg_quic_state *side = &follower->quic[direction], *peer = &follower->quic[!direction];
    if (HG_LIKELY(may_be_short_header_packet(datagram, peer->id_length))) {
        side->suspicion -= side->suspicion > 0;
        return is_sent_to(peer, hash_id(datagram->bytes + 1, peer->id_length));
    }
    if (!hg_has_quic_long_header(datagram) && (side->suspicion += SUSPICION_STEP) >= MOST_SUSPICION)
        follower->stage = HG_STAGE_WHOLE;
    return false;
}

bool hg_follow_udp(struct hg_follower *follower, unsigned direction, const struct hg_payload *datagram)
{
    struct hg_quic_state *side = &follower->quic[direction], *peer = &follower->quic[!direction];
    if (follower->stage == HG_STAGE_CIPHERTEXT)
        return follow_short_header(follower, direction, datagram);
    if (follower->stage == HG_STAGE_UNSEEN) {
        follower->client = (uint8_t)direction;
        follower->stage = datagram->length < SHORTEST_FIRST_DATAGRAM ? HG_STAGE_WHOLE : HG_STAGE_HANDSHAKE;
    }
    if (follower->stage == HG_STAGE_HANDSHAKE) {
        if (!follow_handshake(follower, direction, datagram))
            follower->stage = HG_STAGE_WHOLE;
    } else if (follower->stage == HG_STAGE_FINISHED && follow_short_header(follower, direction, datagram)) {
        side->progress = SENT_DATA;
        if (peer->progress == SENT_DATA)
            follower->stage = HG_STAGE_CIPHERTEXT;
    }
    return false;
}
