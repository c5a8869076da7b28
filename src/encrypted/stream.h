/* What tcp.c shares with the protocols that run over it. */
#pragma once

#include "encrypted/follower.h"

/* Both protocols are told by this many bytes, and no field is longer. */
#define HG_FIRST_FIELD_SIZE 5

/* One segment, as it is being read. */
struct hg_reading {
    struct hg_follower *follower;
    struct hg_stream_state *stream, *peer;
    const struct hg_payload *segment;
    bool from_client;
};

static inline uint32_t hg_sequence_after(const struct hg_payload *segment)
{
    return segment->sequence + segment->length;
}

/* Whether the segment holds the stream's next byte. */
static inline bool hg_holds_next(const struct hg_reading *reading)
{
    return reading->stream->next - reading->segment->sequence < reading->segment->length;
}

/* Moves past the stream's next byte, which the segment must hold. */
static inline uint8_t hg_take_byte(const struct hg_reading *reading)
{
    return reading->segment->bytes[reading->stream->next++ - reading->segment->sequence];
}

/*
 * Reads the stream's next size bytes as a big-endian number. Returns false if the segment lacks some of them;
 * a call for a later segment then goes on from there.
 */
static inline bool hg_read_field(const struct hg_reading *reading, unsigned size, uint64_t *value)
{
    struct hg_stream_state *stream = reading->stream;
    unsigned have = stream->partial_size;
    *value = stream->partial;
    for (; have < size && hg_holds_next(reading); have++)
        *value = *value << 8 | hg_take_byte(reading);
    stream->partial = have < size ? (uint32_t)*value : 0;
    stream->partial_size = have < size ? have : 0;
    return have == size;
}

/* Gives the connection up, so that the rest of it passes. Returns false. */
static inline bool hg_doubt(struct hg_follower *follower)
{
    follower->stage = HG_STAGE_WHOLE;
    return false;
}

/* These take a stream's first field, and return whether it starts their protocol. */
bool hg_tls_start(const struct hg_reading *reading, uint64_t first);
bool hg_ssh_start(const struct hg_reading *reading, uint64_t first);

/* These read the rest of a segment with payload, and return whether it lies past all that a sensor needs. */
bool hg_tls_read(const struct hg_reading *reading);
bool hg_ssh_read(const struct hg_reading *reading);

/* Call it on entering HG_STAGE_CIPHERTEXT. It lets the first ciphertext pass, which holds the login. */
void hg_ssh_keep_login(struct hg_follower *follower);
