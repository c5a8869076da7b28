/*
 * SSL 3 to TLS 1.3. Every record header is read, to the end of the connection, and only records of
 * application data count as ciphertext. So alerts, heartbeats and renegotiation reach the sensor, and so does
 * all that follows a byte which is not TLS.
 */
#include <string.h>

#include "encrypted/stream.h"

enum record_type { CHANGE_CIPHER_SPEC = 20, ALERT, HANDSHAKE, APPLICATION_DATA, HEARTBEAT };

enum { HEADER_SIZE = 5, LONGEST_RECORD = (1 << 14) + 2048, SSL_3 = 0x0300, TLS_1_3 = 0x0304 };

/* A handshake message's type and the top byte of its length, which is 0 in any hello. */
enum { HELLO_SIZE = 2, CLIENT_HELLO = 0x0100, SERVER_HELLO = 0x0200 };

/* From there to the session ID: the rest of the length, the version and the random bytes. */
enum { BEFORE_SESSION_ID = 2 + 2 + 32 };

/* needed_to follows at this distance, so that sequence numbers can be compared however long the stream is. */
#define LONGEST_LAG (UINT32_C(1) << 30)

enum progress { IN_CLEARTEXT, CHANGED_CIPHER, SENT_FINISHED, SENT_DATA };

struct header {
    uint8_t type;
    uint16_t version, length;
};

static struct header header_of(uint64_t field)
{
    return (struct header){(uint8_t)(field >> 32), (uint16_t)(field >> 16), (uint16_t)field};
}

static bool is_valid(struct header header)
{
    return header.type >= CHANGE_CIPHER_SPEC && header.type <= HEARTBEAT && header.version >= SSL_3 &&
           header.version <= TLS_1_3 && header.length <= LONGEST_RECORD;
}

/* The suites that have NULL for a cipher, or only check integrity. Their application data is cleartext. */
static bool leaves_cleartext(uint64_t suite)
{
    static const uint16_t suites[] = {0x0000, 0x0001, 0x0002, 0x002c, 0x002d, 0x002e, 0x003b, 0x0082, 0x0083,
                                      0x00b0, 0x00b1, 0x00b4, 0x00b5, 0x00b8, 0x00b9, 0xc001, 0xc006, 0xc00b,
                                      0xc010, 0xc015, 0xc039, 0xc03a, 0xc03b, 0xc0b4, 0xc0b5};
    for (size_t i = 0; i < sizeof suites / sizeof *suites; i++)
        if (suite == suites[i])
            return true;
    return false;
}

static uint64_t hello_of(const struct hg_reading *reading)
{
    return reading->from_client ? CLIENT_HELLO : SERVER_HELLO;
}

bool hg_tls_start(const struct hg_reading *reading, uint64_t first)
{
    struct header header = header_of(first);
    reading->stream->needed_to = reading->stream->next + header.length;
    reading->stream->field = HG_FIELD_TLS_HELLO;
    return is_valid(header) && header.type == HANDSHAKE && header.length >= HELLO_SIZE;
}

/* Moves past a record that the sensor needs. Returns false if more was read of it than it holds. */
static bool leave_needed_record(const struct hg_reading *reading)
{
    struct hg_stream_state *stream = reading->stream;
    if (hg_precedes(stream->needed_to, stream->next))
        return hg_doubt(reading->follower);
    stream->next = stream->needed_to;
    stream->field = HG_FIELD_TLS_HEADER;
    return true;
}

/*
 * Suricata logs a handshake only at the first application data, which under TLS 1.2 just one side may send.
 */
static void advance(const struct hg_reading *reading, enum progress progress)
{
    reading->stream->progress = progress;
    enum progress peer = reading->peer->progress;
    if (reading->follower->stage == HG_STAGE_HANDSHAKE && progress >= SENT_FINISHED &&
        peer >= SENT_FINISHED && (progress == SENT_DATA || peer == SENT_DATA))
        reading->follower->stage = HG_STAGE_FINISHED;
}

/* A TLS 1.3 client's first encrypted record holds its Finished, unless it has not had the server's yet. */
static bool is_early_data(const struct hg_reading *reading)
{
    return reading->from_client && reading->stream->progress < SENT_FINISHED &&
           (reading->peer->progress < SENT_FINISHED ||
            hg_precedes(reading->segment->acknowledgement, reading->peer->needed_to));
}

static void enter_application_data(const struct hg_reading *reading, uint32_t end)
{
    struct hg_stream_state *stream = reading->stream;
    stream->next = end;
    if (stream->progress != SENT_DATA) {
        stream->needed_to = end;
        if (!is_early_data(reading))
            advance(reading, SENT_DATA);
    }
    if (hg_precedes(stream->needed_to + LONGEST_LAG, end))
        stream->needed_to = end - LONGEST_LAG;
}

