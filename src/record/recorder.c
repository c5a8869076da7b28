#include "record/recorder.h"

#include "buffer/tag.h"
#include "packet/parse.h"
#include "record/capture.h"

#define REASON(constant, name, is_loss) {name, is_loss},
static const struct reason {
    const char *name;
    bool is_loss;
} input_reasons[] = {HG_INPUT_DROPS(REASON)}, group_reasons[] = {HG_GROUP_DROPS(REASON)};

void hg_record_connection(struct hg_recorder *recorder, const struct hg_connection *connection,
                          const struct hg_fate *fate)
{
    const struct hg_recording *recording = recorder->recording;
    const char *texts[HG_TEXT_COUNT] = {[HG_TEXT_GROUP] = recording->groups[fate->group],
                                        [HG_TEXT_SENSOR] = recording->sensors[fate->sensor].name,
                                        [HG_TEXT_EARLIER_SENSOR] = fate->earlier_sensor,
                                        [HG_TEXT_RULE_ORIGIN] = fate->rule_origin,
                                        [HG_TEXT_RULE] = fate->rule_text};
    size_t lengths[HG_TEXT_COUNT], size = sizeof(struct hg_connection_record);
    for (unsigned i = 0; i < HG_TEXT_COUNT; i++) {
        lengths[i] = texts[i] ? strnlen(texts[i], HG_RECORDED_RULE_SIZE) : 0;
        size += lengths[i] + 1;
    }
    struct hg_message_queue *queue = &recording->history[recorder->lcore];
    struct hg_connection_record *record = hg_message_reserve(queue, (uint32_t)size);
    if (!record)
        return;
    record->time = hg_wall_clock_now();
    record->reason = fate->reason;
    record->connection = *connection;
    char *end = record->texts;
    for (unsigned i = 0; i < HG_TEXT_COUNT; i++) {
        end = texts[i] ? mempcpy(end, texts[i], lengths[i]) : end;
        *end++ = '\0';
    }
    hg_message_send(queue);
}

static struct hg_fate fate_of(const struct hg_recorder *recorder, const char *reason, unsigned sensor)
{
    return (struct hg_fate){
        .reason = reason, .group = recorder->recording->sensors[sensor].group, .sensor = sensor};
}

static bool has_history(const struct hg_recorder *recorder)
{
    return recorder->recording && recorder->recording->history;
}

/* The frame may be on another lcore than its connection's owner, so it is parsed again. False if not IP. */
static bool read_connection(const struct hg_recorder *recorder, const struct hg_frame_view *frame,
                            struct hg_connection *connection)
{
    struct hg_packet packet;
    if (!hg_parse_plain(recorder->parser, frame->bytes, frame->length, &packet.flow))
        hg_parse(recorder->parser, frame->bytes, frame->length, &packet);
    if (!hg_tuple_is_ip(&packet.flow))
        return false;
    *connection = hg_connection_of(&packet.flow, frame->bytes, frame->length);
    return true;
}

static uint64_t signature_of(const struct hg_recorder *recorder, const struct hg_connection *connection)
{
    struct hg_tuple tuple = hg_connection_tuple(connection);
    return hg_sign(&recorder->secret, &tuple).value;
}

static bool agrees_with_tag(const struct hg_recorder *recorder, const struct hg_connection *connection,
                            const struct rte_mbuf *frame)
{
    return (connection->width == HG_IPV4 || connection->width == HG_IPV6) &&
           signature_of(recorder, connection) % (UINT64_C(1) << HG_TAG_SIGNATURE_BITS) ==
               hg_tag_signature(frame);
}

static __rte_noinline void record_tagged(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                                         const char *reason)
{
    struct hg_frame_view view = hg_view_of(frame);
    struct hg_connection connection;
    bool is_ip = read_connection(recorder, &view, &connection);
    if (!(is_ip && agrees_with_tag(recorder, &connection, frame)) &&
        agrees_with_tag(recorder, hg_noted_connection(frame), frame))
        connection = *hg_noted_connection(frame);
    else if (!is_ip)
        return;
    struct hg_fate fate = fate_of(recorder, reason, hg_tag_sensor(frame));
    hg_record_connection(recorder, &connection, &fate);
}

/* Counts the loss of a frame that has no tag. Returns whether it is to be recorded, as this connection's. */
static bool count_untagged(struct hg_recorder *recorder, const struct hg_frame_view *frame, unsigned sensor,
                           uint64_t now, struct hg_connection *connection)
{
    return read_connection(recorder, frame, connection) &&
           hg_count_loss(&recorder->losses, signature_of(recorder, connection), sensor, now) &&
           has_history(recorder);
}

static void capture_drop(struct hg_recorder *recorder, struct hg_frame_view frame, const char *reason,
                         unsigned sensor)
{
    struct hg_fate fate = fate_of(recorder, reason, sensor);
    hg_capture_frame(recorder, &frame, &fate);
}

void hg_record_group_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_group_drop reason, uint64_t now)
{
    const char *name = group_reasons[reason].name;
    if (hg_is_capturing(recorder))
        capture_drop(recorder, hg_view_of(frame), name, hg_tag_sensor(frame));
    /* Opening packets need their budget even to be counted, so that a flood pushes out no other counts. */
    bool is_opening = hg_tag_age(frame) < HG_ESTABLISHED;
    if ((!is_opening || hg_spend_budget(recorder, HG_BUDGET_OPENING, now)) &&
        hg_count_loss(&recorder->losses, hg_tag_signature(frame), hg_tag_sensor(frame), now) &&
        has_history(recorder) && (is_opening || hg_spend_budget(recorder, HG_BUDGET_ESTABLISHED, now)))
        record_tagged(recorder, frame, name);
}

void hg_record_parked_drop(struct hg_recorder *recorder, const struct hg_frame_view frames[], unsigned count,
                           unsigned sensor, bool has_budget, uint64_t now)
{
    const char *name = group_reasons[HG_GROUP_DROP_SHED].name;
    if (has_budget && !count)
        hg_skip_record(recorder);
    for (const struct hg_frame_view *frame = frames; frame < frames + count; frame++) {
        if (hg_is_capturing(recorder))
            capture_drop(recorder, *frame, name, sensor);
        struct hg_connection connection;
        if (has_budget && count_untagged(recorder, frame, sensor, now, &connection)) {
            struct hg_fate fate = fate_of(recorder, name, sensor);
            hg_record_connection(recorder, &connection, &fate);
        }
    }
}

void hg_record_input_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_input_drop reason, uint64_t now)
{
    struct hg_frame_view view = hg_view_of(frame);
    const char *name = input_reasons[reason].name;
    if (hg_is_capturing(recorder))
        capture_drop(recorder, view, name, HG_NO_SENSOR);
    struct hg_connection connection;
    if (input_reasons[reason].is_loss && count_untagged(recorder, &view, HG_NO_SENSOR, now, &connection) &&
        hg_spend_budget(recorder, HG_BUDGET_ESTABLISHED, now)) {
        struct hg_fate fate = fate_of(recorder, name, HG_NO_SENSOR);
        hg_record_connection(recorder, &connection, &fate);
    }
}
