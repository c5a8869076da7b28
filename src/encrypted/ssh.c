/* SSH 2: each side's banner, and its key exchange up to NEWKEYS. From there on even lengths are encrypted. */
#include "encrypted/stream.h"

/* "SSH-2" and ".0-", or "SSH-1" and ".99" from a side that also speaks version 1. */
#define BANNER_2 UINT64_C(0x5353482d32)
#define BANNER_1 UINT64_C(0x5353482d31)
enum { VERSION_SIZE = 3, VERSION_2_0 = 0x2e302d, VERSION_1_99 = 0x2e3939, LONGEST_BANNER = 255 };

/* A packet has its length, then the length of its padding and the number of its message. */
enum { LENGTH_SIZE = 4, MESSAGE_SIZE = 2, LONGEST_PACKET = 35000 };

enum message { IGNORE = 2, DEBUG = 4, KEXINIT = 20, NEWKEYS = 21, FIRST_OF_KEX = 30, LAST_OF_KEX = 49 };

/* How the key exchanges start: with fixed groups or curves, with a group exchange, and under GSSAPI. */
enum { KEX_INIT = 30, GEX_REQUEST = 34, GSS_GROUP_REQUEST = 40 };
enum { KEX_REPLY = 31, GSS_COMPLETE = 32, GSS_HOST_KEY = 33, GSS_GROUP = 41 };

/* A KEXINIT has random bytes, and then lists of names with commas between. */
enum { COOKIE_SIZE = 16, OTHER_NAME = UINT8_MAX };

enum progress { SENT_BANNER, SENT_KEXINIT, EXCHANGING, SENT_NEWKEYS };

/* Zeek tells logins that fail from those that succeed by the sizes of encrypted packets. */
#define LOGIN_BYTES 32768

/* A segment that is further than this from the newest one is not believed to be of the same stream. */
#define WINDOW (UINT32_C(1) << 26)

bool hg_ssh_start(const struct hg_reading *reading, uint64_t first)
{
    reading->stream->needed_to = reading->stream->next - HG_FIRST_FIELD_SIZE + LONGEST_BANNER;
    reading->stream->field = HG_FIELD_SSH_VERSION;
    return first == BANNER_2 || first == BANNER_1;
}

/* The sides start with different messages, so a service that echoes its client never passes for a server. */
static bool starts_exchange(bool from_client, uint8_t message)
{
    if (from_client)
        return message == KEX_INIT || message == GEX_REQUEST || message == GSS_GROUP_REQUEST;
    return message == KEX_REPLY || message == GSS_COMPLETE || message == GSS_HOST_KEY || message == GSS_GROUP;
}

static void leave_packet(struct hg_stream_state *stream)
{
    stream->next = stream->needed_to;
    stream->field = HG_FIELD_SSH_LENGTH;
}

/* Skips a list of a KEXINIT, or enters it if it names ciphers. */
static bool read_list_length(const struct hg_reading *reading, uint64_t length)
{
    struct hg_stream_state *stream = reading->stream;
    if (length > LONGEST_PACKET || hg_precedes(stream->needed_to, stream->next + (uint32_t)length))
        return hg_doubt(reading->follower);
    if (stream->field < HG_FIELD_SSH_CLIENT_CIPHERS_LENGTH)
        stream->next += (uint32_t)length;
    else
        stream->ciphers.left = (uint16_t)length;
    stream->field++;
    return true;
}

/*
 * One side's offer of the cipher "none" is enough for doubt. HPN-SSH's client asks for it only after the
 * login, in a second exchange that is encrypted.
 */
static bool read_ciphers(const struct hg_reading *reading)
{
    static const char none[] = "none";
    struct hg_stream_state *stream = reading->stream;
    for (; stream->ciphers.left; stream->ciphers.left--) {
        if (!hg_holds_next(reading))
            return false;
        uint8_t letter = hg_take_byte(reading), matched = stream->ciphers.matched;
        bool matches = matched != OTHER_NAME && letter == (uint8_t)none[matched];
        stream->ciphers.matched = letter == ',' ? 0 : matches ? matched + 1 : OTHER_NAME;
        if (stream->ciphers.matched == sizeof none - 1)
            return hg_doubt(reading->follower);
    }
    stream->partial = 0;
    if (stream->field == HG_FIELD_SSH_CLIENT_CIPHERS)
        stream->field = HG_FIELD_SSH_SERVER_CIPHERS_LENGTH;
    else
        leave_packet(stream);
    return true;
}

