#include "split/merge.h"

#include "packet/payload.h"

int hg_merge_open(struct hg_capture_merge *merge, const struct hg_strings *paths, struct hg_error *error)
{
    for (; merge->count < paths->count; merge->count++)
        if (!(merge->readers[merge->count] = hg_reader_open(paths->items[merge->count], error)))
            return -1;
    return 0;
}

struct segment {
    struct hg_tuple flow;
    uint32_t sequence, acknowledgement;
};

static bool read_segment(const struct hg_record *record, struct segment *segment)
{
    static const struct hg_parser parser;
    if (hg_link_of_number(record->link_type) != HG_LINK_ETHERNET ||
        !hg_parse_plain(&parser, record->bytes, record->length, &segment->flow) ||
        segment->flow.protocol != IPPROTO_TCP)
        return false;
    /* hg_read_payload would refuse a segment that the capture has cut short. */
    const uint8_t *tcp = hg_plain_transport_header(&segment->flow);
    segment->sequence = hg_tcp_sequence(tcp);
    segment->acknowledgement = hg_tcp_acknowledgement(tcp);
    return true;
}

/* Whether one TCP segment acknowledges the other, which must then have been on the wire first. */
static bool answers(const struct hg_record *one, const struct hg_record *other)
{
    struct segment answer, question;
    if (!read_segment(one, &answer) || !read_segment(other, &question) ||
        answer.flow.width != question.flow.width)
        return false;
    unsigned width = answer.flow.width;
    bool opposite = answer.flow.ports == (question.flow.ports << 16 | question.flow.ports >> 16) &&
                    memcmp(answer.flow.addresses, question.flow.addresses + width, width) == 0 &&
                    memcmp(answer.flow.addresses + width, question.flow.addresses, width) == 0;
    return opposite && (answer.flow.tcp_flags & HG_TCP_ACK) &&
           (int32_t)(answer.acknowledgement - question.sequence) > 0;
}

/* Stamps in microseconds are often equal. The capture that was named first then wins, unless TCP says
 * otherwise. */
static bool comes_before(const struct hg_record *candidate, const struct hg_record *best)
{
    return candidate->time < best->time || (candidate->time == best->time && answers(best, candidate));
}

static void choose_reader(struct hg_capture_merge *merge)
{
    struct hg_reader *best = NULL;
    merge->others_time = UINT64_MAX;
    for (unsigned i = 0; i < merge->count; i++) {
        struct hg_reader *reader = merge->readers[i], *loser = reader;
        if (reader->state <= 0)
            continue;
        if (!best || comes_before(&reader->record, &best->record)) {
            loser = best;
            best = reader;
        }
        if (loser && loser->record.time < merge->others_time)
            merge->others_time = loser->record.time;
    }
    merge->current = best;
}

const struct hg_record *hg_merge_next(struct hg_capture_merge *merge)
{
    for (unsigned i = 0; !merge->frames && i < merge->count; i++)
        hg_reader_advance(merge->readers[i]);
    struct hg_reader *current = merge->current;
    if (!current || hg_reader_advance(current) <= 0 || current->record.time >= merge->others_time)
        choose_reader(merge);
    if (!merge->current)
        return NULL;
    merge->frames++;
    return &merge->current->record;
}

int hg_merge_check(const struct hg_capture_merge *merge, struct hg_error *error)
{
    int result = 0;
    for (unsigned i = 0; i < merge->count; i++) {
        if (merge->readers[i]->state >= 0)
            continue;
        if (result)
            hg_error_report(error);
        *error = merge->readers[i]->failure;
        result = -1;
    }
    return result;
}

bool hg_merge_has_only_files(const struct hg_capture_merge *merge)
{
    for (unsigned i = 0; i < merge->count; i++)
        if (!S_ISREG(merge->readers[i]->stream.status.st_mode))
            return false;
    return true;
}

int hg_merge_percent(const struct hg_capture_merge *merge)
{
    if (!hg_merge_has_only_files(merge))
        return -1;
    off_t size = 0, done = 0;
    for (unsigned i = 0; i < merge->count; i++) {
        size += merge->readers[i]->stream.status.st_size;
        done += hg_stream_offset(&merge->readers[i]->stream);
    }
    return done < size ? (int)(100 * done / size) : 100;
}

void hg_merge_close(struct hg_capture_merge *merge)
{
    for (unsigned i = 0; i < merge->count; i++)
        hg_reader_close(merge->readers[i]);
}
