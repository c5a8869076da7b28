/* The opening of a TCP connection, the choice of its protocol, and the acknowledgement of its handshake. */
#include "encrypted/stream.h"

/*
 * Only a side's own SYN says where its stream starts. If the peer could, it might point at bytes that it had
 * planted in the middle of a download. The two SYNs may come in either order, and more than once.
 */
static void open_stream(struct hg_follower *follower, unsigned direction, const struct hg_payload *syn)
{
    struct hg_stream_state *stream = &follower->streams[direction];
    unsigned client = syn->tcp_flags & HG_TCP_ACK ? !direction : direction;
    bool is_first = stream->field == HG_FIELD_NO_SYN;
    bool is_repeated =
        stream->field == HG_FIELD_FIRST && !stream->partial_size && stream->next == syn->sequence + 1;
    if (follower->stage != HG_STAGE_HANDSHAKE || follower->client != client || !(is_first || is_repeated))
        *follower = (struct hg_follower){.stage = HG_STAGE_HANDSHAKE, .client = (uint8_t)client};
    *stream = (struct hg_stream_state){.next = syn->sequence + 1, .field = HG_FIELD_FIRST};
}

static bool read_first_field(const struct hg_reading *reading)
{
    struct hg_follower *follower = reading->follower;
    uint64_t first;
    if (!hg_read_field(reading, HG_FIRST_FIELD_SIZE, &first))
        return false;
    bool is_ssh = hg_ssh_start(reading, first);
    if ((!is_ssh && !hg_tls_start(reading, first)) || (follower->has_protocol && follower->is_ssh != is_ssh))
        return hg_doubt(follower);
    follower->is_ssh = is_ssh;
    follower->has_protocol = true;
    return true;
}

static bool read_payload(const struct hg_reading *reading)
{
    if (reading->stream->field == HG_FIELD_NO_SYN)
        return hg_doubt(reading->follower);
    if (reading->stream->field == HG_FIELD_FIRST && !read_first_field(reading))
        return false;
    return reading->follower->is_ssh ? hg_ssh_read(reading) : hg_tls_read(reading);
}

static void await_acknowledgements(const struct hg_reading *reading)
{
    const struct hg_payload *segment = reading->segment;
    if ((segment->tcp_flags & HG_TCP_ACK) && !hg_precedes(segment->acknowledgement, reading->peer->needed_to))
        reading->peer->acknowledged = true;
    if (!reading->peer->acknowledged || !reading->stream->acknowledged)
        return;
    reading->follower->stage = HG_STAGE_CIPHERTEXT;
    if (reading->follower->is_ssh)
        hg_ssh_keep_login(reading->follower);
}

bool hg_follow_tcp_slowly(struct hg_follower *follower, unsigned direction, const struct hg_payload *segment)
{
    if (segment->tcp_flags & HG_TCP_RST)
        return false;
    struct hg_payload after_syn;
    if (segment->tcp_flags & HG_TCP_SYN) {
        open_stream(follower, direction, segment);
        after_syn = *segment;
        after_syn.sequence++;
        segment = &after_syn;
    }
    if (follower->stage < HG_STAGE_HANDSHAKE)
        return hg_doubt(follower);

    const struct hg_reading reading = {follower, &follower->streams[direction],
                                       &follower->streams[!direction], segment,
                                       direction == follower->client};
    bool is_ciphertext = segment->length && read_payload(&reading);
    if (follower->stage == HG_STAGE_FINISHED) {
        await_acknowledgements(&reading);
        return false;
    }
    if (follower->stage != HG_STAGE_CIPHERTEXT)
        return false;
    if (!(segment->tcp_flags & HG_TCP_FIN))
        return is_ciphertext;
    /* So the FIN's acknowledgement passes too, and the sensor can let go of the connection. */
    if (hg_precedes(reading.stream->needed_to, hg_sequence_after(segment) + 1))
        reading.stream->needed_to = hg_sequence_after(segment) + 1;
    return false;
}