static bool read_message(const struct hg_reading *reading, uint8_t message)
{
    struct hg_stream_state *stream = reading->stream;
    if (stream->progress == SENT_BANNER && message == KEXINIT) {
        stream->progress = SENT_KEXINIT;
        stream->next += COOKIE_SIZE;
        stream->field = HG_FIELD_SSH_EXCHANGES_LENGTH;
        return true;
    }
    leave_packet(stream);
    if (message == IGNORE || message == DEBUG ||
        (stream->progress == EXCHANGING && message >= FIRST_OF_KEX && message <= LAST_OF_KEX))
        return true;
    bool is_due = stream->progress == SENT_KEXINIT ? starts_exchange(reading->from_client, message)
                                                   : stream->progress == EXCHANGING && message == NEWKEYS;
    if (!is_due)
        return hg_doubt(reading->follower);
    if (++stream->progress != SENT_NEWKEYS)
        return true;
    stream->field = HG_FIELD_SSH_CIPHERTEXT;
    if (reading->peer->progress == SENT_NEWKEYS)
        reading->follower->stage = HG_STAGE_FINISHED;
    return false;
}

/* Returns whether there may be more to read in the segment. */
static bool read_next_field(const struct hg_reading *reading)
{
    struct hg_stream_state *stream = reading->stream;
    uint64_t value;
    switch (stream->field) {
    case HG_FIELD_SSH_VERSION:
        if (!hg_read_field(reading, VERSION_SIZE, &value))
            return false;
        stream->field = HG_FIELD_SSH_BANNER;
        return value == VERSION_2_0 || value == VERSION_1_99 || hg_doubt(reading->follower);
    case HG_FIELD_SSH_BANNER:
        if (!hg_read_field(reading, 1, &value))
            return false;
        if (value == '\n')
            stream->field = HG_FIELD_SSH_LENGTH;
        return value == '\n' || stream->next != stream->needed_to || hg_doubt(reading->follower);
    case HG_FIELD_SSH_LENGTH:
        if (!hg_read_field(reading, LENGTH_SIZE, &value))
            return false;
        stream->needed_to = stream->next + (uint32_t)value;
        stream->field = HG_FIELD_SSH_MESSAGE;
        return (value >= MESSAGE_SIZE && value <= LONGEST_PACKET) || hg_doubt(reading->follower);
    case HG_FIELD_SSH_MESSAGE:
        return hg_read_field(reading, MESSAGE_SIZE, &value) && read_message(reading, (uint8_t)value);
    case HG_FIELD_SSH_CLIENT_CIPHERS:
    case HG_FIELD_SSH_SERVER_CIPHERS:
        return read_ciphers(reading);
    default:
        return hg_read_field(reading, LENGTH_SIZE, &value) && read_list_length(reading, value);
    }
}

static bool read_ciphertext(struct hg_stream_state *stream, const struct hg_payload *segment)
{
    if (segment->sequence - (stream->next - WINDOW) > 2 * WINDOW)
        return false;
    if (hg_precedes(stream->next, hg_sequence_after(segment)))
        stream->next = hg_sequence_after(segment);
    if (hg_precedes(stream->needed_to, stream->next - WINDOW))
        stream->needed_to = stream->next - WINDOW;
    return !hg_precedes(segment->sequence, stream->needed_to);
}

bool hg_ssh_read(const struct hg_reading *reading)
{
    if (reading->stream->field == HG_FIELD_SSH_CIPHERTEXT)
        return read_ciphertext(reading->stream, reading->segment);
    while (read_next_field(reading))
        continue;
    return false;
}

void hg_ssh_keep_login(struct hg_follower *follower)
{
    follower->streams[0].needed_to += LOGIN_BYTES;
    follower->streams[1].needed_to += LOGIN_BYTES;
}
