/*
 * Follows one connection's TLS, SSH or QUIC by its lengths and sequence numbers, to tell which packets hold
 * nothing but ciphertext. It reassembles and decrypts nothing, and whatever it cannot tell is not ciphertext.
 * These functions touch only their arguments.
 */
#pragma once

#include <assert.h>

#include "packet/payload.h"

enum hg_stage {
    HG_STAGE_UNSEEN,     /* no SYN or first datagram yet */
    HG_STAGE_WHOLE,      /* it is something else, or in doubt; only a SYN changes that */
    HG_STAGE_HANDSHAKE,  /* at least one side has not finished */
    HG_STAGE_FINISHED,   /* both have, but a sensor reads no segment until the peer has acknowledged it */
    HG_STAGE_CIPHERTEXT, /* the sensor has had all that it logs */
};

/* The field that a stream has at its next byte. */
enum hg_field {
    HG_FIELD_NO_SYN,
    HG_FIELD_FIRST,
    HG_FIELD_TLS_HEADER,
    HG_FIELD_TLS_HELLO,
    HG_FIELD_TLS_SESSION_ID,
    HG_FIELD_TLS_CIPHER_SUITE,
    HG_FIELD_TLS_FINISHED,
    HG_FIELD_TLS_LOST,           /* a record header was missed, so segments are searched for another */
    HG_FIELD_TLS_GUESSED_HEADER, /* where the record that was found so would end */
    HG_FIELD_SSH_VERSION,
    HG_FIELD_SSH_BANNER,
    HG_FIELD_SSH_LENGTH,
    HG_FIELD_SSH_MESSAGE,
    /* The first four lists of a KEXINIT, in their order. Each starts with its length. */
    HG_FIELD_SSH_EXCHANGES_LENGTH,
    HG_FIELD_SSH_HOST_KEYS_LENGTH,
    HG_FIELD_SSH_CLIENT_CIPHERS_LENGTH,
    HG_FIELD_SSH_CLIENT_CIPHERS,
    HG_FIELD_SSH_SERVER_CIPHERS_LENGTH,
    HG_FIELD_SSH_SERVER_CIPHERS,
    HG_FIELD_SSH_CIPHERTEXT, /* its lengths are encrypted too, so next is just past the newest segment */
};

/* One direction of a TCP connection. */
struct __attribute__((packed)) hg_stream_state {
    uint32_t next;      /* the sequence number of the next byte to read */
    uint32_t needed_to; /* the sensor gets every byte before this one, however often it is sent */
    union {
        uint32_t partial; /* the start of a field that a segment ended in */
        struct {
            uint16_t left;   /* bytes of the list */
            uint8_t matched; /* letters of "none" that the present name starts with */
        } ciphers;           /* in one of SSH's lists of them */
    };
    uint8_t partial_size : 3;
    uint8_t progress : 4;     /* through the handshake, as its protocol counts */
    uint8_t acknowledged : 1; /* in HG_STAGE_FINISHED: the peer has acknowledged needed_to */
    uint8_t field;            /* enum hg_field */
};

/* One direction of a QUIC connection. The IDs are hashes of connection IDs. */
struct hg_quic_state {
    uint32_t own_id;             /* that this side chose in the handshake, or that the peer now sends to */
    uint32_t next_id;            /* another that the peer has sent to, */
    uint8_t next_id_count;       /* so many times in a row */
    uint8_t id_length, progress; /* of this side's IDs, and through the handshake */
    uint8_t suspicion;           /* that what this side sends is no longer QUIC */
};

/* It starts as all zeros. Its arrays are indexed by direction. */
struct hg_follower {
    uint8_t stage;  /* enum hg_stage */
    uint8_t client; /* a direction */
    bool is_ssh, has_protocol;
    union {
        struct hg_stream_state streams[2];
        struct hg_quic_state quic[2];
    };
};

static_assert(sizeof(struct hg_follower) == 32, "a follower lies within one cache line");

/* Whether sequence number a comes before b. */
static inline bool hg_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* All of hg_follow_tcp but its commonest cases. */
bool hg_follow_tcp_slowly(struct hg_follower *follower, unsigned direction, const struct hg_payload *segment);

/* Whether the segment lies in TLS records of application data whose headers have all been read. */
static inline bool hg_within_known_records(const struct hg_stream_state *stream,
                                           const struct hg_payload *segment)
{
    return stream->field == HG_FIELD_TLS_HEADER && !stream->partial_size &&
           !hg_precedes(segment->sequence, stream->needed_to) &&
           !hg_precedes(stream->next, segment->sequence + segment->length);
}

/*
 * While a stream's records are lost, the sensor gets its bytes, and reads them only once they are
 * acknowledged.
 */
static inline bool hg_acknowledges_ciphertext(const struct hg_stream_state *stream,
                                              const struct hg_payload *segment)
{
    return hg_precedes(stream->needed_to, segment->acknowledgement) && stream->field != HG_FIELD_TLS_LOST &&
           stream->field != HG_FIELD_TLS_GUESSED_HEADER;
}

/* Takes in a segment. Returns whether it holds only ciphertext, or only acknowledges some. */
static inline bool hg_follow_tcp(struct hg_follower *follower, unsigned direction,
                                 const struct hg_payload *segment)
{
    if (HG_LIKELY(follower->stage == HG_STAGE_CIPHERTEXT &&
                  (segment->tcp_flags & (HG_TCP_CONTROL | HG_TCP_ACK)) == HG_TCP_ACK)) {
        if (!segment->length)
            return hg_acknowledges_ciphertext(&follower->streams[!direction], segment);
        if (hg_within_known_records(&follower->streams[direction], segment))
            return true;
    }
    return hg_follow_tcp_slowly(follower, direction, segment);
}

/* Takes in a datagram. Returns whether it is a QUIC packet with a short header, after the handshake. */
bool hg_follow_udp(struct hg_follower *follower, unsigned direction, const struct hg_payload *datagram);

/* Takes note of a packet that cannot be read, such as a fragment. It might have shown the handshake false. */
static inline void hg_follow_unreadable(struct hg_follower *follower)
{
    if (follower->stage < HG_STAGE_FINISHED)
        follower->stage = HG_STAGE_WHOLE;
}

/* Whether the datagram starts with a long header of some version of QUIC. */
bool hg_has_quic_long_header(const struct hg_payload *datagram);