static bool enter_record(const struct hg_reading *reading, struct header header)
{
    struct hg_stream_state *stream = reading->stream;
    uint32_t end = stream->next + header.length;
    if (header.type == APPLICATION_DATA) {
        enter_application_data(reading, end);
        return true;
    }
    stream->needed_to = end;
    if (header.type == CHANGE_CIPHER_SPEC && stream->progress == IN_CLEARTEXT)
        stream->progress = CHANGED_CIPHER;
    if (header.type != HANDSHAKE || stream->progress != CHANGED_CIPHER)
        return leave_needed_record(reading);
    stream->field = HG_FIELD_TLS_FINISHED;
    return true;
}

/* Ciphertext holds something like a header now and then, so this one is only believed if another follows. */
static bool search_for_header(const struct hg_reading *reading)
{
    static const uint8_t start[] = {APPLICATION_DATA, SSL_3 >> 8};
    struct hg_stream_state *stream = reading->stream;
    const struct hg_payload *segment = reading->segment;
    if (hg_precedes(stream->next, segment->sequence))
        stream->next = segment->sequence;
    while (hg_holds_next(reading)) {
        uint32_t offset = stream->next - segment->sequence;
        const uint8_t *found = memmem(segment->bytes + offset, segment->length - offset, start, sizeof start);
        if (!found || segment->bytes + segment->length - found < HEADER_SIZE) {
            stream->next = hg_sequence_after(segment);
            return false;
        }
        struct header header = {found[0], hg_be16(found + 1), hg_be16(found + 3)};
        stream->next = segment->sequence + (uint32_t)(found - segment->bytes) + 1;
        if (is_valid(header)) {
            stream->next += HEADER_SIZE - 1 + header.length;
            stream->field = HG_FIELD_TLS_GUESSED_HEADER;
            return true;
        }
    }
    return false;
}

static bool confirm_guess(const struct hg_reading *reading, struct header header)
{
    struct hg_stream_state *stream = reading->stream;
    if (!is_valid(header)) {
        stream->field = HG_FIELD_TLS_LOST;
        return true;
    }
    stream->needed_to = stream->next;
    stream->field = HG_FIELD_TLS_HEADER;
    return enter_record(reading, header);
}

static bool read_hello(const struct hg_reading *reading, uint64_t start)
{
    if (start != hello_of(reading))
        return hg_doubt(reading->follower);
    if (reading->from_client)
        return leave_needed_record(reading);
    reading->stream->next += BEFORE_SESSION_ID;
    reading->stream->field = HG_FIELD_TLS_SESSION_ID;
    return true;
}

/*
 * After a ChangeCipherSpec comes the encrypted Finished of TLS 1.2, or the second hello of a TLS 1.3 retry.
 */
static bool read_finished(const struct hg_reading *reading, uint64_t start)
{
    advance(reading, start == hello_of(reading) ? IN_CLEARTEXT : SENT_FINISHED);
    return leave_needed_record(reading);
}

/* Returns whether there may be more to read in the segment. */
static bool read_next_field(const struct hg_reading *reading)
{
    struct hg_stream_state *stream = reading->stream;
    uint64_t value;
    switch (stream->field) {
    case HG_FIELD_TLS_HEADER:
        return hg_read_field(reading, HEADER_SIZE, &value) &&
               (is_valid(header_of(value)) ? enter_record(reading, header_of(value))
                                           : hg_doubt(reading->follower));
    case HG_FIELD_TLS_HELLO:
        return hg_read_field(reading, HELLO_SIZE, &value) && read_hello(reading, value);
    case HG_FIELD_TLS_SESSION_ID:
        if (!hg_read_field(reading, 1, &value))
            return false;
        stream->next += (uint32_t)value;
        stream->field = HG_FIELD_TLS_CIPHER_SUITE;
        return true;
    case HG_FIELD_TLS_CIPHER_SUITE:
        return hg_read_field(reading, 2, &value) &&
               (leaves_cleartext(value) ? hg_doubt(reading->follower) : leave_needed_record(reading));
    case HG_FIELD_TLS_FINISHED:
        return hg_read_field(reading, HELLO_SIZE, &value) && read_finished(reading, value);
    case HG_FIELD_TLS_GUESSED_HEADER:
        return hg_read_field(reading, HEADER_SIZE, &value) && confirm_guess(reading, header_of(value));
    default:
        return search_for_header(reading);
    }
}

bool hg_tls_read(const struct hg_reading *reading)
{
    struct hg_stream_state *stream = reading->stream;
    /* Before a side has finished, no record may go unread, so the stream waits for a retransmission. */
    if (hg_precedes(stream->next, reading->segment->sequence) && stream->progress >= SENT_FINISHED) {
        stream->field = HG_FIELD_TLS_LOST;
        stream->partial = stream->partial_size = 0;
    }
    while (read_next_field(reading))
        continue;
    return hg_within_known_records(stream, reading->segment);
}
