#include "record/recorder.h"

#include "buffer/tag.h"
#include "packet/parse.h"
#include "record/capture.h"

/* A connection that loses a frame after this long without loss is recorded again. */
#define QUIET_SECONDS 60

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

bool hg_count_loss(struct hg_recorder *recorder, uint64_t signature, unsigned sensor, uint64_t now)
{
    struct hg_loss *set = recorder->losses[signature % HG_LOSS_SETS], *loss = set;
    struct hg_loss counted = {
        .signature = signature, .frames = 1, .second = now / HG_SECOND, .sensor = sensor};
    while (loss < set + HG_LOSS_WAYS && (loss->signature != signature || loss->sensor != sensor))
        loss++;
    if (loss < set + HG_LOSS_WAYS) {
        bool was_quiet = hg_seconds_since_loss(loss, now) >= QUIET_SECONDS;
        counted.frames = loss->frames + (loss->frames < UINT32_MAX);
        *loss = counted;
        return was_quiet;
    }
    /* The entry that goes has been quiet the longest, for the frames that it has lost. */
    loss = set;
    for (struct hg_loss *other = set + 1; other < set + HG_LOSS_WAYS; other++)
        if ((hg_seconds_since_loss(other, now) + UINT64_C(1)) * RTE_MIN(loss->frames, 64u) >
            (hg_seconds_since_loss(loss, now) + UINT64_C(1)) * RTE_MIN(other->frames, 64u))
            loss = other;
    *loss = counted;
    return true;
}

unsigned hg_find_losses(const struct hg_recorder *recorder, uint64_t signature,
                        struct hg_loss found[HG_LOSS_WAYS])
{
    unsigned count = 0;
    for (unsigned way = 0; way < HG_LOSS_WAYS; way++) {
        found[count] = recorder->losses[signature % HG_LOSS_SETS][way];
        count += found[count].frames && found[count].signature == signature;
    }
    return count;
}

static struct hg_fate fate_of(const struct hg_recorder *recorder, const char *reason, unsigned sensor)
{
    return (struct hg_fate){
        .reason = reason, .group = recorder->recording->sensors[sensor].group, .sensor = sensor};
}

static bool agrees_with_tag(uint64_t signature, uint32_t tag)
{
    return (uint32_t)signature << 8 == (tag & ~0xffu);
}

struct lost_frame {
    const struct hg_frame_view *frame;
    const char *reason;
    unsigned sensor;
    uint32_t tag;    /* unless the sensor is HG_NO_SENSOR */
    bool has_budget; /* it has been spent already */
};

/* The frame may be on another lcore than its connection's owner, so it is parsed again. */
static void record_loss(struct hg_recorder *recorder, struct lost_frame lost, uint64_t now)
{
    const struct hg_frame_view *frame = lost.frame;
    struct hg_packet packet;
    if (!hg_parse_plain(recorder->parser, frame->bytes, frame->length, &packet.flow))
        hg_parse(recorder->parser, frame->bytes, frame->length, &packet);
    uint64_t signature = hg_sign(&recorder->secret, &packet.flow).value;
    const struct hg_connection *noted = NULL;
    if (lost.sensor != HG_NO_SENSOR && !agrees_with_tag(signature, lost.tag) && frame->noted) {
        struct hg_tuple tuple = hg_connection_tuple(frame->noted);
        uint64_t noted_signature = hg_tuple_is_ip(&tuple) ? hg_sign(&recorder->secret, &tuple).value : 0;
        if (noted_signature && agrees_with_tag(noted_signature, lost.tag)) {
            noted = frame->noted;
            signature = noted_signature;
        }
    }
    if (!noted && !hg_tuple_is_ip(&packet.flow))
        return;
    if (!hg_count_loss(recorder, signature, lost.sensor, now) || !recorder->recording ||
        !recorder->recording->history ||
        !(lost.has_budget || hg_spend_budget(recorder, HG_BUDGET_ESTABLISHED, now)))
        return;
    struct hg_connection connection =
        noted ? *noted : hg_connection_of(&packet.flow, frame->bytes, frame->length);
    struct hg_fate fate = fate_of(recorder, lost.reason, lost.sensor);
    hg_record_connection(recorder, &connection, &fate);
}

static void capture_drop(struct hg_recorder *recorder, const struct hg_frame_view *frame, const char *reason,
                         unsigned sensor)
{
    if (!hg_is_capturing(recorder))
        return;
    struct hg_fate fate = fate_of(recorder, reason, sensor);
    hg_capture_frame(recorder, frame, &fate);
}

void hg_record_group_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_group_drop reason, uint64_t now)
{
    struct hg_frame_view view = hg_view_of(frame);
    const char *name = group_reasons[reason].name;
    bool is_opening = hg_tag_age(frame) < HG_ESTABLISHED;
    capture_drop(recorder, &view, name, hg_tag_sensor(frame));
    if (!is_opening || hg_spend_budget(recorder, HG_BUDGET_OPENING, now))
        record_loss(
            recorder,
            (struct lost_frame){&view, name, hg_tag_sensor(frame), hg_tag_connection(frame), is_opening},
            now);
}

void hg_record_parked_drop(struct hg_recorder *recorder, const struct hg_frame_view frames[], unsigned count,
                           uint32_t tag, bool has_budget, uint64_t now)
{
    const char *name = group_reasons[HG_GROUP_DROP_SHED].name;
    if (has_budget && !count)
        hg_skip_record(recorder);
    for (const struct hg_frame_view *frame = frames; frame < frames + count; frame++) {
        capture_drop(recorder, frame, name, (uint8_t)tag);
        if (has_budget)
            record_loss(recorder, (struct lost_frame){frame, name, (uint8_t)tag, tag, true}, now);
    }
}

void hg_record_input_drop(struct hg_recorder *recorder, const struct rte_mbuf *frame,
                          enum hg_input_drop reason, uint64_t now)
{
    struct hg_frame_view view = hg_view_of(frame);
    const char *name = input_reasons[reason].name;
    capture_drop(recorder, &view, name, HG_NO_SENSOR);
    if (input_reasons[reason].is_loss)
        record_loss(recorder, (struct lost_frame){.frame = &view, .reason = name, .sensor = HG_NO_SENSOR},
                    now);
}
