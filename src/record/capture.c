#include "record/capture.h"

#include <pcap/pcap.h>

#include "buffer/tag.h"
#include "packet/untag.h"

/* As for a bpf rule, a filter that does not speak of tags sees the frame without them. */
static bool passes_filter(const struct hg_live_capture *capture, const struct hg_frame_view *frame,
                          uint32_t cut)
{
    if (!capture->filter)
        return true;
    if (capture->filter_reads_tags || !hg_needs_untagged_copy(HG_LINK_ETHERNET, frame->bytes, frame->length))
        return bpf_filter(capture->filter, frame->bytes, frame->length + cut, frame->length);
    uint8_t copy[HG_LONGEST_LINK_HEADER + frame->length];
    uint32_t length = hg_copy_untagged(HG_LINK_ETHERNET, frame->bytes, frame->length, HG_LINK_ETHERNET, copy);
    return bpf_filter(capture->filter, copy, length + cut, length);
}

struct text {
    uint32_t length;
    char bytes[HG_MAX_FATE];
};

static void append(struct text *text, const char *label, const char *value)
{
    const char *parts[] = {label, value};
    for (unsigned i = 0; value && *value && i < RTE_DIM(parts); i++) {
        size_t length = strnlen(parts[i], sizeof text->bytes - text->length);
        memcpy(text->bytes + text->length, parts[i], length);
        text->length += (uint32_t)length;
    }
}

static void describe(struct text *text, const struct hg_recording *recording, const struct hg_fate *fate)
{
    text->length = 0;
    append(text, fate->reason ? "dropped: " : "", fate->reason ? fate->reason : "delivered");
    append(text, "; sensor ", recording->sensors[fate->sensor].name);
    append(text, "; group ", recording->groups[fate->group]);
    append(text, "; rule ", fate->rule_origin);
    append(text, ": ", fate->rule_text);
}

void hg_capture_frame(struct hg_recorder *recorder, const struct hg_frame_view *frame,
                      const struct hg_fate *fate)
{
    const struct hg_recording *recording = recorder->recording;
    const struct hg_stamp *stamp = frame->stamp;
    for (unsigned i = 0; i < recording->capture_count; i++) {
        const struct hg_live_capture *capture = recording->captures[i];
        uint32_t cut = stamp ? stamp->cut : 0;
        if ((capture->only_dropped && !fate->reason) ||
            !(recording->sensors[fate->sensor].captures >> i & 1) || !passes_filter(capture, frame, cut))
            continue;
        struct text text;
        describe(&text, recording, fate);
        struct hg_message_queue *queue = &capture->queues[recorder->lcore];
        struct hg_captured *captured =
            hg_message_reserve(queue, (uint32_t)sizeof *captured + text.length + frame->length);
        if (!captured)
            continue;
        *captured = (struct hg_captured){.time = stamp ? stamp->seconds * HG_SECOND + stamp->nanoseconds
                                                       : hg_wall_clock_now(),
                                         .length = frame->length,
                                         .wire_length = frame->length + cut,
                                         .fate_length = text.length};
        memcpy(mempcpy(captured + 1, text.bytes, text.length), frame->bytes, frame->length);
        hg_message_send(queue);
    }
}

void hg_capture_delivered(struct hg_recorder *recorder, struct rte_mbuf *const frames[], unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (!frames[i])
            continue;
        unsigned sensor = hg_tag_sensor(frames[i]);
        struct hg_frame_view view = hg_view_of(frames[i]);
        struct hg_fate fate = {.group = recorder->recording->sensors[sensor].group, .sensor = sensor};
        hg_capture_frame(recorder, &view, &fate);
    }
}
